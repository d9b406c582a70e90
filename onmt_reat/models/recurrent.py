"""Recurrent layers over padded batches.

PyTorch's fused CPU kernel does not take packed sequences. Padding on the right cannot affect a
left-to-right pass, so every pass here is one, and the states of the padding are ignored.
"""

import torch
from torch import Tensor, nn

from onmt_reat.hardware import computing_in
from onmt_reat.models.gru import GRU
from onmt_reat.models.inputs import length_mask

_ROWS_IN_A_LENGTH_GROUP = 96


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
        time_major = inputs.flatten(0, lengths.dim() - 1).transpose(0, 1).contiguous()
        width, rows = time_major.shape[:2]
        steps = torch.arange(width, device=inputs.device)[:, None]
        mirrored_steps = (lengths.flatten() - 1 - steps) % width
        mirror = (mirrored_steps * rows + torch.arange(rows, device=inputs.device)).flatten()

        def mirrored(values: Tensor) -> Tensor:
            return values.flatten(0, 1).index_select(0, mirror).view_as(values)

        rightward = _run(self.rightward, time_major)
        leftward = mirrored(_run(self.leftward, mirrored(time_major)))
        states = torch.cat([rightward.transpose(0, 1), leftward.transpose(0, 1)], dim=-1)
        return states.unflatten(0, lengths.shape)

    def read_places(self, inputs: Tensor, places: Tensor, lengths: Tensor) -> Tensor:
        """States `(tokens, size)` of the texts that `inputs[places]` holds end to end.

        It needs a `GRU`, and computes nothing for padding.
        """
        assert isinstance(self.rightward, GRU) and isinstance(self.leftward, GRU)
        ends = lengths.cumsum(0)
        longest_first = lengths.argsort(descending=True, stable=True)
        going_on = length_mask(lengths[longest_first], max(1, int(lengths.max()))).T
        steps, texts = going_on.nonzero(as_tuple=True)
        texts, sizes = longest_first[texts], going_on.sum(1).tolist()
        directions = (
            (self.rightward, (ends - lengths)[texts] + steps),
            (self.leftward, ends[texts] - 1 - steps),
        )
        states = [
            nn.functional.embedding(order.argsort(), gru.read(inputs, places[order], sizes))
            for gru, order in directions
        ]
        return torch.cat(states, dim=1)
