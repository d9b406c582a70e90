"""Prompts as padded tensors. Stock OpenNMT runs import this too, so it needs no tokenizer."""

from typing import NamedTuple

from torch import Tensor

from onmt_reat.models.inputs import Padded


class Batch(NamedTuple):
    """The paper's x and {c}."""

    message: Padded  # (B, 1, T)
    candidates: Padded  # (B, N, T); an empty slot has length 0
    quotable: Tensor  # (B, N, T) the candidates' ids, with padding in place of their numbers
