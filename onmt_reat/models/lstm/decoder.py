"""The generator's decoder (equation 16)."""

import math
from argparse import Namespace
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import NamedTuple, cast

import torch
from onmt.decoders import DecoderBase
from torch import Tensor, nn

from onmt_reat.models.architecture import Architecture
from onmt_reat.models.dense import Dense
from onmt_reat.models.embedder import Embedder
from onmt_reat.models.gru import tanh
from onmt_reat.models.inputs import Padded
from onmt_reat.models.lstm.attention import Attended, Attender, Attention, Weights
from onmt_reat.models.lstm.copying import Copier, CopyLogits
from onmt_reat.models.lstm.encoder import Memory

_STEPS_WORTH_DROPPING = 3


class Steps(NamedTuple):
    """What the decoder has to say after each of some words."""

    states: Tensor  # (..., H)
    copy_logits: CopyLogits | None = None

    @classmethod
    def combined(cls, parts: list["Steps"], combine: Callable[[list[Tensor]], Tensor]) -> "Steps":
        by_field = zip(*(part.copy_logits for part in parts if part.copy_logits), strict=True)
        fields = [combine(list(tensors)) for tensors in by_field]
        return cls(
            combine([part.states for part in parts]), CopyLogits(*fields) if fields else None
        )

    def map(self, change: Callable[[Tensor], Tensor]) -> "Steps":
        return Steps(
            change(self.states), self.copy_logits and CopyLogits(*map(change, self.copy_logits))
        )


class Decoder(DecoderBase):
    """An LSTM with gates in the order input, forget, new, output."""

    def __init__(
        self,
        embeddings: Embedder,
        size: int,
        sources: list[str],
        sums_contexts: bool = False,
        edit_size: int = 0,
        copying: bool = False,
    ) -> None:
        super().__init__(attentional=True)
        self.embeddings = embeddings
        self.attention = nn.ModuleDict({name: Attention(size, size) for name in sources})
        self.sums_contexts = sums_contexts
        # The word's part of the gates stands apart, as a known reply needs no loop for it.
        self.word_gates = Dense(embeddings.weight.shape[1] + edit_size, 4 * size)
        contexts = 1 if sums_contexts else len(sources)
        self.state_gates = Dense((contexts + 1) * size, 4 * size, bias=False)
        self.copy_gate = Dense((contexts + 1) * size, len(sources)) if copying else None
        if self.copy_gate:  # At the start, copying is about as likely as writing.
            nn.init.constant_(self.copy_gate.bias, math.log(len(embeddings.weight)))

    @classmethod
    def from_opt(cls, opt: Namespace, embeddings: nn.Module) -> "Decoder":
        own = Architecture.of(opt)
        sources = ["candidates", "message"] if own.reat_generator_candidates else ["message"]
        return cls(Embedder.of(embeddings), opt.hidden_size, sources, copying=own.reat_copy)

    def forward(self, memory: Memory, previous_words: Padded) -> Steps:
        """The steps `(B, P, T, _)` that follow known words. Those of padding mean nothing."""
        messages, paths, width = previous_words.ids.shape
        unrolling = Unrolling(self, memory, paths)
        longest = previous_words.lengths.amax(1)
        busy, spans = torch.arange(messages, device=longest.device), []
        for start, end in pairwise([0, *_steps_to_drop_finished(longest), width]):
            if start:
                goes_on = longest[busy] > start
                unrolling.keep(goes_on)
                busy = busy[goes_on]
            steps = unrolling.read(previous_words.ids[busy, :, start:end])
            spans.append(steps.map(partial(_spread, busy, messages)) if start else steps)
        return Steps.combined(spans, partial(torch.cat, dim=2))


def _spread(rows: Tensor, size: int, values: Tensor) -> Tensor:
    return values.new_zeros(size, *values.shape[1:]).index_copy(0, rows, values)


