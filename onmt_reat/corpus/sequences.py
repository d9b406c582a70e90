"""Many token sequences in two flat arrays."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

import numpy as np

# OpenNMT's order of special tokens.
UNK, PAD, BOS, EOS = range(4)


@dataclass(frozen=True)
class Sequences:
    ids: np.ndarray  # (tokens,) all sequences, end to end
    lengths: np.ndarray  # (sequences,)

    @classmethod
    def of(cls, sequences: Sequence[Sequence[int] | np.ndarray]) -> "Sequences":
        lengths = np.fromiter(map(len, sequences), np.int64, len(sequences))
        return cls(np.fromiter(chain.from_iterable(sequences), np.int32), lengths)

    @classmethod
    def joined(cls, parts: Iterable["Sequences"]) -> "Sequences":
        parts = [cls.of([]), *parts]
        return cls(
            np.concatenate([part.ids for part in parts]),
            np.concatenate([part.lengths for part in parts]),
        )

    @cached_property
    def starts(self) -> np.ndarray:
        return np.cumsum(self.lengths) - self.lengths

    def __len__(self) -> int:
        return len(self.lengths)

    def __getitem__(self, row: int | np.integer) -> list[int]:
        return self.ids[self.starts[row] : self.starts[row] + self.lengths[row]].tolist()

    def __iter__(self) -> Iterator[list[int]]:
        return (self[row] for row in range(len(self)))

    def rows(self) -> list[np.ndarray]:
        """A view of each sequence."""
        ends = self.starts + self.lengths
        return [self.ids[start:end] for start, end in zip(self.starts, ends, strict=True)]

    def padded(self, rows: np.ndarray, limit: int | None) -> tuple[np.ndarray, np.ndarray]:
        """Ids `(*rows.shape, width)` and lengths, cut at `limit`. The width is at least 1."""
        lengths = self.lengths[rows].clip(max=limit)
        columns = np.arange(lengths.max(initial=1))
        real = columns < lengths[..., None]
        ids = np.full(real.shape, PAD, np.int64)
        ids[real] = self.ids[(self.starts[rows][..., None] + columns)[real]]
        return ids, lengths
