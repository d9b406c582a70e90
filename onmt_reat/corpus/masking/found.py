"""What a search for one kind of private detail gives."""

from collections.abc import Callable, Iterable
from typing import NamedTuple


class Found(NamedTuple):
    start: int
    end: int
    contact: str | None = None  # One spelling for all the ways to write an address or a number.


type Finder = Callable[[str], Iterable[Found]]  # From the left, and without overlaps.


def merged(spans: Iterable[tuple[int, int]]) -> list[Found]:
    """The spans in order, with those that overlap joined."""
    found: list[Found] = []
    for start, end in sorted(spans):
        if found and start < found[-1].end:
            start, end = found[-1].start, max(end, found.pop().end)
        found.append(Found(start, end))
    return found
