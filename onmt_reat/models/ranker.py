"""The deep matching network of Yang et al. (2018), for one turn."""

from typing import NamedTuple

from torch import Tensor, nn

from onmt_reat.models.embedder import Embedder
from onmt_reat.models.gru import GRU
from onmt_reat.models.inputs import Padded, length_mask
from onmt_reat.models.recurrent import Bidirectional

MAX_TOKENS = 48
POOL = 3
GRU_UNITS = 200
FILTERS = 8
DENSE_UNITS = 50


def in_whole_windows(lengths: Tensor) -> int:
    """A side that holds them all. Then a score does not depend on the padding of its batch."""
    return max(1, -(-int(lengths.max()) // POOL)) * POOL


class Features(NamedTuple):
    """What the ranker knows of each text on its own. The texts lie end to end."""

    embeddings: Tensor  # (tokens, E)
    states: Tensor  # (tokens, 2 * GRU_UNITS)
    lengths: Tensor  # (texts,)

    def split(self, texts: int) -> list["Features"]:
        """Into groups of so many texts."""
        lengths = self.lengths.split(texts)
        sizes = [int(group.sum()) for group in lengths]
        return list(map(Features, self.embeddings.split(sizes), self.states.split(sizes), lengths))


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
        tokens, places = texts.ids[texts.mask].unique(return_inverse=True)
        vectors = self.embeddings(tokens)
        states = self.gru.read_places(vectors, places, texts.lengths)
        return Features(nn.functional.embedding(places, vectors), states, texts.lengths)

    def forward(self, matches: Tensor, heights: Tensor, widths: Tensor) -> Tensor:
        """The score of each of the grids `(pairs, T, T', 2)` of a message against a response.

        They hold the dot products of the embeddings and of the states, and zero for padding. Their
        sides are `in_whole_windows`.
        """
        weight, bias = (value.to(matches.dtype) for value in self.convolution.parameters())
        filtered = nn.functional.conv2d(matches.permute(0, 3, 1, 2), weight, bias, padding=1)
        pooled = nn.functional.max_pool2d(filtered, POOL).permute(0, 2, 3, 1).relu()

        _, rows, columns, _ = pooled.shape
        real_rows = length_mask(heights / POOL, rows)[:, :, None, None]
        real_columns = length_mask(widths / POOL, columns)[:, None, :, None]
        cells = (pooled * (real_rows & real_columns)).flatten(1).to(self.hidden.weight.dtype)
        # Cells beyond this batch's are zero, so their weights can be left out.
        grid = self.hidden.weight.unflatten(1, (MAX_TOKENS // POOL, -1, FILTERS))
        hidden = nn.functional.linear(cells, grid[:, :rows, :columns].flatten(1), self.hidden.bias)
        return self.output(self.dropout(hidden.tanh())).squeeze(-1)
