"""Token ids as padded tensors."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from onmt_reat.corpus.sequences import Sequences


class Padded(NamedTuple):
    ids: Tensor  # (..., T)
    lengths: Tensor  # (...)

    @classmethod
    def of(
        cls, sequences: Sequences, rows: np.ndarray, limit: int | None, device: torch.device
    ) -> "Padded":
        ids, lengths = sequences.padded(rows, limit)
        return cls(torch.from_numpy(ids).to(device), torch.from_numpy(lengths).to(device))

    @classmethod
    def grouped(
        cls,
        groups: Sequence[Sequence[Sequence[int] | np.ndarray]],
        limit: int | None,
        device: torch.device,
    ) -> "Padded":
        """`(B, N, T)` from N sequences in each of B groups."""
        flat = Sequences.of([ids for group in groups for ids in group])
        return cls.of(flat, np.arange(len(flat)).reshape(len(groups), -1), limit, device)

    def slot(self, number: int) -> "Padded":
        """`(B, 1, T)` from `(B, N, T)`."""
        return Padded(self.ids[:, number : number + 1], self.lengths[:, number : number + 1])

    @property
    def mask(self) -> Tensor:
        return length_mask(self.lengths, self.ids.shape[-1])


def length_mask(lengths: Tensor, width: int) -> Tensor:
    return torch.arange(width, device=lengths.device) < lengths.unsqueeze(-1)
