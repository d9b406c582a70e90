"""Metrics over one reply for each message. They count words, never subword pieces.

Each is built once from the replies, and is then a function of how often each reply is counted.
All ones give the score itself; other counts give a resample or a block.
"""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import zip_longest
from typing import Any

import numpy as np
from sacrebleu.metrics import BLEU, CHRF

from onmt_reat.corpus.history import SEPARATOR
from onmt_reat.corpus.text import words
from onmt_reat.scoring.flaws import echoes, repeats_a_bigram

Measure = Callable[[np.ndarray], float]


def whole(measure: Measure, size: int) -> float:
    return measure(np.ones(size, np.int64))


def mean_of(values: Sequence[float] | np.ndarray) -> Measure:
    array = np.asarray(values, np.float64)
    return lambda counts: float(counts @ array / max(1, counts.sum()))


def ngrams(tokens: Sequence[str], size: int) -> list[tuple[str, ...]]:
    return [tuple(tokens[start : start + size]) for start in range(len(tokens) - size + 1)]


def spelling(text: str) -> str:
    """Two replies are the same if they differ only in spaces, as tokenised output does."""
    return text.replace(" ", "")


def _numbered(items: Sequence[Hashable]) -> np.ndarray:
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(item, len(numbers)) for item in items], np.int64)


@dataclass(frozen=True)
class Replies:
    texts: Sequence[str]

    @cached_property
    def _words(self) -> list[list[str]]:
        return [words(text) for text in self.texts]

    @cached_property
    def _lengths(self) -> np.ndarray:
        return np.array([len(found) for found in self._words], np.int64)

    def mean_length(self) -> Measure:
        return mean_of(self._lengths)

    def distinct_count(self, size: int) -> Measure:
        by_reply = [ngrams(found, size) for found in self._words]
        numbers = _numbered([ngram for found in by_reply for ngram in found])
        owners = np.repeat(np.arange(len(by_reply)), np.maximum(0, self._lengths - size + 1))
        return lambda counts: int(np.count_nonzero(np.bincount(numbers[counts[owners] > 0])))

    def distinct(self, size: int) -> Measure:
        """Dist-n (section 5.1): distinct n-grams in the whole output, over its number of words."""
        count = self.distinct_count(size)
        return lambda counts: float(count(counts) / max(1, counts @ self._lengths))

    def adjusted_distinct(self, vocabulary: int) -> Measure:
        """Distinct words, over the number expected among as many uniform draws."""
        count = self.distinct_count(1)

        def measure(counts: np.ndarray) -> float:
            tokens = max(1, int(counts @ self._lengths))
            return count(counts) / (vocabulary * (1 - ((vocabulary - 1) / vocabulary) ** tokens))

        return measure

    def repetition(self) -> Measure:
        """The share of replies that hold some bigram twice."""
        return mean_of(list(map(repeats_a_bigram, self._words)))

    def echo(self, messages: Sequence[str]) -> Measure:
        """The share of replies over half of whose words, in any case, are in one earlier turn."""

        def is_echo(said: list[str], message: str) -> bool:
            turns = (words(turn.casefold()) for turn in message.split(SEPARATOR))
            return echoes([word.casefold() for word in said], turns)

        return mean_of([is_echo(*pair) for pair in zip(self._words, messages, strict=True)])

    def top_share(self) -> Measure:
        """The share of the most common reply."""
        numbers = _numbered([spelling(text) for text in self.texts])
        return lambda counts: float(
            np.bincount(numbers, counts).max(initial=0) / max(1, counts.sum())
        )

    def originality(self, training_responses: Sequence[str]) -> Measure:
        """Section 5.1: the share of replies that are not in the training set."""
        known = set(map(spelling, training_responses))
        return mean_of([spelling(text) not in known for text in self.texts])

    def copied(self, candidates: Sequence[Sequence[str]]) -> Measure:
        """The share of replies that are one of their message's candidates, whole."""
        pairs = zip(self.texts, candidates, strict=True)
        return mean_of([spelling(text) in map(spelling, found) for text, found in pairs])

    def chrf(self, references: Sequence[Sequence[str]]) -> Measure:
        """Corpus chrF, 0 to 100, of each reply against all of its message's references."""
        return _from_sacrebleu(CHRF(), self.texts, references)

    def bleu(self, references: Sequence[Sequence[str]]) -> Measure:
        """Corpus BLEU, 0 to 100, on the segmenter's words."""
        spaced = [[" ".join(words(text)) for text in found] for found in references]
        metric = BLEU(tokenize="none", force=True)
        return _from_sacrebleu(metric, [" ".join(found) for found in self._words], spaced)


def _from_sacrebleu(
    metric: Any, texts: Sequence[str], references: Sequence[Sequence[str]]
) -> Measure:
    # The two methods that sacrebleu's own significance tests are built on.
    statistics = np.array(metric._extract_corpus_statistics(texts, list(zip_longest(*references))))
    return lambda counts: float(
        metric._compute_score_from_stats((counts @ statistics).tolist()).score
    )
