"""Inference with an 8-bit network of Llama's design, in far fewer operations than transformers'."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from onmt_reat.models.pretrained import kernels
from onmt_reat.models.pretrained.int8 import Int8Matrix

_ROPES_THAT_CHANGE_WITH_LENGTH = ("dynamic", "longrope")


class Piece(NamedTuple):
    """Tokens to be read into one cache."""

    cache: Tensor  # (layers, 2, heads, places, size): keys and values
    start: int  # The place of the first token.
    ids: Sequence[int]
    positions: Sequence[int]
    sees: np.ndarray  # (tokens, start + tokens)


class _Layer(NamedTuple):
    attention_norm: np.ndarray
    heads: Int8Matrix
    attention_output: Int8Matrix
    feed_forward_norm: np.ndarray
    gates: Int8Matrix
    output: Int8Matrix

    @classmethod
    def of(cls, layer: Any) -> "_Layer":
        return cls(
            layer.input_layernorm.weight.numpy(),
            layer.self_attn.q_proj.shared_matrix,
            layer.self_attn.o_proj.shared_matrix,
            layer.post_attention_layernorm.weight.numpy(),
            layer.mlp.gate_proj.shared_matrix,
            layer.mlp.down_proj.shared_matrix,
        )


class Llama:
    """It shares the weights of a network that was quantised."""

    def __init__(self, network: Any) -> None:
        self._network, self._config = network, network.config
        self._layers = list(map(_Layer.of, network.model.layers))

    @staticmethod
    def suits(config: Any) -> bool:
        return (
            config.model_type == "llama"
            and config.hidden_act == "silu"
            and not (config.attention_bias or config.mlp_bias)
            and config.rope_parameters["rope_type"] not in _ROPES_THAT_CHANGE_WITH_LENGTH
        )

    def new_cache(self, places: int) -> Tensor:
        config = self._config
        return torch.empty(
            len(self._layers), 2, config.num_key_value_heads, places, config.head_dim
        )

    def read(self, pieces: Sequence[Piece], wanted: Sequence[int]) -> Tensor:
        """The logits after the `wanted` tokens, which count through all the pieces.

        The pieces lie end to end in each product, so there is no padding.
        """
        config, model = self._config, self._network.model
        embedded = model.embed_tokens(torch.tensor([n for piece in pieces for n in piece.ids]))
        positions = torch.tensor([[n for piece in pieces for n in piece.positions]])
        cos, sin = (one[0].numpy() for one in model.rotary_emb(embedded, positions))
        states, count, epsilon = embedded.numpy(), len(embedded), config.rms_norm_eps
        heads = (config.num_attention_heads, config.head_dim)
        normed, attended, gated = (
            _Rows(count, size)
            for size in (config.hidden_size, heads[0] * heads[1], config.intermediate_size)
        )
        scales, product = np.zeros(count, np.float32), np.zeros_like(states)
        ends = np.cumsum([len(piece.ids) for piece in pieces]).tolist()
        attentions = [
            _Attention(piece, heads, end, (scales, cos, sin), attended.array)
            for piece, end in zip(pieces, ends, strict=True)
        ]
        for number, layer in enumerate(self._layers):
            norm = layer.attention_norm
            kernels.add_and_normalise(states, product, norm, epsilon, normed.array, scales)
            product = normed.times(layer.heads)
            for attend in attentions:
                attend(number, product)
            kernels.level(attended.array, attended.array, scales)
            product, norm = attended.times(layer.attention_output), layer.feed_forward_norm
            kernels.add_and_normalise(states, product, norm, epsilon, normed.array, scales)
            kernels.gate(normed.times(layer.gates), gated.array, scales)
            product = gated.times(layer.output)
        last = torch.from_numpy(states[wanted] + scales[wanted, None] * product[wanted])
        return self._network.lm_head(model.norm(last))


class _Rows:
    """Levelled inputs, which Numba writes and PyTorch reads."""

    def __init__(self, count: int, size: int) -> None:
        self._tensor = torch.empty(count, size)
        self.array = self._tensor.numpy()

    def times(self, matrix: Int8Matrix) -> np.ndarray:
        return matrix.times_levelled(self._tensor).numpy()


class _Attention:
    """That of one piece. What all layers share is prepared once, while the caches are warm."""

    def __init__(
        self,
        piece: Piece,
        heads: tuple[int, int],
        end: int,
        by_row: Sequence[np.ndarray],
        attended: np.ndarray,
    ) -> None:
        (count, places), shared = piece.sees.shape, piece.cache.shape[2]
        self._rows, self._start = slice(end - count, end), piece.start
        self._by_row = [values[self._rows] for values in by_row]
        self._attended = attended[self._rows].reshape(count, *heads).swapaxes(0, 1)
        self._queries = np.empty(self._attended.shape, np.float32)
        # The heads that share their keys are read as one, with so many more tokens.
        self._grouped = torch.from_numpy(self._queries).view(1, shared, -1, heads[1])
        mask = np.where(piece.sees, np.float32(0), np.float32(-np.inf))
        self._mask = torch.from_numpy(np.tile(mask, (heads[0] // shared, 1)))
        self._caches = list(piece.cache.numpy())
        self._keys, self._values = (one.split(1) for one in piece.cache[..., :places, :].unbind(1))

    def __call__(self, layer: int, product: np.ndarray) -> None:
        cache, queries = self._caches[layer], self._queries
        kernels.place_heads(product[self._rows], *self._by_row, queries, cache, self._start)
        found = nn.functional.scaled_dot_product_attention(
            self._grouped, self._keys[layer], self._values[layer], self._mask
        )
        self._attended[:] = found.numpy().reshape(queries.shape)
