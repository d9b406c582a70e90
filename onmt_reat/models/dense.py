"""Linear layers that are cheap to apply at every step of a loop."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from onmt_reat.models.int8 import ScaledProduct

# With AVX-512 on an AMD processor, oneDNN multiplies fp32 matrices twice as fast as PyTorch's
# default, MKL. With AVX2 it is the slower one.
_HAS_ONEDNN = (
    torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability() == "AVX512"
)
_BLOCK = 2048


def _suits_onednn(tensor: Tensor) -> bool:
    if not (_HAS_ONEDNN and tensor.is_cpu):
        return False
    if tensor.dtype == torch.bfloat16:
        return torch.ops.mkldnn._is_mkldnn_bf16_supported()
    return tensor.dtype == torch.float32


def product(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`inputs @ weight.T + bias` through the fastest kernel, outside autograd."""
    if _suits_onednn(inputs):
        return torch.ops.mkldnn._linear_pointwise(inputs, weight, bias, "none", [], "")
    return nn.functional.linear(inputs, weight, bias)


def weight_gradient(output_gradient: Tensor, inputs: Tensor) -> Tensor:
    """`output_gradient.T @ inputs`, for `(rows, out)` and `(rows, in)`."""
    if inputs.dtype == torch.float32:
        return product(output_gradient.T, inputs.T)
    if not inputs.is_cpu:
        return output_gradient.T @ inputs
    # oneDNN transposes its left side first, which is quick only for a block that fits the cache.
    dtype = torch.promote_types(inputs.dtype, torch.float32)
    gradient = inputs.new_empty(output_gradient.shape[1], inputs.shape[1], dtype=dtype)
    for rows, columns in zip(gradient.split(_BLOCK), output_gradient.split(_BLOCK, 1), strict=True):
        rows.copy_(columns.T @ inputs)
    return gradient


class Projection:
    """A layer's current weights, cast once and ready for many products.

    Autograd would compute and add a whole weight gradient for each use. Here the uses are
    collected, and the gradient is one large product.
    """

    def __init__(self, weight: Tensor, bias: Tensor | None, dtype: torch.dtype) -> None:
        self._weight = weight.detach().to(dtype)
        self._bias = None if bias is None else bias.detach().to(dtype)
        self._uses: list[tuple[Tensor, Tensor]] = []
        self._link: Tensor | None = None
        if torch.is_grad_enabled() and weight.requires_grad:
            self._link = _SumUses.apply(weight, bias, self._uses)
        elif _suits_onednn(self._weight):
            self._weight = torch.ops.mkldnn._reorder_linear_weight(self._weight, 64)

    def __call__(self, inputs: Tensor) -> Tensor:
        if self._link is None:
            return product(inputs, self._weight, self._bias)
        return _Use.apply(inputs, self._link, self._weight, self._bias, self._uses)


class Dense(nn.Linear):
    """`nn.Linear` in the precision of its input."""

    _frozen: Callable[[Tensor], Tensor] | None = None

    def projection(self, dtype: torch.dtype) -> Callable[[Tensor], Tensor]:
        return self._frozen or Projection(self.weight, self.bias, dtype)

    def freeze(self, dtype: torch.dtype, int8: bool = False) -> None:
        """Prepare the weights once and for all: they will not change again."""
        self.requires_grad_(False)
        self._frozen = ScaledProduct(self.weight, self.bias) if int8 else self.projection(dtype)

    def forward(self, inputs: Tensor) -> Tensor:
        return self.projection(inputs.dtype)(inputs)


class _Use(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, inputs: Tensor, link: Tensor, weight: Tensor, bias: Tensor | None, uses: list
    ) -> Tensor:
        ctx.save_for_backward(inputs, weight)
        ctx.uses = uses
        return product(inputs, weight, bias)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        inputs, weight = ctx.saved_tensors
        ctx.uses.append((gradient.flatten(0, -2), inputs.detach().flatten(0, -2)))
        return product(gradient, weight.T), None, None, None, None


class _SumUses(torch.autograd.Function):
    """Every `_Use` depends on this node's output, so its backward pass runs after theirs."""

    @staticmethod
    def forward(ctx: Any, weight: Tensor, bias: Tensor | None, uses: list) -> Tensor:
        ctx.uses = uses
        return weight.new_zeros(())

    @staticmethod
    def backward(ctx: Any, _: Tensor) -> tuple[Tensor | None, ...]:
        gradients, inputs = (torch.cat(side) for side in zip(*ctx.uses, strict=True))
        ctx.uses.clear()
        bias_gradient = gradients.sum(0) if ctx.needs_input_grad[1] else None
        return weight_gradient(gradients, inputs), bias_gradient, None
