"""The discriminator D of section 3.2."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from onmt_reat.corpus.folder import PreparedFolder
from onmt_reat.models.architecture import Architecture
from onmt_reat.models.dense import Dense
from onmt_reat.models.embedder import Embedder
from onmt_reat.models.inputs import Padded
from onmt_reat.models.interface import Scorer
from onmt_reat.models.lstm.batcher import Batcher
from onmt_reat.models.recurrent import last_states
from onmt_reat.models.texts import Prompt, Responses
from onmt_reat.models.tokens import typed_ids

FORGET_BIAS = 2.0  # A cell then starts by keeping 88% at each word, and not 50%.


class LstmDiscriminator(Scorer):
    def __init__(self, architecture: Architecture, folder: PreparedFolder) -> None:
        super().__init__(architecture, folder)
        input_size, size = architecture.word_vec_size, architecture.hidden_size
        reads_candidates = architecture.reat_discriminator_candidates
        self.tokenizer = folder.tokenizer
        self.batcher = Batcher(architecture, self.tokenizer)
        self.embeddings = Embedder(len(self.tokenizer), input_size)
        self.message = nn.LSTM(input_size, size)
        self.candidates = nn.LSTM(input_size, size) if reads_candidates else None
        self.response = nn.LSTM(input_size, size)
        self.hidden = Dense((2 if reads_candidates else 1) * size, size)
        self.output = nn.Linear(size, 1)
        if architecture.reat_discriminator_memory:
            for lstm in filter(None, (self.message, self.candidates, self.response)):
                lstm.get_parameter("bias_ih_l0").data[size : 2 * size] += FORGET_BIAS

    def initialise(self, folder: PreparedFolder) -> None:
        self.embeddings.load_word2vec(folder)

    def set_precision(self, precision: torch.dtype) -> None:
        self.embeddings.precision = precision

    def forward(self, prompts: Sequence[Prompt], responses: Responses) -> Tensor:
        """D is the sigmoid of this."""
        batch, limit = self.batcher(prompts, self.device), self.architecture.tgt_seq_length_trunc
        ids = [[typed_ids(one, self.tokenizer, limit) for one in group] for group in responses]
        replies = Padded.grouped(ids, None, self.device)
        starts = self._summarise(self.message, batch.message)
        if self.candidates:
            starts = torch.cat([starts, self._summarise(self.candidates, batch.candidates)], 1)
        aware = self._read_replies(replies, starts)
        features = aware[:, :, 0]
        if self.candidates:
            present = (batch.candidates.lengths > 0)[:, None, :, None]
            mean = (aware[:, :, 1:] * present).sum(2) / present.sum(2).clamp_min(1)  # Equation 9
            features = torch.cat([features, mean], dim=-1)
        hidden = self.hidden(features).to(self.output.weight.dtype).tanh()
        return self.output(hidden).squeeze(-1)  # Equation 10

    def _summarise(self, lstm: nn.LSTM, sentences: Padded) -> Tensor:
        """Equation 7: the last state `(B, N, H)` of each sentence."""
        inputs = self.embeddings(sentences.ids).flatten(0, 1)
        states = last_states(lstm, inputs, sentences.lengths.flatten())
        return states.unflatten(0, sentences.lengths.shape)

    def _read_replies(self, replies: Padded, starts: Tensor) -> Tensor:
        """Equation 8: read each reply from each of `starts` `(B, S, H)`, giving `(B, P, S, H)`."""
        shape = (*replies.lengths.shape, starts.shape[1])
        states = last_states(
            self.response,
            self.embeddings(replies.ids).unsqueeze(2).expand(*shape, -1, -1).flatten(0, 2),
            replies.lengths.unsqueeze(2).expand(shape).flatten(),
            starts.unsqueeze(1).expand(*shape, -1).flatten(0, 2),
            fills_cell=self.architecture.reat_discriminator_memory,
        )
        return states.unflatten(0, shape)
