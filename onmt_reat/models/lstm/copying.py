"""Copying from the message and the candidates. This is no part of the paper.

As in CopyNet (Gu et al. 2016), writing a token and copying it share one softmax. Its logit is
log(exp(o) + sum of exp(z) * beta * alpha), summed over the places where it stands; o is the
output layer's logit, and z is a gate for that place's source.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from onmt_reat.corpus.sequences import EOS, PAD
from onmt_reat.models.dense import Dense
from onmt_reat.models.lstm.attention import Weights

_NO_WEIGHT = 1e-30  # Zero would have no finite gradient.


class CopyLogits(NamedTuple):
    """What may be copied at each of some steps."""

    tokens: Tensor  # (..., S); distinct, but for padding
    logits: Tensor  # (..., S)

    def add_to(self, logits: Tensor) -> Tensor:
        """Change `logits` `(rows, vocabulary)`. Returns copying's share of each token."""
        written = logits.gather(1, self.tokens).to(self.logits.dtype)
        logits.scatter_(1, self.tokens, torch.logaddexp(written, self.logits).to(logits.dtype))
        return (self.logits - written).sigmoid()


class Copier:
    """Turns attention over one batch of sources into logits for their tokens."""

    def __init__(self, gate: Dense, sources: Sequence[Tensor], dtype: torch.dtype) -> None:
        """`sources` hold token ids `(B, N, T)`, with padding for all that may not be copied."""
        self._gate = gate.projection(dtype)
        tokens = torch.cat([source.flatten(1) for source in sources], dim=1)
        self._allowed = tokens > EOS  # No special token.
        # A token's weight is gathered at its first place.
        self._first = (tokens.unsqueeze(2) == tokens.unsqueeze(1)).max(2).indices
        places = torch.arange(tokens.shape[1], device=tokens.device)
        self._tokens = tokens.where(self._first == places, PAD)

    def keep(self, messages: Tensor) -> None:
        self._allowed, self._first, self._tokens = (
            tensor[messages] for tensor in (self._allowed, self._first, self._tokens)
        )

    def __call__(self, sights: Tensor, sources: Sequence[Weights]) -> CopyLogits:
        """`sights` `(B, P, steps, _)` are the decoder's contexts and states."""
        gates = self._gate(sights).to(torch.promote_types(sights.dtype, torch.float32))
        largest = gates.detach().amax(-1, keepdim=True)
        by_place = [
            (source.alpha * source.beta.unsqueeze(-1)).movedim(1, 3).flatten(3) * gate
            for source, gate in zip(sources, (gates - largest).exp().split(1, -1), strict=True)
        ]
        weights = torch.cat(by_place, dim=-1) * self._allowed[:, None, None]
        first = self._first[:, None, None].expand_as(weights)
        by_token = torch.zeros_like(weights).scatter_add_(-1, first, weights)
        logits = largest + by_token.clamp_min(_NO_WEIGHT).log()
        return CopyLogits(self._tokens[:, None, None].expand_as(logits), logits)
