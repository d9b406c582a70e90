"""Intervals and paired tests. The unit that is resampled is the message."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.stats import sem, t, ttest_1samp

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
    permutation_p: float
    t_test_p: float | None  # None if the messages are too few for the blocks.


def estimate(measure: Measure, size: int, signed: bool = False) -> Estimate:
    """The score and its 95% bootstrap interval. A `signed` one, such as a gain, has no bounds.

    A resample repeats replies, which lowers every count of distinct things. So the resamples
    give the spread, and the real score gives the centre.
    """
    random, value = np.random.default_rng(SEED), whole(measure, size)
    draws = (random.integers(size, size=size) for _ in range(RESAMPLES))
    scores = np.array([measure(np.bincount(drawn, minlength=size)) for drawn in draws])
    ceiling = 1 if max(value, scores.max()) <= 1 else np.inf
    interval = value + np.percentile(scores - scores.mean(), [2.5, 97.5])
    low, high = interval if signed else np.clip(interval, 0, ceiling)
    return Estimate(value, min(value, float(low)), max(value, float(high)))


def mean_over_runs(values: Sequence[float]) -> Estimate:
    """The mean of two or more independent runs, and its 95% interval by Student's t."""
    mean, reach = float(np.mean(values)), float(t.ppf(0.975, len(values) - 1) * sem(values))
    return Estimate(mean, mean - reach, mean + reach)


def compare(both: Measure, size: int) -> Comparison:
    """Two-sided tests. `both` measures one system's `size` replies followed by the other's."""

    def difference(first: np.ndarray, second: np.ndarray) -> float:
        return both(np.concatenate([first, second])) - both(np.concatenate([second, first]))

    none = np.zeros(size, np.int64)
    random, found = np.random.default_rng(SEED), difference(none + 1, none)
    # If the systems are alike, swapping their replies to any messages changes nothing.
    swaps = (random.integers(2, size=size) for _ in range(RESAMPLES))
    as_large = sum(abs(difference(swap, 1 - swap)) >= abs(found) - 1e-12 for swap in swaps)

    # Dist-2 has no value for one reply, so the t-test's paired values are those of blocks.
    block_of = random.permutation(size) % BLOCKS
    t_test_p = None
    if size >= BLOCKS:
        blocks = np.array([difference(none + (block_of == block), none) for block in range(BLOCKS)])
        varies = np.ptp(blocks) > 1e-12
        t_test_p = float(ttest_1samp(blocks, 0).pvalue if varies else abs(blocks[0]) < 1e-12)
    return Comparison(found, (as_large + 1) / (RESAMPLES + 1), t_test_p)
