"""What `reat fit` learns from: as much of the history as there is time to index."""

import logging
import random
from dataclasses import replace
from itertools import accumulate, chain

from onmt_reat.corpus import text
from onmt_reat.corpus.conversations import Conversation, Pair
from onmt_reat.corpus.history import SEPARATOR, last_turn
from onmt_reat.errors import ReatError
from onmt_reat.workflows.prepare.corpus import Corpus
from onmt_reat.workflows.prepare_settings import PrepareSettings

log = logging.getLogger(__name__)

FEWEST_PAIRS = 50
_FEWEST_DIALOGUES = 4  # One each for valid and test, and two that give each other candidates.


def is_english(pairs: list[Pair]) -> bool:
    return text.is_english([pair.response for pair in pairs])


def drawn(conversations: list[Conversation], most_pairs: int, seed: int) -> list[Conversation]:
    count = sum(map(len, conversations))
    if count < FEWEST_PAIRS:
        raise ReatError(f"there are {count} usable pairs, and at least {FEWEST_PAIRS} are needed")
    if count <= most_pairs:
        return conversations
    order = random.Random(seed).sample(range(len(conversations)), len(conversations))
    totals = accumulate(len(conversations[place]) for place in order)
    enough = sum(total <= max(most_pairs, FEWEST_PAIRS) for total in totals)
    kept = [conversations[place] for place in sorted(order[: max(enough, _FEWEST_DIALOGUES)])]
    log.info(
        f"There is time to index {sum(map(len, kept)):,} of the {count:,} pairs, drawn at random. "
        "For the rest, give more --minutes, or run `reat index add` afterwards"
    )
    return kept


def corpus_of(
    conversations: list[Conversation], settings: PrepareSettings
) -> tuple[Corpus, PrepareSettings]:
    """Without earlier turns if there are none, or too few conversations to hold some out."""
    has_history = any(SEPARATOR in pair.message for pair in chain(*conversations))
    if not (has_history and len(conversations) >= _FEWEST_DIALOGUES):
        conversations = [[Pair(last_turn(m), r) for m, r in pairs] for pairs in conversations]
        settings = replace(settings, context=0)
    return Corpus.of({"train": conversations}, settings), settings
