"""The judge of relevance: a dual encoder of bags of words.

It shares nothing with the ranker, which matches subwords pair by pair: no tokenizer, no
embeddings, no design and no loss.
"""

import torch
from torch import Tensor, nn

FEATURES = 1 << 17
SIZE = 64


class DualEncoder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.features = nn.EmbeddingBag(FEATURES, SIZE, mode="sum", sparse=True)
        nn.init.normal_(self.features.weight, std=0.1)
        self.sides = nn.ModuleList(
            nn.Sequential(nn.Linear(SIZE, 4 * SIZE), nn.ReLU(), nn.Linear(4 * SIZE, SIZE))
            for _ in ("message", "reply")
        )

    def forward(self, features: Tensor, lengths: Tensor, is_reply: bool) -> Tensor:
        """Unit vectors `(texts, 2 * SIZE)` from the texts' feature ids, end to end."""
        bags = self.features(features, lengths.cumsum(0) - lengths)
        bags = bags / lengths.clamp_min(1).sqrt()[:, None]
        # The first half matches shared topics, and the second a question with its kind of answer.
        return nn.functional.normalize(torch.cat([bags, self.sides[is_reply](bags)], dim=1))
