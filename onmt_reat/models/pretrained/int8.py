"""A network's frozen linear layers in 8-bit integers, for a CPU. Gradients pass through them."""

import math
import warnings
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

import torch
from torch import Tensor, nn

# AVX2 adds two products in 16 bits, which hold 2 * 255 * 63 and no more.
_INPUT_LEVELS, _WEIGHT_LEVELS, _ZERO = 127, 63, 128
_ROTATED_TOGETHER = 64
_ROWS_IN_THE_CACHE = 128
# Layers that read the same input, so that one product serves them all.
_READS_AS = {"k_proj": "q_proj", "v_proj": "q_proj", "up_proj": "gate_proj"}


def quantise(network: nn.Module) -> None:
    """In place, and for good: the layers' own weights are dropped."""
    groups = defaultdict(list)
    for name, layer in network.named_modules():
        if type(layer) is nn.Linear and not layer.weight.requires_grad:
            parent, _, own = name.removesuffix(".base_layer").rpartition(".")
            groups[parent, _READS_AS.get(own, own), layer.in_features].append(name)
    is_trained = any(weight.requires_grad for weight in network.parameters())

    def replace(names: list[str]) -> None:
        siblings = _Siblings(list(map(network.get_submodule, names)), is_trained)
        for place, name in enumerate(names):
            network.set_submodule(name, Int8Linear(siblings, place))

    # PyTorch deprecates this kernel's tensors, but its successor is a third as fast on few rows.
    with (
        warnings.catch_warnings(action="ignore"),
        ThreadPoolExecutor(torch.get_num_threads()) as pool,
    ):
        list(pool.map(replace, groups.values()))


class Int8Linear(nn.Module):
    def __init__(self, siblings: "_Siblings", place: int) -> None:
        super().__init__()
        self._siblings, self._place = siblings, place

    def forward(self, inputs: Tensor) -> Tensor:
        return self._siblings.output(inputs, self._place)


class _Siblings:
    """The first of them to get an input computes the outputs of all."""

    def __init__(self, layers: list[Any], passes_gradients: bool) -> None:
        weight = torch.cat([layer.weight for layer in layers])
        self._forward = Int8Matrix(weight)
        self._backward = Int8Matrix(weight.T) if passes_gradients else None
        self._sizes = [layer.out_features for layer in layers]
        self._biases = [layer.bias for layer in layers]
        self._waiting: dict[int, tuple[Tensor, Tensor]] = {}

    def output(self, inputs: Tensor, place: int) -> Tensor:
        read, output = self._waiting.pop(place, (None, inputs))
        if read is not inputs:
            if inputs.requires_grad:
                whole = _Product.apply(inputs, self._forward, self._backward)
            else:
                whole = self._forward(inputs)
            parts = whole.split(self._sizes, -1)
            self._waiting = {n: (inputs, part) for n, part in enumerate(parts) if n != place}
            output = parts[place]
        bias = self._biases[place]
        return output if bias is None else output + bias


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, inputs: Tensor, matrix: "Int8Matrix", transposed: "Int8Matrix") -> Tensor:
        ctx.transposed = transposed
        return matrix(inputs)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return ctx.transposed(gradient), None, None


class Int8Matrix:
    """`inputs @ weight.T`. Each row of either has its own scale, so no row affects another.

    A few features of a language model's states are far larger than the rest, and would leave
    those no precision. So both sides are first rotated, which spreads them and keeps the product.
    """

    def __init__(self, weight: Tensor) -> None:
        self._rotation = _hadamard(math.gcd(weight.shape[1], _ROTATED_TOGETHER))
        integers, scales = torch.empty(weight.shape, dtype=torch.int8), torch.empty(len(weight), 1)
        blocks = (one.split(_ROWS_IN_THE_CACHE) for one in (weight.detach(), integers, scales))
        for rows, own_integers, own_scales in zip(*blocks, strict=True):
            rotated, largest = self._rotated(rows.float())
            own_integers.copy_(rotated.div_(own_scales.copy_(largest / _WEIGHT_LEVELS)).round_())
        zeros = torch.zeros(len(weight), dtype=torch.long)
        integers = torch._make_per_channel_quantized_tensor(integers, scales[:, 0], zeros, 0)
        self._packed = torch.ops.quantized.linear_prepack(integers, None)

    def __call__(self, inputs: Tensor) -> Tensor:
        rotated, largest = self._rotated(inputs)
        return torch.ops.quantized.linear_with_input_q_dq_qweight_dq_output_fp32(
            rotated.div_(largest), 1 / _INPUT_LEVELS, _ZERO, self._packed
        ).mul_(largest)

    def _rotated(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        rotated = (rows.reshape(-1, len(self._rotation)) @ self._rotation).view(rows.shape)
        return rotated, rotated.abs().amax(-1, keepdim=True).clamp_min_(1e-30)


@cache
def _hadamard(size: int) -> Tensor:
    """An orthogonal matrix, all of whose entries are of one size. `size` is a power of 2."""
    if size == 1:
        return torch.ones(1, 1)
    return torch.kron(torch.tensor([[1.0, 1], [1, -1]]) / math.sqrt(2), _hadamard(size // 2))
