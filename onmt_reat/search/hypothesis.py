"""What a search returns."""

from typing import NamedTuple


class Hypothesis(NamedTuple):
    ids: list[int]  # With the end token, unless the reply was cut at the length limit.
    score: float
    confidence: float | None = None  # Of a reply that was chosen among several.
