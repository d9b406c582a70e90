"""The generator's decoder (equation 16)."""

import torch
from onmt.decoders import DecoderBase
from torch import Tensor

from onmt_reat.models.architecture import Architecture
from onmt_reat.models.attention import Attender, Attention
from onmt_reat.models.dense import Dense
from onmt_reat.models.embedder import Embedder
from onmt_reat.models.encoder import Memory
from onmt_reat.models.recurrent import tanh


class Decoder(DecoderBase):
    """An LSTM with gates in the order input, forget, new, output."""

    def __init__(self, embeddings: Embedder, size: int, reads_candidates: bool) -> None:
        super().__init__(attentional=True)
        self.embeddings = embeddings
        self.message_attention = Attention(size)
        self.candidate_attention = Attention(size) if reads_candidates else None
        # The word's part of the gates stands apart, as a known reply needs no loop for it.
        self.word_gates = Dense(embeddings.weight.shape[1], 4 * size)
        self.state_gates = Dense((3 if reads_candidates else 2) * size, 4 * size, bias=False)

    @classmethod
    def from_opt(cls, opt: Architecture, embeddings: Embedder) -> "Decoder":
        return cls(embeddings, opt.hidden_size, opt.generator_candidates)

    def forward(self, memory: Memory, previous_words: Tensor) -> Tensor:
        """The states `(B, P, T, H)` that follow known words `(B, P, T)`."""
        return Unrolling(self, memory, previous_words.shape[1]).read(previous_words)


class Unrolling:
    """The decoder part of the way through P replies to each message of a batch."""

    def __init__(self, decoder: Decoder, memory: Memory, paths: int) -> None:
        dtype = memory.summary.dtype
        self._embeddings = decoder.embeddings
        self._word_gates = decoder.word_gates.projection(dtype)
        self._state_gates = decoder.state_gates.projection(dtype)
        self._attenders = [Attender(decoder.message_attention, memory.message)]
        if decoder.candidate_attention and memory.candidates:
            self._attenders.insert(0, Attender(decoder.candidate_attention, memory.candidates))
        self._state = memory.summary.unsqueeze(1).repeat(1, paths, 1)
        # The cell is a running sum, which bf16 would round away.
        self._cell = torch.zeros_like(self._state, dtype=torch.promote_types(dtype, torch.float32))

    def read(self, words: Tensor) -> Tensor:
        """Advance over `words` `(B, P, T)`, and return the states `(B, P, T, H)`."""
        word_gates = self._word_gates(self._embeddings(words.permute(2, 0, 1)))
        return torch.stack([self._step(gates) for gates in word_gates.unbind()], dim=2)

    def _step(self, word_gates: Tensor) -> Tensor:
        contexts = [attend(self._state) for attend in self._attenders]
        gates = word_gates + self._state_gates(torch.cat([*contexts, self._state], dim=-1))
        enter, forget, new, leave = gates.to(self._cell.dtype).chunk(4, dim=-1)
        self._cell = torch.addcmul(forget.sigmoid() * self._cell, enter.sigmoid(), tanh(new))
        self._state = (leave.sigmoid() * tanh(self._cell)).to(gates.dtype)
        return self._state

    def follow(self, rows: Tensor) -> None:
        """Go on from `rows` `(messages left, paths)`, which count through the present `B * P`."""
        messages, paths, _ = self._state.shape
        self._state, self._cell = (
            tensor.flatten(0, 1).index_select(0, rows.flatten()).unflatten(0, rows.shape)
            for tensor in (self._state, self._cell)
        )
        if len(rows) < messages:
            for attender in self._attenders:
                attender.keep(rows[:, 0] // paths)
