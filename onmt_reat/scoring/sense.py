"""The chance that a reader finds a reply sensible, if the corpus alone taught its writer."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from onmt_reat.corpus.folder import PreparedFolder
from onmt_reat.corpus.sequences import BOS, EOS, Sequences
from onmt_reat.models.architecture import Architecture
from onmt_reat.models.interface import Scorer
from onmt_reat.models.texts import Prompt, Responses
from onmt_reat.models.tokens import typed_ids

# Logistic regression on model-labelled replies: see docs/training.md.
WEIGHTS = {"flawed": -1.38, "log_tokens": -1.0, "log_new_trigrams": -1.65}
BIAS = 3.0


class Trigrams:
    """Those of some texts' tokens, with each text's start and end."""

    def __init__(self, texts: Sequences, vocabulary_size: int) -> None:
        self._size = vocabulary_size
        self._known = np.unique(self._keys(texts))

    def count_new(self, texts: Sequences) -> np.ndarray:
        keys = self._keys(texts)
        nearest = self._known.take(np.searchsorted(self._known, keys), mode="clip")
        owners = np.repeat(np.arange(len(texts)), texts.lengths)
        return np.bincount(owners, nearest != keys, minlength=len(texts))

    def _keys(self, texts: Sequences) -> np.ndarray:
        """One for each token, with its two neighbours."""
        ids, real = texts.ids.astype(np.int64), texts.lengths > 0
        before, after = np.roll(ids, 1), np.roll(ids, -1)
        before[texts.starts[real]] = BOS
        after[(texts.starts + texts.lengths - 1)[real]] = EOS
        return (before * self._size + ids) * self._size + after


class Sense(Scorer):
    """Such a generator goes wrong where it goes on for long, or joins words as no one has."""

    def __init__(self, architecture: Architecture, folder: PreparedFolder, flaws: Scorer) -> None:
        super().__init__(architecture, folder)
        self._tokenizer, self._flaws = folder.tokenizer, flaws
        self._trigrams = Trigrams(folder.tokenised("train").responses, len(self._tokenizer))

    def forward(self, prompts: Sequence[Prompt], responses: Responses) -> Tensor:
        features = self.features(prompts, responses)
        odds = BIAS + sum(weight * features[name] for name, weight in WEIGHTS.items())
        return torch.as_tensor(odds).sigmoid()

    def features(self, prompts: Sequence[Prompt], responses: Responses) -> dict[str, np.ndarray]:
        """Each is `(B, P)`."""
        said = Sequences.of([typed_ids(one, self._tokenizer) for own in responses for one in own])
        return {
            "flawed": self._flaws(prompts, responses).numpy(),
            "log_tokens": np.log1p(said.lengths).reshape(len(prompts), -1),
            "log_new_trigrams": np.log1p(self._trigrams.count_new(said)).reshape(len(prompts), -1),
        }
