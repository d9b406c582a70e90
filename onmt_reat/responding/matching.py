"""Which encoder matches messages to approved answers, and what its similarities mean."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import torch

if TYPE_CHECKING:
    from onmt_reat.models.pretrained.encoder import SentenceEncoder

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL_ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
_ENGLISH_SHARE = 0.75  # Of the words.

LEAST_SIMILARITY = 0.36
_RUNNER_UP_GAP = 0.05  # A further answer is shown only if it is about as near as the best.
# The log-odds that an answer is right: weights of its similarity, of its lead, and a bias.
_CONFIDENCE: dict[str, tuple[float, float, float]] = {}

# No two of these have the same answer, so they show what an encoder gives to unrelated questions.
_UNRELATED = (
    "When does the shop close on Sundays?",
    "My parcel arrived with a cracked screen",
    "Can I bring a dog?",
    "How do I export a report as a spreadsheet?",
    "I would like to speak to your manager",
    "Is this jacket waterproof?",
    "What dose is safe for a child?",
    "The boiler makes a knocking noise",
    "Do students get a discount?",
    "Where is the nearest car park?",
    "Are you hiring cooks?",
    "I was charged twice last month",
    "Who won the match yesterday?",
    "Please stop sending me newsletters",
    "How long should rice be boiled?",
    "Do I need a visa for this trip?",
)


def is_english(texts: Sequence[str]) -> bool:
    from simplemma import in_target_language

    sample = texts[:: max(1, len(texts) // 200)]
    return in_target_language(" ".join(sample), "en") >= _ENGLISH_SHARE


def default_encoder(texts: Sequence[str]) -> str:
    return ENCODER if is_english(texts) else MULTILINGUAL_ENCODER


@dataclass(frozen=True)
class Scale:
    """Encoders differ: one gives unrelated texts a cosine of 0, and another gives them 0.7."""

    encoder: str
    unrelated: float

    @classmethod
    @torch.no_grad()
    def of(cls, encoder: "SentenceEncoder", name: str) -> "Scale":
        vectors = encoder(_UNRELATED).numpy()
        cosines = (vectors @ vectors.T)[np.triu_indices(len(vectors), 1)]
        return cls(name, min(float(cosines.mean()), 0.999))

    def similarity(self, cosine: float) -> float:
        """0 for unrelated texts, and 1 for the same."""
        return min(1.0, float(cosine - self.unrelated) / (1 - self.unrelated))

    def fits(self, cosine: float, best: float) -> bool:
        near = cosine >= best - _RUNNER_UP_GAP * (1 - self.unrelated)
        return near and self.similarity(cosine) >= LEAST_SIMILARITY

    def confidence(self, cosine: float, others: np.ndarray) -> float | None:
        """The chance that an answer is the right one. None for an encoder that was not measured."""
        if self.encoder not in _CONFIDENCE:
            return None
        own = self.similarity(cosine)
        lead = own - self.similarity(others.max(initial=self.unrelated))
        return float(1 / (1 + np.exp(-np.dot(_CONFIDENCE[self.encoder], (own, lead, 1)))))
