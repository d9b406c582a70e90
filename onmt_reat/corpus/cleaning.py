"""Masks private data, and drops the pairs that are not worth learning from."""

import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from onmt_reat.corpus.conversations import Conversation, Pair, Sided
from onmt_reat.corpus.history import chained, last_turn, with_history
from onmt_reat.corpus.masking import Masker
from onmt_reat.corpus.reading import Source
from onmt_reat.corpus.text import words
from onmt_reat.errors import ReatError

log = logging.getLogger(__name__)

SHOWN_PAIRS = 3


def read_clean(sources: Sequence[Source], settings: Mapping[str, Any]) -> list[Conversation]:
    """The usable pairs of all the files, by `prepare`'s settings. Prints what was understood."""
    return [found for source in sources for found in _read_one(source, settings)]


def _read_one(source: Source, settings: Mapping[str, Any]) -> list[Conversation]:
    masker, context = Masker.of(settings), settings["context"]
    conversations = chained(source.read()) if context else source.read()
    dropped: Counter[str] = Counter()
    for conversation in conversations:
        conversation[:] = [Pair(*map(masker, pair)) for pair in conversation]
        if context and isinstance(conversation, Sided):
            conversation.opening = masker(conversation.opening)
        kept = []
        # History comes first: "Yes, please" is too short to learn, but it was said.
        for pair in with_history(conversation, context) if context else conversation:
            if reason := _reason_to_drop(pair, settings["min_response_words"]):
                dropped[reason] += 1
            else:
                kept.append(pair)
        conversation[:] = kept
    conversations = [conversation for conversation in conversations if conversation]

    if not conversations:
        cause = _listed(dropped) or "it is empty, or no turn has an answer"
        raise ReatError(f"{source.path} has no usable pair: {cause}")
    count = sum(map(len, conversations))
    grouped = f" in {len(conversations):,} conversations" * (count > len(conversations))
    log.info(f"  kept {count:,} pairs{grouped}, dropped {dropped.total():,}")
    for title, counts in (("dropped", dropped), ("masked", masker.counts)):
        if counts:
            log.info(f"  {title}: {_listed(counts)}")
    for place in sorted({len(conversations) * n // SHOWN_PAIRS for n in range(SHOWN_PAIRS)}):
        message, response = conversations[place][0]
        log.info(f"  sample: {last_turn(message)[:70]}  ->  {response[:70]}")
    return conversations


def _reason_to_drop(pair: Pair, min_words: int) -> str | None:
    if not pair.message:
        return "empty message"
    if not pair.response:
        return "empty response"
    # Counting spaces settles most English responses without segmenting them.
    if pair.response.count(" ") + 1 < min_words and len(words(pair.response)) < min_words:
        return f"response under {min_words} words (--min-response-words)"
    return None


def _listed(counts: Counter[str]) -> str:
    return "; ".join(f"{name}: {count:,}" for name, count in counts.most_common())
