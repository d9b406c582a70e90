"""Recurrent layers over padded batches.

PyTorch's fused CPU kernel does not take packed sequences. Padding on the right cannot affect a
left-to-right pass, so every pass here is one, and the states of the padding are ignored.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from onmt_reat.hardware import computing_in
from onmt_reat.models.dense import Projection

_ROWS_IN_A_LENGTH_GROUP = 96


def tanh(values: Tensor) -> Tensor:
    return 2 * torch.sigmoid(2 * values) - 1  # PyTorch's own is several times slower on a CPU.


class GRU(nn.GRU):
    """`nn.GRU` from a zero state. It has no fused CPU kernel, and this loop is faster."""

    def __init__(self, input_size: int, hidden_size: int) -> None:
        super().__init__(input_size, hidden_size)
        self._frozen: dict[torch.dtype, tuple[Projection, Projection]] = {}

    def _projections(self, dtype: torch.dtype) -> tuple[Projection, Projection]:
        input_weight, state_weight, input_bias, state_bias = self.parameters()
        found = (
            Projection(input_weight, input_bias, dtype),
            Projection(state_weight, state_bias, dtype),
        )
        if not input_weight.requires_grad:  # They will not change, so they are prepared once.
            self._frozen[dtype] = found
        return found

    def forward(self, inputs: Tensor, _: None = None) -> tuple[Tensor, Tensor]:  # type: ignore[override]
        states = self.read(inputs)
        return states, states[-1:]

    def read(self, inputs: Tensor, places: Tensor | None = None) -> Tensor:
        """States `(T, rows, H)` for `inputs` `(T, rows, E)`, or for `inputs[places]`.

        With `places`, an input's part of the gates is computed once, however often it is read.
        """
        from_input, from_state = self._frozen.get(inputs.dtype) or self._projections(inputs.dtype)
        gates = from_input(inputs)
        if places is not None:
            gates = nn.functional.embedding(places, gates)
        sizes = [2 * self.hidden_size, self.hidden_size]
        states = [gates.new_zeros(gates.shape[1], self.hidden_size)]
        for step in gates.unbind():
            input_gates, input_new = step.split(sizes, dim=-1)
            state_gates, state_new = from_state(states[-1]).split(sizes, dim=-1)
            reset, keep = (input_gates + state_gates).sigmoid_().chunk(2, dim=-1)
            new = tanh(torch.addcmul(input_new, reset, state_new))
            states.append(torch.lerp(new, states[-1], keep))
        return torch.stack(states[1:])


def _run(rnn: nn.RNNBase, inputs: Tensor, state: tuple[Tensor, Tensor] | None = None) -> Tensor:
    """States `(T, rows, H)` for time-major inputs. `state` is an LSTM's first state and cell."""
    with computing_in(inputs.dtype, inputs.device):
        return rnn(inputs, state)[0].to(inputs.dtype)


def last_states(
    lstm: nn.LSTM,
    inputs: Tensor,
    lengths: Tensor,
    initial: Tensor | None = None,
    fills_cell: bool = False,
) -> Tensor:
    """The state `(rows, H)` after each row of `inputs` `(rows, T, E)`; `initial` if it is empty.

    The cell starts at zero, or with `fills_cell` as `initial` too.
    """
    if initial is None:
        initial = inputs.new_zeros(len(inputs), lstm.hidden_size)
    order = lengths.argsort(stable=True)
    groups = max(1, len(order) // _ROWS_IN_A_LENGTH_GROUP) if inputs.is_cpu else 1
    found = []
    for group_inputs, group_lengths, group_initial in zip(
        *(tensor.index_select(0, order).chunk(groups) for tensor in (inputs, lengths, initial)),
        strict=True,
    ):
        width = max(1, int(group_lengths[-1]))
        first = group_initial[None]
        cell = first if fills_cell else torch.zeros_like(first)
        states = _run(lstm, group_inputs[:, :width].transpose(0, 1), (first, cell))
        found.append(states[group_lengths - 1, torch.arange(len(group_lengths))])
    last = torch.cat(found).index_select(0, order.argsort())
    return torch.where(lengths[:, None] > 0, last, initial)


class Bidirectional(nn.Module):
    """Equation 11. Each direction has half of the `size` units."""

    def __init__(self, kind: type[nn.LSTM] | type[GRU], input_size: int, size: int) -> None:
        super().__init__()
        self.rightward = kind(input_size, size // 2)
        self.leftward = kind(input_size, size // 2)

    def forward(self, inputs: Tensor, lengths: Tensor) -> Tensor:
        """States `(..., T, size)` for `inputs` `(..., T, E)`. Those of padding mean nothing."""
        return self._both_ways(_run, inputs, lengths)

    def read_places(self, inputs: Tensor, places: Tensor, lengths: Tensor) -> Tensor:
        """The same for `inputs[places]`, with `places` `(..., T)`. It needs a `GRU`."""
        return self._both_ways(lambda gru, steps: gru.read(inputs, steps), places, lengths)

    def _both_ways(
        self, run: Callable[[Any, Tensor], Tensor], inputs: Tensor, lengths: Tensor
    ) -> Tensor:
        time_major = inputs.flatten(0, lengths.dim() - 1).transpose(0, 1).contiguous()
        width, rows = time_major.shape[:2]
        steps = torch.arange(width, device=inputs.device)[:, None]
        mirrored_steps = (lengths.flatten() - 1 - steps) % width
        mirror = (mirrored_steps * rows + torch.arange(rows, device=inputs.device)).flatten()

        def mirrored(values: Tensor) -> Tensor:
            return values.flatten(0, 1).index_select(0, mirror).view_as(values)

        rightward = run(self.rightward, time_major)
        leftward = mirrored(run(self.leftward, mirrored(time_major)))
        states = torch.cat([rightward.transpose(0, 1), leftward.transpose(0, 1)], dim=-1)
        return states.unflatten(0, lengths.shape)
