"""The generator's encoder: one BiLSTM for the message, and one for the candidates."""

from typing import NamedTuple

import torch
from onmt.encoders import EncoderBase
from torch import Tensor, nn

from onmt_reat.models.architecture import Architecture
from onmt_reat.models.attention import Encoded
from onmt_reat.models.embedder import Embedder
from onmt_reat.models.inputs import Context, Padded
from onmt_reat.models.recurrent import Bidirectional


class Memory(NamedTuple):
    message: Encoded
    candidates: Encoded | None
    summary: Tensor  # (B, H) the last state of each direction over the message


class Encoder(EncoderBase):
    def __init__(self, embeddings: Embedder, size: int, reads_candidates: bool) -> None:
        super().__init__()
        self.embeddings = embeddings
        input_size = embeddings.weight.shape[1]
        self.message = Bidirectional(nn.LSTM, input_size, size)
        self.candidates = Bidirectional(nn.LSTM, input_size, size) if reads_candidates else None

    @classmethod
    def from_opt(cls, opt: Architecture, embeddings: Embedder) -> "Encoder":
        return cls(embeddings, opt.hidden_size, opt.generator_candidates)

    def forward(self, context: Context) -> Memory:
        message = self._encode(self.message, context.message)
        candidates = self._encode(self.candidates, context.candidates) if self.candidates else None
        lengths = context.message.lengths[:, 0]
        rightward, leftward = message.states[:, 0].chunk(2, dim=-1)
        ends = [rightward[torch.arange(len(lengths)), lengths - 1], leftward[:, 0]]
        return Memory(message, candidates, torch.cat(ends, dim=-1) * (lengths[:, None] > 0))

    def _encode(self, lstm: Bidirectional, sentences: Padded) -> Encoded:
        return Encoded(lstm(self.embeddings(sentences.ids), sentences.lengths), sentences.mask)
