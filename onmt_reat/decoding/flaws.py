"""Replies that the ranker likes and people do not: it counts every token that matches."""

from collections.abc import Sequence
from itertools import groupby, pairwise

import numpy as np

from onmt_reat.corpus.sequences import BOS, EOS, Sequences

FLAWS_VERSION = 2  # Raise it with any change to what counts as a flaw: studies cache by it.
MOST_ECHOED = 0.5  # Of a reply's tokens.


def is_flawed(reply: Sequence[int], message: Sequence[int]) -> bool:
    """Whether it was cut, repeats a bigram, or is mostly made of one turn's tokens."""
    *said, last = reply
    turns = (set(tokens) for _, tokens in groupby(message, BOS.__eq__))
    return (
        last != EOS
        or len(set(pairwise(reply))) < len(said)
        or any(sum(map(turn.__contains__, said)) > MOST_ECHOED * len(said) for turn in turns)
    )


def flawed_replies(
    messages: Sequences, rows: np.ndarray, replies: Sequence[Sequence[Sequence[int]]]
) -> np.ndarray:
    """`(B, P)`, for P replies to each of these rows of `messages`."""
    asked = zip(map(messages.__getitem__, rows), replies, strict=True)
    return np.array([[is_flawed(reply, message) for reply in group] for message, group in asked])
