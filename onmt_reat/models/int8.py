"""Products in 8-bit integers on a CPU."""

import warnings

import torch
from torch import Tensor

INSTRUCTIONS = "avx2"
# AVX2 adds two products in 16 bits, which hold 2 * 255 * 63 and no more.
_INPUT_LEVELS, _WEIGHT_LEVELS, _ZERO = 127, 63, 128
ROWS_IN_THE_CACHE = 128

# PyTorch deprecates FBGEMM's tensors, but its successor is a third as fast on few rows.
warnings.filterwarnings("ignore", "torch.quantize_per_tensor", module=__name__)


class BoundedProduct:
    """`inputs @ weight.T + bias`, for inputs within ±1. No row affects another."""

    def __init__(self, weight: Tensor, bias: Tensor | None = None) -> None:
        steps = torch.empty(len(weight), 1)
        integers = torch.empty(weight.shape, dtype=torch.int8)
        blocks = (one.split(ROWS_IN_THE_CACHE) for one in (weight.detach(), integers, steps))
        for rows, own_integers, own_steps in zip(*blocks, strict=True):
            own_steps[:] = rows.abs().amax(1, keepdim=True).clamp_min_(1e-30) / _WEIGHT_LEVELS
            own_integers.copy_((rows / own_steps).round_())
        zeros = torch.zeros(len(weight), dtype=torch.long)
        integers = torch._make_per_channel_quantized_tensor(integers, steps[:, 0], zeros, 0)
        self._packed = torch.ops.quantized.linear_prepack(integers, bias)
        # Its wrapper searches the arguments for tracers, which adds a twentieth to a step.
        self._multiply = torch.ops.quantized.linear_with_input_q_dq_qweight_dq_output_fp32._op

    def __call__(self, inputs: Tensor) -> Tensor:
        return self._multiply(inputs.float(), 1 / _INPUT_LEVELS, _ZERO, self._packed)


class ScaledProduct:
    """The same for inputs of any size: each row is scaled to lie within ±1."""

    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        self._product = BoundedProduct(weight)
        self._bias = torch.zeros(len(weight)) if bias is None else bias.detach()

    def __call__(self, inputs: Tensor) -> Tensor:
        scales = inputs.abs().amax(-1, keepdim=True).clamp_min_(1e-30)
        found = self._product(inputs / scales)
        return torch.addcmul(self._bias, found, scales, out=found)
