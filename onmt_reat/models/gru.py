"""A GRU over packed rows. PyTorch has no fused CPU kernel for one, and this loop is faster."""

from itertools import accumulate
from typing import Any

import torch
from torch import Tensor, nn

from onmt_reat.models.dense import Projection, weight_gradient


def tanh(values: Tensor) -> Tensor:
    return 2 * torch.sigmoid(2 * values) - 1  # PyTorch's own is several times slower on a CPU.


class GRU(nn.GRU):
    """`nn.GRU` from a zero state."""

    def __init__(self, input_size: int, hidden_size: int) -> None:
        super().__init__(input_size, hidden_size)
        self._frozen: dict[torch.dtype, tuple[Projection, Projection]] = {}

    def _projections(self, dtype: torch.dtype) -> tuple[Projection, Projection]:
        input_weight, state_weight, input_bias, state_bias = self.parameters()
        found = (
            Projection(input_weight, input_bias, dtype),
            Projection(state_weight.detach(), state_bias, dtype),  # `_Recurrence` has its gradient.
        )
        if not input_weight.requires_grad:  # They will not change, so they are prepared once.
            self._frozen[dtype] = found
        return found

    def forward(self, inputs: Tensor, _: None = None) -> tuple[Tensor, Tensor]:  # type: ignore[override]
        width, rows, _size = inputs.shape
        places = torch.arange(width * rows, device=inputs.device)
        states = self.read(inputs.flatten(0, 1), places, [rows] * width).unflatten(0, (width, rows))
        return states, states[-1:]

    def read(self, inputs: Tensor, places: Tensor, batch_sizes: list[int]) -> Tensor:
        """The states `(tokens, H)` for `inputs[places]`, laid out as in a `PackedSequence`.

        An input's part of the gates is computed once, however often it is read.
        """
        from_input, from_state = self._frozen.get(inputs.dtype) or self._projections(inputs.dtype)
        gates = nn.functional.embedding(places, from_input(inputs))
        return _Recurrence.apply(gates, self.weight_hh_l0, self.bias_hh_l0, from_state, batch_sizes)


class _Recurrence(torch.autograd.Function):
    """Autograd would split, copy and join the gates again at every step."""

    @staticmethod
    def forward(
        ctx: Any,
        gates: Tensor,
        weight: Tensor,
        _bias: Tensor,
        from_state: Projection,
        sizes: list[int],
    ) -> Tensor:
        units = weight.shape[1]
        states = gates.new_empty(len(gates), units)
        state, steps = gates.new_zeros(sizes[0], units), []
        for from_input, written in zip(gates.split(sizes), states.split(sizes), strict=True):
            before = state[: len(written)]
            own = from_state(before)
            reset, keep = own[:, :-units].add_(from_input[:, :-units]).sigmoid_().chunk(2, dim=1)
            new = tanh(torch.addcmul(from_input[:, -units:], reset, own[:, -units:]))
            state = torch.lerp(new, before, keep, out=written)
            if any(ctx.needs_input_grad):
                steps.append((own, new))
        ctx.steps, ctx.sizes = steps, sizes
        ctx.save_for_backward(weight, states)
        return states

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        (weight, states), sizes = ctx.saved_tensors, ctx.sizes
        units, starts = weight.shape[1], list(accumulate(sizes, initial=0))
        earlier = (
            states[start : start + rows] for start, rows in zip(starts, sizes[1:], strict=False)
        )
        before = torch.cat([states.new_zeros(sizes[0], units), *earlier])
        to_state = Projection(weight.T.contiguous(), None, states.dtype)
        of_gates, of_new = states.new_empty(len(states), 3 * units), torch.empty_like(states)
        carried = states.new_zeros(sizes[0], units)
        for step in reversed(range(len(sizes))):
            rows, (own, new) = slice(starts[step], starts[step + 1]), ctx.steps[step]
            reset, keep, recalled = own.chunk(3, dim=1)
            of_reset, of_keep, of_recalled = of_gates[rows].chunk(3, dim=1)
            of_state = carried[: sizes[step]].add_(gradient[rows])
            written = of_state * (1 - keep)
            torch.mul(written, 1 - new * new, out=of_new[rows])
            torch.mul(written * keep, before[rows] - new, out=of_keep)
            torch.mul(of_new[rows], reset, out=of_recalled)
            torch.mul(of_recalled * recalled, 1 - reset, out=of_reset)
            of_state.mul_(keep).add_(to_state(of_gates[rows]))
        of_weight, of_bias = weight_gradient(of_gates, before), of_gates.sum(0)
        of_gates[:, -units:] = of_new  # The input's part of the new state is not reset.
        return of_gates, of_weight, of_bias, None, None
