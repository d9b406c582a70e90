"""Dropout with a mask that is cheap to draw."""

import torch
from torch import Tensor, nn

_LEVELS = 1 << 16


class Dropout(nn.Dropout):
    """A CPU draws random numbers one at a time, so each 64-bit draw decides four values here."""

    def forward(self, inputs: Tensor) -> Tensor:
        kept = round((1 - self.p) * _LEVELS)
        if not (self.training and inputs.is_cpu and 0 < kept < _LEVELS):
            return super().forward(inputs)
        draws = torch.empty(-(-inputs.numel() // 4), dtype=torch.int64).random_(-(2**63), None)
        levels = draws.view(torch.int16)[: inputs.numel()].view(inputs.shape)
        return inputs * (levels < kept - _LEVELS // 2) * (_LEVELS / kept)
