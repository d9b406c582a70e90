"""The feed-forward network q, and the two levels of attention built on it (equations 12 to 15)."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from onmt_reat.models.dense import Dense


class Encoded(NamedTuple):
    """N sentences for each message; N is 1 for the message itself."""

    states: Tensor  # (B, N, T, H)
    mask: Tensor  # (B, N, T)


class Attended(NamedTuple):
    context: Tensor  # (B, P, H); zero if there is nothing to attend to
    alpha: Tensor  # (B, N, P, T)
    beta: Tensor  # (B, N, P)


class Weights(NamedTuple):
    """Attention over several steps."""

    alpha: Tensor  # (B, N, P, steps, T)
    beta: Tensor  # (B, N, P, steps)


class Attention(nn.Module):
    """The weights of q(s, h) = v . tanh(W s + U h + b)."""

    def __init__(self, size: int, key_size: int) -> None:
        super().__init__()
        self.query = Dense(size, size, bias=False)
        self.key = Dense(key_size, size)
        self.energy = nn.Parameter(torch.empty(size).uniform_(-(size**-0.5), size**-0.5))


class Attender:
    """Attends over one batch of sentences, step after step.

    Their keys are projected once, and all P replies to a message share them.
    """

    def __init__(self, attention: Attention, encoded: Encoded) -> None:
        dtype = encoded.states.dtype
        self._query = attention.query.projection(dtype)
        self._key = attention.key.projection(dtype)
        self._energy = 2 * attention.energy.to(dtype)[:, None]
        self._states, self._mask = encoded
        self._keys = 2 * self._key(self._states)

    def keep(self, messages: Tensor) -> None:
        self._states, self._mask, self._keys = (
            tensor.index_select(0, messages) for tensor in (self._states, self._mask, self._keys)
        )

    def __call__(self, state: Tensor) -> Attended:
        """For decoder states `(B, P, H)`."""
        query = self._query(state).unsqueeze(1)
        alpha = _masked_softmax(  # (B, N, P, T), equation 12
            self._scores(query.unsqueeze(3), self._keys.unsqueeze(2)), self._mask.unsqueeze(2), -1
        )
        sentences = alpha @ self._states  # (B, N, P, H), equation 13
        if sentences.shape[1] == 1:
            return Attended(
                sentences.squeeze(1), alpha, self._mask[:, :, :1].expand(alpha.shape[:3])
            )
        beta = _masked_softmax(  # (B, N, P), equation 14
            self._scores(query, 2 * self._key(sentences)), self._mask[:, :, :1], 1
        )
        return Attended((beta.unsqueeze(-1) * sentences).sum(1), alpha, beta)  # Equation 15

    def _scores(self, query: Tensor, doubled_keys: Tensor) -> Tensor:
        # tanh(x) = 2 sigmoid(2x) - 1. The sigmoid is far cheaper, and softmax ignores the -1.
        return ((doubled_keys + 2 * query).sigmoid_() @ self._energy).squeeze(-1)


def _masked_softmax(scores: Tensor, mask: Tensor, dim: int) -> Tensor:
    return torch.where(mask, scores, torch.finfo(scores.dtype).min).softmax(dim) * mask
