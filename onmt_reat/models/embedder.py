"""Token embeddings, which also set the precision of all that follows them."""

import torch
from torch import Tensor, nn

from onmt_reat.models.dropout import Dropout


class Embedder(nn.Module):
    """Every later layer computes in the type of its input, whatever its weights are kept in."""

    def __init__(self, vocabulary_size: int, size: int, dropout: float = 0.0) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.empty(vocabulary_size, size))
        self.dropout = Dropout(dropout)
        self.precision: torch.dtype | None = None
        nn.init.uniform_(self.weight, -0.5, 0.5)

    def load(self, vectors: Tensor) -> None:
        with torch.no_grad():
            self.weight.copy_(vectors)

    def forward(self, ids: Tensor) -> Tensor:
        vectors = nn.functional.embedding(ids, self.weight)
        return self.dropout(vectors.to(self.precision or vectors.dtype))
