"""Masks private data, drops the pairs that are not worth learning from, and says what it did."""

import logging
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from typing import Any

from onmt_reat.corpus.conversations import Conversation, Pair, Sided
from onmt_reat.corpus.formats.log import Account
from onmt_reat.corpus.history import chained, last_turn, with_history
from onmt_reat.corpus.masking import Masker
from onmt_reat.corpus.reading import Source
from onmt_reat.corpus.text import count_words
from onmt_reat.errors import ReatError

log = logging.getLogger(__name__)

SHOWN_PAIRS = 3
_SHOWN_CHARACTERS = 100


def read_clean(sources: Sequence[Source], settings: Mapping[str, Any]) -> list[Conversation]:
    """The usable pairs of all the files, by `prepare`'s settings. Prints what was understood."""
    return [found for source in sources for found in stream_clean(source, settings)]


def stream_clean(
    source: Source, settings: Mapping[str, Any], shown: int = SHOWN_PAIRS
) -> Iterator[Conversation]:
    """As `read_clean`, a conversation at a time. The account is printed after the last."""
    masker, context = Masker.of(settings), settings["context"]
    account, samples = Account(), _Samples(shown)
    dropped: Counter[str] = Counter()
    conversations = 0
    for conversation in chained(source.stream(account)) if context else source.stream(account):
        # Among peers a turn is in two pairs, but its details count once.
        masked = {text: masker(text) for text in dict.fromkeys(chain(*conversation))}
        conversation[:] = [Pair(masked[asked], masked[said]) for asked, said in conversation]
        if isinstance(conversation, Sided):
            conversation.opening = [masker(turn) for turn in conversation.opening if context]
        kept = []
        # History comes first: "Yes, please" is too short to learn, but it was said.
        for pair in with_history(conversation, context) if context else conversation:
            if reason := _reason_to_drop(pair, settings["min_response_words"]):
                dropped[reason] += 1
            else:
                kept.append(pair)
                samples.add(pair)
        if kept:
            conversations += 1
            yield kept

    if not conversations:
        cause = _listed(dropped + account.left_out) or "it is empty, or no turn has an answer"
        raise ReatError(f"{source.path} has no usable pair: {cause}")
    log.info(f"{source.path}: {'; '.join(account.layouts)}")
    for remark in account.remarks:
        log.info(f"  {remark}")
    grouped = f" in {_counted(conversations, 'conversation')}" * (samples.seen > conversations)
    log.info(f"  kept {_counted(samples.seen, 'pair')}{grouped}, dropped {dropped.total():,}")
    tallies = {"left out": account.left_out, "dropped": dropped, "masked": masker.counts}
    for title, counts in tallies.items():
        if +counts:
            log.info(f"  {title}: {_listed(counts)}")
    for message, response in samples.spread():
        log.info(f"  sample: {_cut(last_turn(message))}  ->  {_cut(response)}")


class _Samples:
    """Pairs from all over a stream whose length is not known."""

    def __init__(self, wanted: int) -> None:
        self.seen = 0
        self._wanted = wanted
        self._stride = 1
        self._pairs: list[Pair] = []

    def add(self, pair: Pair) -> None:
        if self.seen % self._stride == 0:
            self._pairs.append(pair)
            if len(self._pairs) > 16 * self._wanted:
                self._pairs, self._stride = self._pairs[::2], 2 * self._stride
        self.seen += 1

    def spread(self) -> list[Pair]:
        places = {len(self._pairs) * n // self._wanted for n in range(self._wanted)}
        return [self._pairs[place] for place in sorted(places)]


def _reason_to_drop(pair: Pair, min_words: int) -> str | None:
    if not pair.message:
        return "empty message"
    if not pair.response:
        return "empty response"
    # Counting spaces settles most English responses without segmenting them.
    if pair.response.count(" ") + 1 < min_words and count_words(pair.response) < min_words:
        return f"response under {min_words} words (--min-response-words)"
    return None


def _counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + "s" * (number != 1)


def _cut(text: str) -> str:
    return text if len(text) <= _SHOWN_CHARACTERS else f"{text[: _SHOWN_CHARACTERS - 3]}..."


def _listed(counts: Counter[str]) -> str:
    return "; ".join(f"{name}: {count:,}" for name, count in (+counts).most_common())
