"""The deep matching network of Yang et al. (2018), for one turn."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from onmt_reat.models.embedder import Embedder
from onmt_reat.models.inputs import Padded, length_mask
from onmt_reat.models.recurrent import GRU, Bidirectional

MAX_TOKENS = 48
POOL = 3
GRU_UNITS = 200
FILTERS = 8
DENSE_UNITS = 50


class Features(NamedTuple):
    """What the ranker knows of each text on its own. Vectors of padding are zero."""

    embeddings: Tensor  # (texts, T, E)
    states: Tensor  # (texts, T, 2 * GRU_UNITS)
    lengths: Tensor  # (texts,)


class Ranker(nn.Module):
    def __init__(self, vocabulary_size: int, embedding_size: int) -> None:
        super().__init__()
        self.embeddings = Embedder(vocabulary_size, embedding_size)
        self.gru = Bidirectional(GRU, embedding_size, 2 * GRU_UNITS)
        self.convolution = nn.Conv2d(2, FILTERS, kernel_size=3, padding=1)
        self.hidden = nn.Linear((MAX_TOKENS // POOL) ** 2 * FILTERS, DENSE_UNITS)
        self.dropout = nn.Dropout(0.3)
        self.output = nn.Linear(DENSE_UNITS, 1)

    def encode(self, texts: Padded) -> Features:
        """Texts may have up to `MAX_TOKENS` tokens."""
        tokens, places = texts.ids.unique(return_inverse=True)
        vectors, real = self.embeddings(tokens), texts.mask.unsqueeze(-1)
        states = self.gru.read_places(vectors, places, texts.lengths)
        embeddings = nn.functional.embedding(places, vectors)
        return Features(embeddings * real, states * real, texts.lengths)

    def forward(self, messages: Features, responses: Features) -> Tensor:
        """The score `(pairs,)` of each message with the response in the same row."""
        matches = torch.stack(
            [messages.embeddings @ responses.embeddings.mT, messages.states @ responses.states.mT],
            dim=-1,
        )
        # Whole pooling windows, so that a score does not depend on the padding of its batch.
        _, height, width, _ = matches.shape
        matches = nn.functional.pad(matches, (0, 0, 0, -width % POOL, 0, -height % POOL))
        weight, bias = (value.to(matches.dtype) for value in self.convolution.parameters())
        filtered = nn.functional.conv2d(matches.permute(0, 3, 1, 2), weight, bias, padding=1)
        pooled = nn.functional.max_pool2d(filtered, POOL).permute(0, 2, 3, 1).relu()

        _, rows, columns, _ = pooled.shape
        real_rows = length_mask(messages.lengths / POOL, rows)[:, :, None, None]
        real_columns = length_mask(responses.lengths / POOL, columns)[:, None, :, None]
        cells = (pooled * (real_rows & real_columns)).flatten(1).to(self.hidden.weight.dtype)
        # Cells beyond this batch's are zero, so their weights can be left out.
        grid = self.hidden.weight.unflatten(1, (MAX_TOKENS // POOL, -1, FILTERS))
        hidden = nn.functional.linear(cells, grid[:, :rows, :columns].flatten(1), self.hidden.bias)
        return self.output(self.dropout(hidden.tanh())).squeeze(-1)
