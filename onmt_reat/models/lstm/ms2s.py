"""The MS2S baseline (Song et al. 2018), without copying, as in the paper."""

from argparse import Namespace

import torch
from onmt.encoders import EncoderBase
from torch import nn

from onmt_reat.models.architecture import Architecture
from onmt_reat.models.dense import Dense
from onmt_reat.models.embedder import Embedder
from onmt_reat.models.lstm.batch import Batch
from onmt_reat.models.lstm.decoder import Decoder
from onmt_reat.models.lstm.encoder import Memory, encode, final_states
from onmt_reat.models.recurrent import Bidirectional


def _source_names(opt: Namespace) -> list[str]:
    slots = range(Architecture.of(opt).candidate_count)
    return ["message", *(f"candidate_{slot + 1}" for slot in slots)]


class MultiSourceEncoder(EncoderBase):
    """An encoder for each source. Their final states, joined and projected, start the decoder."""

    def __init__(self, embeddings: Embedder, size: int, names: list[str]) -> None:
        super().__init__()
        self.embeddings = embeddings
        input_size = embeddings.weight.shape[1]
        self.lstms = nn.ModuleDict(
            {name: Bidirectional(nn.LSTM, input_size, size) for name in names}
        )
        self.bridge = Dense(len(names) * size, size)

    @classmethod
    def from_opt(cls, opt: Namespace, embeddings: nn.Module) -> "MultiSourceEncoder":
        return cls(Embedder.of(embeddings), opt.hidden_size, _source_names(opt))

    def forward(self, batch: Batch) -> Memory:
        texts = [batch.message, *map(batch.candidates.slot, range(len(self.lstms) - 1))]
        sources = {
            name: encode(lstm, self.embeddings, text)
            for (name, lstm), text in zip(self.lstms.items(), texts, strict=True)
        }
        finals = torch.cat([final_states(source) for source in sources.values()], dim=-1)
        return Memory(sources, self.bridge(finals))


class SummingDecoder(Decoder):
    @classmethod
    def from_opt(cls, opt: Namespace, embeddings: nn.Module) -> "SummingDecoder":
        return cls(Embedder.of(embeddings), opt.hidden_size, _source_names(opt), sums_contexts=True)
