"""Token embeddings, which also set the precision of all that follows them."""

from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor, nn

from onmt_reat.models.dropout import Dropout

if TYPE_CHECKING:  # Stock OpenNMT-py loads this file too.
    from onmt_reat.corpus.folder import PreparedFolder

WORD2VEC_SCALE = 0.4  # The root mean square of a component, when training starts.


class Embedder(nn.Module):
    """Every later layer computes in the type of its input, whatever its weights are kept in."""

    def __init__(self, vocabulary_size: int, size: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.empty(vocabulary_size, size))
        self.dropout = Dropout(0)
        self.precision: torch.dtype | None = None
        nn.init.uniform_(self.weight, -0.5, 0.5)

    @classmethod
    def of(cls, embeddings: Any) -> "Embedder":
        """Ours, or one that shares the table of OpenNMT's `Embeddings`."""
        if isinstance(embeddings, cls):
            return embeddings
        own = cls(0, 0)
        own.weight = embeddings.word_lut.weight
        return own

    def load_word2vec(self, folder: "PreparedFolder") -> None:
        from onmt_reat.corpus.embeddings import resized

        size = self.weight.shape[1]
        self.load(resized(folder.embeddings(), size) * WORD2VEC_SCALE * size**0.5)

    def load(self, vectors: Tensor) -> None:
        with torch.no_grad():
            self.weight.copy_(vectors)

    def forward(self, ids: Tensor) -> Tensor:
        vectors = nn.functional.embedding(ids, self.weight)
        return self.dropout(vectors.to(self.precision or vectors.dtype))
