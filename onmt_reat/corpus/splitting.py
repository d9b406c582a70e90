"""Divides conversations into train, valid and test, so that no message is in two of them."""

import logging
import random
from collections.abc import Hashable, Iterable, Mapping, Sequence
from itertools import chain

from onmt_reat.corpus.conversations import Conversation, Pair
from onmt_reat.corpus.history import chained, last_turn
from onmt_reat.errors import ReatError

log = logging.getLogger(__name__)

SPLITS = ("train", "valid", "test")
HELD_OUT_SHARE = 0.05
MOST_HELD_OUT = 10_000


def distinct_messages(pairs: Iterable[Pair]) -> list[str]:
    """In order of first appearance, which is how messages are numbered everywhere."""
    return list(dict.fromkeys(pair.message for pair in pairs))


def first_places(messages: Sequence[str]) -> list[int]:
    """Where each distinct, non-blank message first appears: only that reply to it counts."""
    places: dict[str, int] = {}
    for place, message in enumerate(messages):
        if message:
            places.setdefault(message, place)
    return list(places.values())


def responses_by_message(pairs: Iterable[Pair]) -> dict[str, list[str]]:
    """The distinct responses to each distinct message."""
    grouped: dict[str, dict[str, None]] = {}
    for message, response in pairs:
        grouped.setdefault(message, {})[response] = None
    return {message: list(responses) for message, responses in grouped.items()}


def texts_by_conversation(
    conversations: Iterable[Conversation], kept: Iterable[Pair]
) -> list[list[str]]:
    """The distinct turns of the `kept` pairs, with what may be one person's words together.

    So rows that follow on from one another are one conversation, and so are all that start alike
    and end after one pair, like a post's comments. A conversation that is there twice counts once.
    """
    wanted = set(kept)
    grouped: dict[Hashable, dict[str, None]] = {}
    for pairs in chained(type(found)(found) for found in conversations):
        texts = (text for pair in pairs if pair in wanted for text in (last_turn(pair[0]), pair[1]))
        key = pairs[0].message if len(pairs) == 1 else tuple(pairs)
        grouped.setdefault(key, {}).update(dict.fromkeys(texts))
    return [list(texts) for texts in grouped.values() if texts]


def build_splits(
    given: Mapping[str, list[Conversation]], seed: int, whole: bool = False
) -> dict[str, list[Pair]]:
    """Keep the splits that are given, and draw the others from `train`.

    With `whole`, no conversation may be divided, as its turns are in its later messages.
    """
    training = given["train"]
    splits = {name: list(chain(*found)) for name, found in given.items() if name != "train"}
    missing = [name for name in SPLITS if name not in given]
    messages = len({pair.message for conversation in training for pair in conversation})
    if messages < 2 + len(missing):
        raise ReatError(
            f"too few distinct training messages ({messages}): at least 2 are needed, and "
            "one more for each of --valid and --test that is not given"
        )

    # A pair that stands alone goes where the other responses to its message go.
    units = [found[0].message if len(found) == 1 else n for n, found in enumerate(training)]
    splits |= _draw(training, units, missing, seed)
    kept = _without_overlap(splits)
    if len(distinct_messages(kept["train"])) < 2 or not all(kept[name] for name in missing):
        if whole:
            raise ReatError("with --context, the conversations are too few or too alike to split")
        log.info("The conversations are too few or too alike to split whole: splitting by message")
        alone = [[pair] for pair in chain(*training)]
        splits |= _draw(alone, [pair.message for (pair,) in alone], missing, seed)
        kept = _without_overlap(splits)

    for name in SPLITS:
        pairs = kept[name]
        if not pairs:
            raise ReatError(f"every {name} message is in another split too: leave out --{name}")
        overlap = len(splits[name]) - len(pairs)
        log.info(
            f"{name}: {len(pairs):,} pairs, {len(distinct_messages(pairs)):,} messages"
            + f"; dropped {overlap:,} pairs whose message is in another split" * bool(overlap)
        )
    return kept


def check_usable(splits: Mapping[str, list[Pair]], note: str) -> None:
    """After pairs were taken out. Training needs another message to draw wrong replies from."""
    for name, pairs in splits.items():
        if len(distinct_messages(pairs)) < (2 if name == "train" else 1):
            raise ReatError(f"too few {name} messages would be left{note}")


def _draw(
    conversations: list[Conversation], units: Sequence[Hashable], names: list[str], seed: int
) -> dict[str, list[Pair]]:
    """Conversations with the same unit stay together. What is not drawn is `train`."""
    distinct = list(dict.fromkeys(units))
    size = min(MOST_HELD_OUT, max(1, round(HELD_OUT_SHARE * len(distinct))))
    drawn = random.Random(seed).sample(distinct, min(len(distinct), size * len(names)))
    split_of = {unit: names[number // size] for number, unit in enumerate(drawn)}
    splits: dict[str, list[Pair]] = {name: [] for name in ("train", *names)}
    for conversation, unit in zip(conversations, units, strict=True):
        splits[split_of.get(unit, "train")] += conversation
    return splits


def _without_overlap(splits: Mapping[str, list[Pair]]) -> dict[str, list[Pair]]:
    """A message stays in the first of train, test and valid that has it."""
    taken: set[str] = set()
    kept = {}
    for name in ("train", "test", "valid"):
        kept[name] = [pair for pair in splits[name] if pair.message not in taken]
        taken.update(pair.message for pair in kept[name])
    return {name: kept[name] for name in SPLITS}
