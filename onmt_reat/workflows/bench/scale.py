"""`reat prepare` on synthetic corpora with the shape of the paper's, at two sizes."""

import logging
import shutil
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from onmt_reat.storage.atomic import write_lines
from onmt_reat.workflows.bench.measure import Figure, Row, run

log = logging.getLogger(__name__)

RESPONSES_TO_A_MESSAGE = 16
_WORDS = 50_000
_SYLLABLES = [consonant + vowel for consonant in "bdfghklmnprstvwz" for vowel in "aeiou"]


def synthetic_lines(messages: int, seed: int) -> Iterator[str]:
    """Zipf-distributed made-up words: 8 to 24 in a message, and 5 to 17 in a response."""
    random = np.random.default_rng(0)
    # Frequent words are short, as in a real language.
    sizes = 1 + np.log10(np.arange(1, _WORDS + 1)).astype(int) * 2 // 3
    words = np.array(["".join(random.choice(_SYLLABLES, size)) for size in sizes], dtype=object)
    running = np.cumsum(1 / np.arange(1, _WORDS + 1))
    random = np.random.default_rng(seed)

    def sentence(shortest: int, longest: int) -> str:
        draws = random.random(random.integers(shortest, longest + 1)) * running[-1]
        return " ".join(words[np.searchsorted(running, draws)])

    for _ in range(messages):
        message = sentence(8, 24)
        for _ in range(random.geometric(1 / RESPONSES_TO_A_MESSAGE)):
            yield f"{message}\t{sentence(5, 17)}"


def preparing(scratch: Path, most_messages: int) -> Iterator[Row]:
    for messages in (most_messages // 10, most_messages):
        log.info(f"Preparing {messages:,} synthetic messages")
        # The paper holds out one message for every twelve, twice.
        sizes = {"train": messages, "valid": messages // 12 + 1, "test": messages // 12 + 1}
        for seed, (split, size) in enumerate(sizes.items(), start=1):
            write_lines(scratch / f"{split}.tsv", synthetic_lines(size, seed))
        with (scratch / "train.tsv").open("rb") as lines:
            pairs = sum(1 for _ in lines)
        held_out = ("--valid", scratch / "valid.tsv", "--test", scratch / "test.tsv")
        done = run("reat", "prepare", scratch / "train.tsv", *held_out, "--out", scratch / "data")
        log.info(done.output)
        shutil.rmtree(scratch / "data")
        work = f"reat prepare, {messages:,} messages, {pairs:,} pairs"
        yield Row(work, "s", Figure("defaults", done.seconds, done.peak_mb))
