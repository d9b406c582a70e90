"""Filters pairs, and divides them by message into train, valid and test."""

import logging
import random
from collections import Counter
from collections.abc import Iterable, Mapping

from onmt_reat.corpus.reading import Pair, PairSource
from onmt_reat.corpus.text import words
from onmt_reat.errors import ReatError

log = logging.getLogger(__name__)

SPLITS = ("train", "valid", "test")
HELD_OUT_SHARE = 0.05
MOST_HELD_OUT_MESSAGES = 10_000


def distinct_messages(pairs: Iterable[Pair]) -> list[str]:
    """In order of first appearance, which is how messages are numbered everywhere."""
    return list(dict.fromkeys(pair.message for pair in pairs))


def responses_by_message(pairs: Iterable[Pair]) -> dict[str, list[str]]:
    """The distinct responses to each distinct message."""
    grouped: dict[str, dict[str, None]] = {}
    for message, response in pairs:
        grouped.setdefault(message, {})[response] = None
    return {message: list(responses) for message, responses in grouped.items()}


def build_splits(
    sources: Mapping[str, PairSource], min_words: int, seed: int
) -> dict[str, list[Pair]]:
    """Read the given splits, and draw the others from `train`. No message is in two splits."""
    splits = {name: _usable_pairs(source, min_words) for name, source in sources.items()}
    for name, other in (("valid", "train"), ("test", "train"), ("valid", "test")):
        if name in splits and other in splits:
            splits[name] = _without_overlap(splits, name, other)
    _draw_missing_splits(splits, seed)
    for name in SPLITS:
        pairs = splits[name]
        log.info(f"{name}: {len(pairs):,} pairs, {len(distinct_messages(pairs)):,} messages")
    return {name: splits[name] for name in SPLITS}


def _usable_pairs(source: PairSource, min_words: int) -> list[Pair]:
    kept = []
    dropped: Counter[str] = Counter()
    for pair in source.read():
        if not pair.message and not pair.response:
            dropped["blank line"] += 1
        elif not pair.message:
            dropped["empty message"] += 1
        elif not pair.response:
            dropped["empty response"] += 1
        elif _has_fewer_words(pair.response, min_words):
            dropped[f"response under {min_words} words (--min-response-words)"] += 1
        else:
            kept.append(pair)
    reasons = "; ".join(f"{reason}: {count:,}" for reason, count in dropped.most_common())
    if not kept:
        raise ReatError(f"{source.path} has no usable pair: {reasons or 'the file is empty'}")
    log.info(f"{source.path}: kept {len(kept):,} pairs, dropped {dropped.total():,}")
    if reasons:
        log.info(f"  {reasons}")
    return kept


def _has_fewer_words(text: str, count: int) -> bool:
    # Counting spaces settles most English responses without segmenting them.
    return text.count(" ") + 1 < count and len(words(text)) < count


def _without_overlap(splits: Mapping[str, list[Pair]], name: str, other: str) -> list[Pair]:
    taken = {pair.message for pair in splits[other]}
    kept = [pair for pair in splits[name] if pair.message not in taken]
    if not kept:
        raise ReatError(f"every {name} message is also in {other}: leave out --{name} to draw one")
    if overlap := len(splits[name]) - len(kept):
        log.info(f"{name}: dropped {overlap:,} pairs whose message is also in {other}")
    return kept


def _draw_missing_splits(splits: dict[str, list[Pair]], seed: int) -> None:
    missing = [name for name in SPLITS if name not in splits]
    messages = distinct_messages(splits["train"])
    if len(messages) < 2 + len(missing):
        raise ReatError(
            f"too few distinct training messages ({len(messages)}): at least 2 are needed, and "
            "one more for each of --valid and --test that is not given"
        )
    size = min(MOST_HELD_OUT_MESSAGES, max(1, round(HELD_OUT_SHARE * len(messages))))
    drawn = random.Random(seed).sample(messages, size * len(missing))
    split_of = {message: missing[number // size] for number, message in enumerate(drawn)}
    pairs = splits["train"]
    for name in ("train", *missing):
        splits[name] = [pair for pair in pairs if split_of.get(pair.message, "train") == name]
