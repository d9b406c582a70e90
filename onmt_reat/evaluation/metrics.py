"""Metrics over one reply for each message. They count words, never subword pieces."""

from collections.abc import Sequence
from itertools import zip_longest

from sacrebleu.metrics import CHRF

from onmt_reat.corpus.text import words


def ngrams(tokens: Sequence[str], size: int) -> list[tuple[str, ...]]:
    return [tuple(tokens[start : start + size]) for start in range(len(tokens) - size + 1)]


def distinct(replies: Sequence[str], size: int) -> float:
    """Dist-n (section 5.1): distinct n-grams in the whole output, over its number of words."""
    segmented = [words(reply) for reply in replies]
    found = {ngram for tokens in segmented for ngram in ngrams(tokens, size)}
    return len(found) / max(1, sum(map(len, segmented)))


def repetition(replies: Sequence[str]) -> float:
    """The share of replies that hold some bigram twice."""
    bigrams = [ngrams(words(reply), 2) for reply in replies]
    return sum(len(set(found)) < len(found) for found in bigrams) / max(1, len(replies))


def chrf(replies: Sequence[str], references: Sequence[Sequence[str]]) -> float:
    """Corpus chrF, 0 to 100, of each reply against all of its message's references."""
    return CHRF().corpus_score(replies, list(zip_longest(*references))).score
