"""The output layer fused with its loss: the largest cost of a training step."""

from typing import Any

import torch
from torch import Tensor

from onmt_reat.models.dense import Dense, product, weight_gradient


def target_log_probs(layer: Dense, states: Tensor, targets: Tensor, temperature: float) -> Tensor:
    """log softmax(layer(states) / temperature) at `targets`, for states `(tokens, H)`."""
    return _TargetLogProbs.apply(
        states / temperature, layer.weight, layer.bias / temperature, targets
    )


class _TargetLogProbs(torch.autograd.Function):
    """Keeps one `(tokens, vocabulary)` matrix, and turns it into the gradient in place."""

    @staticmethod
    def forward(ctx: Any, states: Tensor, weight: Tensor, bias: Tensor, targets: Tensor) -> Tensor:
        exact = weight.dtype
        weight = weight.to(states.dtype)
        logits = product(states, weight, bias.to(states.dtype))
        probabilities = torch.softmax(logits, -1, out=logits)
        targets = targets.unsqueeze(1)
        chosen = probabilities.gather(1, targets)
        ctx.save_for_backward(states, weight, probabilities.scatter_(1, targets, chosen - 1))
        return chosen.squeeze(1).to(exact).clamp_min(torch.finfo(exact).tiny).log()

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        states, weight, errors = ctx.saved_tensors
        # Each token's factor goes on the small matrices, never on `errors`.
        factor = -gradient.to(states.dtype).unsqueeze(1)
        return (
            product(errors, weight.T) * factor,
            weight_gradient(errors, states * factor),
            (factor.T @ errors).squeeze(0),
            None,
        )