def _steps_to_drop_finished(lengths: Tensor) -> list[int]:
    """The lengths' quartiles, where they are far enough apart to repay copying the encodings."""
    ordered = sorted(lengths.tolist())
    steps = [ordered[-1]]
    for quarter in (3, 2, 1):
        step = ordered[len(ordered) * quarter // 4]
        if 0 < step <= steps[0] - _STEPS_WORTH_DROPPING:
            steps.insert(0, step)
    return steps[:-1]


class _Look(NamedTuple):
    sight: Tensor  # (B, P, _) the contexts, then the state
    attended: list[Attended]  # One for each source.


def _stacked(looks: list[_Look]) -> list[Weights]:
    return [
        Weights(torch.stack([s.alpha for s in steps], 3), torch.stack([s.beta for s in steps], 3))
        for steps in zip(*(look.attended for look in looks), strict=True)
    ]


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
        self._trace: list[_Look] | None = [] if traced else None
        self._sums_contexts = decoder.sums_contexts
        self._edit = memory.edit
        self._state = memory.summary.unsqueeze(1).repeat(1, paths, 1)
        # The cell is a running sum, which bf16 would round away.
        self._cell = torch.zeros_like(self._state, dtype=torch.promote_types(dtype, torch.float32))
        self._copier = None
        self._ahead: Tensor | None = None  # With copying, the next step's sight.
        if decoder.copy_gate:
            texts = [memory.quotable[name] for name in self._sources]
            self._copier = Copier(decoder.copy_gate, texts, dtype)
            self._ahead = self._look().sight

    def read(self, words: Tensor) -> Steps:
        """Advance over `words` `(B, P, T)`."""
        inputs = self._embeddings(words.permute(2, 0, 1))
        if self._edit is not None:
            inputs = torch.cat([inputs, self._edit.unsqueeze(1).expand_as(inputs)], dim=-1)
        states, looks = [], []
        for word_gates in self._word_gates(inputs).unbind():
            if self._ahead is None:
                look = self._look()
                states.append(self._step(word_gates, look.sight))
            else:
                # Copying must know the latest word, so it takes the next step's attention early.
                states.append(self._step(word_gates, self._ahead))
                look = self._look()
                self._ahead = look.sight
            looks.append(look)
        if self._trace is not None:
            self._trace += looks
        if not self._copier:
            return Steps(torch.stack(states, dim=2))
        sights = torch.stack([look.sight for look in looks], dim=2)
        return Steps(torch.stack(states, dim=2), self._copier(sights, _stacked(looks)))

    def _look(self) -> _Look:
        attended = [attend(self._state) for attend in self._attenders]
        contexts = [found.context for found in attended]
        if self._sums_contexts:
            contexts = [torch.stack(contexts).sum(0)]
        return _Look(torch.cat([*contexts, self._state], dim=-1), attended)

    def _step(self, word_gates: Tensor, sight: Tensor) -> Tensor:
        gates = word_gates + self._state_gates(sight)
        enter, forget, new, leave = gates.to(self._cell.dtype).chunk(4, dim=-1)
        self._cell = torch.addcmul(forget.sigmoid() * self._cell, enter.sigmoid(), tanh(new))
        self._state = (leave.sigmoid() * tanh(self._cell)).to(gates.dtype)
        return self._state

    def attention_weights(self) -> dict[str, Weights]:
        """Of each source, if `traced`."""
        return dict(zip(self._sources, _stacked(self._trace or []), strict=True))

    def keep(self, messages: Tensor) -> None:
        """Go on with all the paths of the messages where `messages` `(B,)` is True."""
        rows = torch.arange(self._state.shape[:2].numel(), device=messages.device)
        self.follow(rows.view(len(messages), -1)[messages])

    def follow(self, rows: Tensor) -> None:
        """Go on from `rows` `(messages left, paths)`, which count through the present `B * P`."""
        messages, paths, _ = self._state.shape

        def followed(tensor: Tensor) -> Tensor:
            return tensor.flatten(0, 1).index_select(0, rows.flatten()).unflatten(0, rows.shape)

        self._state, self._cell = followed(self._state), followed(self._cell)
        self._ahead = None if self._ahead is None else followed(self._ahead)
        if len(rows) < messages:
            kept = rows[:, 0] // paths
            self._edit = None if self._edit is None else self._edit[kept]
            for attender in self._attenders:
                attender.keep(kept)
            if self._copier:
                self._copier.keep(kept)
