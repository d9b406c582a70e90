"""A detail of a text, and the meanings by which two spellings of it are matched."""

from collections.abc import Hashable
from typing import NamedTuple

HIDDEN = "\ufffc"  # Stands for each character of what has been dealt with, so places stay.


class Detail(NamedTuple):
    start: int
    end: int
    kind: str
    meanings: frozenset[Hashable] = frozenset()  # It is held if any one of these is.
    implied: frozenset[Hashable] = frozenset()  # What else it holds: $50 holds the number 50.
    states_fact: bool = True  # The "one" of "one moment" may hold a 1, but is never blanked.


def hide(text: str, start: int, end: int) -> str:
    return text[:start] + HIDDEN * (end - start) + text[end:]
