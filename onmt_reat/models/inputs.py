"""What the networks read."""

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
        cls, sequences: Sequences, rows: np.ndarray, limit: int, device: torch.device
    ) -> "Padded":
        ids, lengths = sequences.padded(rows, limit)
        return cls(torch.from_numpy(ids).to(device), torch.from_numpy(lengths).to(device))

    def slot(self, number: int) -> "Padded":
        """`(B, 1, T)` from `(B, N, T)`."""
        return Padded(self.ids[:, number : number + 1], self.lengths[:, number : number + 1])

    @property
    def mask(self) -> Tensor:
        return length_mask(self.lengths, self.ids.shape[-1])


class Context(NamedTuple):
    """The paper's x and {c}."""

    message: Padded  # (B, 1, T)
    candidates: Padded  # (B, N, T); an empty slot has length 0
    quotable: Tensor  # (B, N, T) the candidates' ids, with padding in place of their numbers


def length_mask(lengths: Tensor, width: int) -> Tensor:
    return torch.arange(width, device=lengths.device) < lengths.unsqueeze(-1)
