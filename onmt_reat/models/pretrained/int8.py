"""A network's frozen linear layers in 8-bit integers, for a CPU. Gradients pass through them."""

from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from onmt_reat.hardware import cpu_has
from onmt_reat.models.int8 import INSTRUCTIONS, ROWS_IN_THE_CACHE, BoundedProduct
from onmt_reat.models.pretrained import kernels

# Layers that read the same input, so that one product serves them all.
_READS_AS = {"k_proj": "q_proj", "v_proj": "q_proj", "up_proj": "gate_proj", "k": "q", "v": "q"}


def quantise(network: nn.Module, but: nn.Module | None = None) -> None:
    """In place, and for good: the layers' own weights are dropped."""
    groups = defaultdict(list)
    for name, layer in network.named_modules():
        if type(layer) is nn.Linear and not layer.weight.requires_grad and layer is not but:
            parent, _, own = name.removesuffix(".base_layer").rpartition(".")
            groups[parent, _READS_AS.get(own, own), layer.in_features].append(name)
    is_trained = any(weight.requires_grad for weight in network.parameters())

    def replace(names: list[str]) -> None:
        siblings = _Siblings(list(map(network.get_submodule, names)), is_trained)
        for place, name in enumerate(names):
            network.set_submodule(name, Int8Linear(siblings, place))

    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        list(pool.map(replace, groups.values()))


def quickest_product(weight: Tensor) -> Callable[[Tensor], Tensor]:
    """`inputs @ weight.T`, in 8 bits if this CPU has the instructions."""
    return Int8Matrix(weight) if cpu_has(INSTRUCTIONS) else lambda inputs: inputs @ weight.T


class Int8Linear(nn.Module):
    def __init__(self, siblings: "_Siblings", place: int) -> None:
        super().__init__()
        self._siblings, self._place = siblings, place
        self.shared_matrix = siblings.matrix  # Its outputs are those of all the siblings, in order.

    def forward(self, inputs: Tensor) -> Tensor:
        return self._siblings.output(inputs, self._place)


class _Siblings:
    """The first of them to get an input computes the outputs of all."""

    def __init__(self, layers: list[Any], passes_gradients: bool) -> None:
        weight = torch.cat([layer.weight for layer in layers])
        self.matrix = Int8Matrix(weight)
        self._backward = Int8Matrix(weight.T) if passes_gradients else None
        self._sizes = [layer.out_features for layer in layers]
        self._biases = [layer.bias for layer in layers]
        self._waiting: dict[int, tuple[Tensor, Tensor]] = {}

    def output(self, inputs: Tensor, place: int) -> Tensor:
        read, output = self._waiting.pop(place, (None, inputs))
        if read is not inputs:
            if inputs.requires_grad:
                whole = _Product.apply(inputs, self.matrix, self._backward)
            else:
                whole = self.matrix(inputs)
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
        rotated = torch.empty(weight.shape)
        for rows, into in zip(
            *(one.split(ROWS_IN_THE_CACHE) for one in (weight, rotated)), strict=True
        ):
            torch.mul(*_levelled(rows.float()), out=into)
        # For rows from `kernels.level`. Its caller multiplies by their scales.
        self.times_levelled = BoundedProduct(rotated)

    def __call__(self, inputs: Tensor) -> Tensor:
        levelled, scales = _levelled(inputs)
        return self.times_levelled(levelled).mul_(scales)


def _levelled(rows: Tensor) -> tuple[Tensor, Tensor]:
    flat = np.ascontiguousarray(rows.detach().numpy()).reshape(-1, rows.shape[-1])
    levelled, scales = np.empty_like(flat), np.empty(len(flat), np.float32)
    kernels.level(flat, levelled, scales)
    shape = (*rows.shape[:-1], -1)
    return torch.from_numpy(levelled.reshape(shape)), torch.from_numpy(scales.reshape(shape))
