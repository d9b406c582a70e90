"""The Edit baseline (Wu et al. 2019).

Its two candidate slots hold the prototype: a response, and the message that it answered.
"""

from argparse import Namespace

import torch
from onmt.encoders import EncoderBase
from torch import Tensor, nn

from onmt_reat.models.dense import Dense
from onmt_reat.models.embedder import Embedder
from onmt_reat.models.gru import GRU
from onmt_reat.models.inputs import Padded
from onmt_reat.models.lstm.attention import Attender, Attention, Encoded
from onmt_reat.models.lstm.batch import Batch
from onmt_reat.models.lstm.decoder import Decoder
from onmt_reat.models.lstm.encoder import Memory, encode, final_states
from onmt_reat.models.recurrent import Bidirectional


class EditEncoder(EncoderBase):
    def __init__(self, embeddings: Embedder, size: int) -> None:
        super().__init__()
        self.embeddings = embeddings
        input_size = embeddings.weight.shape[1]
        self.prototype = Bidirectional(GRU, input_size, size)
        self.inserted = Attention(size, input_size)
        self.deleted = Attention(size, input_size)
        self.edit = Dense(2 * input_size, input_size)

    @classmethod
    def from_opt(cls, opt: Namespace, embeddings: nn.Module) -> "EditEncoder":
        return cls(Embedder.of(embeddings), opt.hidden_size)

    def forward(self, batch: Batch) -> Memory:
        prototype = encode(self.prototype, self.embeddings, batch.candidates.slot(0))
        summary, old_message = final_states(prototype), batch.candidates.slot(1)
        inserted = self._pool(self.inserted, summary, batch.message, old_message)
        deleted = self._pool(self.deleted, summary, old_message, batch.message)
        edit = self.edit(torch.cat([inserted, deleted], dim=-1)).tanh()
        return Memory({"prototype": prototype}, summary, edit)

    def _pool(self, attention: Attention, query: Tensor, text: Padded, other: Padded) -> Tensor:
        """Attend over the set of tokens that are in `text` and not in `other`."""
        ids = text.ids.unsqueeze(-1)
        shared = ((ids == other.ids.unsqueeze(-2)) & other.mask.unsqueeze(-2)).any(-1)
        repeated = (ids == ids.mT).tril(-1).any(-1)
        members = Encoded(self.embeddings(text.ids), text.mask & ~shared & ~repeated)
        return Attender(attention, members)(query.unsqueeze(1)).context.squeeze(1)


class EditDecoder(Decoder):
    @classmethod
    def from_opt(cls, opt: Namespace, embeddings: nn.Module) -> "EditDecoder":
        own = Embedder.of(embeddings)
        return cls(own, opt.hidden_size, ["prototype"], edit_size=own.weight.shape[1])
