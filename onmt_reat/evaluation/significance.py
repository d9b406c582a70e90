"""Intervals and paired tests. The unit that is resampled is the message."""

from typing import NamedTuple

import numpy as np
from scipy.stats import ttest_rel

from onmt_reat.evaluation.metrics import Measure, whole

RESAMPLES = 1000
BLOCKS = 10
SEED = 1


class Estimate(NamedTuple):
    value: float
    low: float
    high: float


class Comparison(NamedTuple):
    difference: float
    bootstrap_p: float
    t_test_p: float | None  # None if the messages are too few for the blocks.


def _deviations(measure: Measure, size: int) -> np.ndarray:
    """How far each resample's score is from their mean.

    A resample repeats replies, which lowers every count of distinct things. So the resamples
    give the spread, and the real score gives the centre.
    """
    random = np.random.default_rng(SEED)
    draws = (
        np.bincount(random.integers(size, size=size), minlength=size) for _ in range(RESAMPLES)
    )
    scores = np.array([measure(counts) for counts in draws])
    return scores - scores.mean()


def estimate(measure: Measure, size: int) -> Estimate:
    """The score and its 95% bootstrap interval."""
    value = whole(measure, size)
    low, high = value + np.percentile(_deviations(measure, size), [2.5, 97.5])
    return Estimate(value, max(0.0, min(value, float(low))), max(value, float(high)))


def compare(first: Measure, second: Measure, size: int) -> Comparison:
    """Two-sided tests of two systems' replies to the same messages."""

    def difference(counts: np.ndarray) -> float:
        return first(counts) - second(counts)

    found = whole(difference, size)
    as_large = int((np.abs(_deviations(difference, size)) >= abs(found) - 1e-12).sum())
    return Comparison(found, (as_large + 1) / (RESAMPLES + 1), _t_test(first, second, size))


def _t_test(first: Measure, second: Measure, size: int) -> float | None:
    """Dist-2 has no value for one reply, so the paired values are those of disjoint blocks."""
    if size < BLOCKS:
        return None
    block_of = np.random.default_rng(SEED).permutation(size) % BLOCKS
    blocks = [(block_of == block).astype(np.int64) for block in range(BLOCKS)]
    left, right = (np.array([measure(block) for block in blocks]) for measure in (first, second))
    if np.allclose(left - right, (left - right)[0], rtol=0, atol=1e-12):  # No variance.
        return float(np.allclose(left, right))
    return float(ttest_rel(left, right).pvalue)
