"""The output layer in 8-bit integers, for inference on a CPU."""

import torch
from torch import Tensor, nn

_LEVELS = 127
_ZERO = 128


class Int8Projection:
    """Each output has its own weight scale. Inputs are LSTM states, so they lie within ±1 and
    need no scale of their own: a row's result does not depend on the other rows."""

    def __init__(self, layer: nn.Linear) -> None:
        weight = layer.weight.detach()
        self._scales = weight.abs().amax(1).clamp_min(1e-12) / _LEVELS
        integers = (weight / self._scales[:, None]).round_().to(torch.int8)
        self._weight = torch.ops.onednn.qlinear_prepack(integers, [64, layer.in_features])
        self._zero_points = torch.zeros(layer.out_features, dtype=torch.long)
        self._bias = layer.bias.detach()

    def __call__(self, states: Tensor) -> Tensor:
        """fp32 logits for `states` `(rows, H)`."""
        integers = (states.float() * _LEVELS + _ZERO).round_().to(torch.uint8)
        inputs = (integers, 1 / _LEVELS, _ZERO)
        weights = (self._weight, self._scales, self._zero_points, self._bias)
        return torch.ops.onednn.qlinear_pointwise(
            *inputs, *weights, 1.0, 0, torch.float32, "none", [], ""
        )
