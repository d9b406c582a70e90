"""A chat model part of the way through its replies. A prompt is read once, however many follow."""

from abc import abstractmethod
from typing import Any

import torch
from torch import Tensor
from transformers import DynamicLayer
from transformers.modeling_outputs import CausalLMOutputWithPast

from onmt_reat.hardware import computing_in
from onmt_reat.models.inputs import Padded
from onmt_reat.models.interface import DecodingState

# Transformers renamed it in the course of version 5.
_CACHE = "cache" if "cache" in CausalLMOutputWithPast.__annotations__ else "past_key_values"


class _Reader:
    """A network with its cache."""

    def __init__(self, network: Any, precision: torch.dtype) -> None:
        self.network = network
        self.cache: Any = None
        self._precision = precision

    def __call__(self, ids: Tensor, mask: Tensor, positions: Tensor, **options: int) -> Tensor:
        with computing_in(self._precision, ids.device):
            output = self.network(
                input_ids=ids,
                attention_mask=mask,
                position_ids=positions,
                use_cache=True,
                **{_CACHE: self.cache},
                **options,
            )
        self.cache = getattr(output, _CACHE)
        return output.logits.float()

    @property
    def takes_any_mask(self) -> bool:
        """Not with sliding windows, recurrent layers, or positions that come from the mask."""
        plain = all(type(layer) is DynamicLayer for layer in self.cache.layers)
        return plain and self.network.is_backend_compatible()


class ChatState(DecodingState):
    def __init__(self, reader: _Reader, real: Tensor, logits: Tensor, paths: int) -> None:
        self._reader, self._next = reader, logits
        self._sees = real  # (replies, places in the cache)
        self._follow(torch.arange(len(real), device=real.device)[:, None].expand(-1, paths))

    @staticmethod
    def start(
        network: Any, precision: torch.dtype, reversed_ids: Padded, paths: int
    ) -> "ChatState":
        reader = _Reader(network, precision)
        ids, real = (tensor.squeeze(1).flip(1) for tensor in (reversed_ids.ids, reversed_ids.mask))
        logits = reader(ids, real, (real.cumsum(1) - 1).clamp_min(0), logits_to_keep=1)[:, -1]
        kind = _SharedCache if reader.takes_any_mask else _OwnCaches
        return kind(reader, real, logits, paths)

    def logits(self, wanted: Tensor | None = None) -> Tensor:
        return self._next.clone() if wanted is None else self._next[wanted.flatten()]

    def advance(self, tokens: Tensor, rows: Tensor | None = None) -> None:
        if rows is not None:
            self._follow(rows)
        self._next = self.read(tokens.reshape(-1, 1))[:, -1]

    @abstractmethod
    def read(self, ids: Tensor) -> Tensor:
        """The logits `(replies, T, vocabulary)` after each of `ids` `(replies, T)`."""

    def _follow(self, rows: Tensor) -> None:
        self._sees, self._next = self._sees[rows.flatten()], self._next[rows.flatten()]

    def _positions(self, ids: Tensor) -> Tensor:
        return self._sees.sum(1, keepdim=True) + torch.arange(ids.shape[1], device=ids.device)


class _OwnCaches(ChatState):
    """Each reply has a copy of its prompt's cache."""

    def read(self, ids: Tensor) -> Tensor:
        positions = self._positions(ids)
        self._sees = torch.cat([self._sees, torch.ones_like(ids, dtype=torch.bool)], dim=1)
        return self._reader(ids, self._sees, positions)

    def _follow(self, rows: Tensor) -> None:
        self._reader.cache.reorder_cache(rows.flatten())
        super()._follow(rows)


class _SharedCache(ChatState):
    """A prompt's replies are written into its one cache, and a mask hides each from the others."""

    _paths = 1

    def read(self, ids: Tensor) -> Tensor:
        paths, length = self._paths, ids.shape[1]
        prompts, positions = len(ids) // paths, self._positions(ids)
        owners = torch.arange(paths, device=ids.device).repeat_interleave(length)
        own = (owners[:, None] == owners).tril().expand(prompts, -1, -1)
        sees = torch.cat([self._sees.view(prompts, paths, -1)[:, owners], own], dim=2)
        self._sees = sees[:, length - 1 :: length].flatten(0, 1)
        dtype = self._reader.network.dtype
        mask = torch.zeros_like(sees, dtype=dtype).masked_fill(~sees, -torch.inf)
        logits = self._reader(ids.reshape(prompts, -1), mask[:, None], positions.view(prompts, -1))
        return logits.view(*ids.shape, -1)

    def _follow(self, rows: Tensor) -> None:
        if len(rows) < len(self._sees) // self._paths:
            self._reader.cache.reorder_cache(rows[:, 0] // self._paths)
        self._paths = rows.shape[1]
        super()._follow(rows)
