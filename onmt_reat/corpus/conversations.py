"""Pairs of a message and its response, and the conversations that they make up."""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple


class Pair(NamedTuple):
    message: str
    response: str


Conversation = list[Pair]


class Sided(Conversation):
    """A conversation in which only one side responds, so no turn is in two pairs."""

    opening: Sequence[str] = ()  # The turns before the first message.


class Branched(Sided):
    """A conversation in which a pair need not follow the one before it, as in a forum."""

    follows: Sequence[int | None] = ()  # For each pair, the place of the one that led to it.


def exchanges(texts: Iterable[str]) -> Conversation:
    """Where speakers are unknown, each turn answers the one before it."""
    return [Pair(*pair) for pair in pairwise(texts)]
