"""The generator's decoder (equation 16)."""

from itertools import pairwise
from typing import cast

import torch
from onmt.decoders import DecoderBase
from torch import Tensor, nn

from onmt_reat.models.architecture import Architecture
from onmt_reat.models.attention import Attended, Attender, Attention
from onmt_reat.models.dense import Dense
from onmt_reat.models.embedder import Embedder
from onmt_reat.models.encoder import Memory
from onmt_reat.models.inputs import Padded
from onmt_reat.models.recurrent import tanh

_STEPS_WORTH_A_COPY = 3


class Decoder(DecoderBase):
    """An LSTM with gates in the order input, forget, new, output."""

    def __init__(
        self,
        embeddings: Embedder,
        size: int,
        sources: list[str],
        sums_contexts: bool = False,
        edit_size: int = 0,
    ) -> None:
        super().__init__(attentional=True)
        self.embeddings = embeddings
        self.attention = nn.ModuleDict({name: Attention(size, size) for name in sources})
        self.sums_contexts = sums_contexts
        # The word's part of the gates stands apart, as a known reply needs no loop for it.
        self.word_gates = Dense(embeddings.weight.shape[1] + edit_size, 4 * size)
        contexts = 1 if sums_contexts else len(sources)
        self.state_gates = Dense((contexts + 1) * size, 4 * size, bias=False)

    @classmethod
    def from_opt(cls, opt: Architecture, embeddings: Embedder) -> "Decoder":
        sources = ["candidates", "message"] if opt.generator_candidates else ["message"]
        return cls(embeddings, opt.hidden_size, sources)

    def forward(self, memory: Memory, previous_words: Padded) -> Tensor:
        """The states `(B, P, T, H)` that follow known words. Those of padding mean nothing."""
        messages, paths, width = previous_words.ids.shape
        unrolling = Unrolling(self, memory, paths)
        longest = previous_words.lengths.amax(1)
        busy, spans = torch.arange(messages, device=longest.device), []
        for start, end in pairwise([0, *_steps_to_drop_finished(longest), width]):
            if start:
                goes_on = longest[busy] > start
                unrolling.keep(goes_on)
                busy = busy[goes_on]
            states = unrolling.read(previous_words.ids[busy, :, start:end])
            if start:
                states = states.new_zeros(messages, *states.shape[1:]).index_copy(0, busy, states)
            spans.append(states)
        return torch.cat(spans, dim=2)


def _steps_to_drop_finished(lengths: Tensor) -> list[int]:
    """The lengths' quartiles, where they are far enough apart to repay copying the encodings."""
    ordered = sorted(lengths.tolist())
    steps = [ordered[-1]]
    for quarter in (3, 2, 1):
        step = ordered[len(ordered) * quarter // 4]
        if 0 < step <= steps[0] - _STEPS_WORTH_A_COPY:
            steps.insert(0, step)
    return steps[:-1]


class Unrolling:
    """The decoder part of the way through P replies to each message of a batch."""

    def __init__(self, decoder: Decoder, memory: Memory, paths: int, traced: bool = False) -> None:
        dtype = memory.summary.dtype
        self._embeddings = decoder.embeddings
        self._word_gates = decoder.word_gates.projection(dtype)
        self._state_gates = decoder.state_gates.projection(dtype)
        self._attenders = [
            Attender(cast(Attention, attention), memory.sources[name])
            for name, attention in decoder.attention.items()
        ]
        self._sources = list(decoder.attention)
        self._trace: list[list[Attended]] | None = [] if traced else None
        self._sums_contexts = decoder.sums_contexts
        self._edit = memory.edit
        self._state = memory.summary.unsqueeze(1).repeat(1, paths, 1)
        # The cell is a running sum, which bf16 would round away.
        self._cell = torch.zeros_like(self._state, dtype=torch.promote_types(dtype, torch.float32))

    def read(self, words: Tensor) -> Tensor:
        """Advance over `words` `(B, P, T)`, and return the states `(B, P, T, H)`."""
        inputs = self._embeddings(words.permute(2, 0, 1))
        if self._edit is not None:
            inputs = torch.cat([inputs, self._edit.unsqueeze(1).expand_as(inputs)], dim=-1)
        word_gates = self._word_gates(inputs)
        return torch.stack([self._step(gates) for gates in word_gates.unbind()], dim=2)

    def _step(self, word_gates: Tensor) -> Tensor:
        attended = [attend(self._state) for attend in self._attenders]
        if self._trace is not None:
            self._trace.append(attended)
        contexts = [found.context for found in attended]
        if self._sums_contexts:
            contexts = [torch.stack(contexts).sum(0)]
        gates = word_gates + self._state_gates(torch.cat([*contexts, self._state], dim=-1))
        enter, forget, new, leave = gates.to(self._cell.dtype).chunk(4, dim=-1)
        self._cell = torch.addcmul(forget.sigmoid() * self._cell, enter.sigmoid(), tanh(new))
        self._state = (leave.sigmoid() * tanh(self._cell)).to(gates.dtype)
        return self._state

    def attention_weights(self) -> dict[str, tuple[Tensor, Tensor]]:
        """Each source's alpha `(B, N, P, steps, T)` and beta `(B, N, P, steps)`, if `traced`."""
        return {
            name: (
                torch.stack([s.alpha for s in steps], 3),
                torch.stack([s.beta for s in steps], 3),
            )
            for name, steps in zip(self._sources, zip(*self._trace or (), strict=True), strict=True)
        }

    def keep(self, messages: Tensor) -> None:
        """Go on with all the paths of the messages where `messages` `(B,)` is True."""
        rows = torch.arange(self._state.shape[:2].numel(), device=messages.device)
        self.follow(rows.view(len(messages), -1)[messages])

    def follow(self, rows: Tensor) -> None:
        """Go on from `rows` `(messages left, paths)`, which count through the present `B * P`."""
        messages, paths, _ = self._state.shape
        self._state, self._cell = (
            tensor.flatten(0, 1).index_select(0, rows.flatten()).unflatten(0, rows.shape)
            for tensor in (self._state, self._cell)
        )
        if len(rows) < messages:
            kept = rows[:, 0] // paths
            self._edit = None if self._edit is None else self._edit[kept]
            for attender in self._attenders:
                attender.keep(kept)
