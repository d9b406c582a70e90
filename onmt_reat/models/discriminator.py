"""The discriminator D of section 3.2."""

import torch
from torch import Tensor, nn

from onmt_reat.models.architecture import Architecture
from onmt_reat.models.dense import Dense
from onmt_reat.models.embedder import Embedder
from onmt_reat.models.inputs import Context, Padded
from onmt_reat.models.recurrent import last_states


class Discriminator(nn.Module):
    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        input_size, size = architecture.embedding_size, architecture.hidden_size
        reads_candidates = architecture.discriminator_candidates
        self.embeddings = Embedder(architecture.vocabulary_size, input_size)
        self.message = nn.LSTM(input_size, size)
        self.candidates = nn.LSTM(input_size, size) if reads_candidates else None
        self.response = nn.LSTM(input_size, size)
        self.hidden = Dense((2 if reads_candidates else 1) * size, size)
        self.output = nn.Linear(size, 1)

    def forward(self, context: Context, replies: Padded) -> Tensor:
        """Logits `(B, P)` that `replies` `(B, P, T)` are human. D is their sigmoid."""
        starts = self._summarise(self.message, context.message)
        if self.candidates:
            starts = torch.cat([starts, self._summarise(self.candidates, context.candidates)], 1)
        aware = self._read_replies(replies, starts)
        features = aware[:, :, 0]
        if self.candidates:
            present = (context.candidates.lengths > 0)[:, None, :, None]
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
        )
        return states.unflatten(0, shape)
