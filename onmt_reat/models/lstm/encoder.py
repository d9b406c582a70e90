"""The generator's encoder: one BiLSTM for the message, and one for the candidates."""

from argparse import Namespace
from collections.abc import Mapping
from typing import NamedTuple

import torch
from onmt.encoders import EncoderBase
from torch import Tensor, nn

from onmt_reat.models.architecture import Architecture
from onmt_reat.models.embedder import Embedder
from onmt_reat.models.inputs import Padded
from onmt_reat.models.lstm.attention import Encoded
from onmt_reat.models.lstm.batch import Batch
from onmt_reat.models.recurrent import Bidirectional


class Memory(NamedTuple):
    """What an encoder hands to the decoder."""

    sources: dict[str, Encoded]  # What it attends over.
    summary: Tensor  # (B, H) its first state
    edit: Tensor | None = None  # (B, E) an input to each of its steps, in the Edit baseline
    quotable: Mapping[str, Tensor] = {}  # (B, N, T) the tokens that it may copy from a source


def encode(rnn: nn.Module, embeddings: Embedder, sentences: Padded) -> Encoded:
    return Encoded(rnn(embeddings(sentences.ids), sentences.lengths), sentences.mask)


def final_states(encoded: Encoded) -> Tensor:
    """`(B, H)`: each direction's last state over the first sentence, or zero if that is empty."""
    lengths = encoded.mask[:, 0].sum(1)
    rightward, leftward = encoded.states[:, 0].chunk(2, dim=-1)
    ends = [rightward[torch.arange(len(lengths)), lengths - 1], leftward[:, 0]]
    return torch.cat(ends, dim=-1) * (lengths[:, None] > 0)


class Encoder(EncoderBase):
    def __init__(self, embeddings: Embedder, size: int, reads_candidates: bool) -> None:
        super().__init__()
        self.embeddings = embeddings
        input_size = embeddings.weight.shape[1]
        self.message = Bidirectional(nn.LSTM, input_size, size)
        self.candidates = Bidirectional(nn.LSTM, input_size, size) if reads_candidates else None

    @classmethod
    def from_opt(cls, opt: Namespace, embeddings: nn.Module) -> "Encoder":
        reads_candidates = Architecture.of(opt).reat_generator_candidates
        return cls(Embedder.of(embeddings), opt.hidden_size, reads_candidates)

    def forward(self, batch: Batch) -> Memory:
        sources = {"message": encode(self.message, self.embeddings, batch.message)}
        if self.candidates:
            sources["candidates"] = encode(self.candidates, self.embeddings, batch.candidates)
        quotable = {"message": batch.message.ids, "candidates": batch.quotable}
        return Memory(sources, final_states(sources["message"]), quotable=quotable)
