"""Predicts whether a reader would grade a reply sensible, and specific, from the corpus alone.

A generator that learnt from scratch goes wrong where it goes on for long, or joins words as no
one has. The weights are logistic regressions on model-labelled replies: see docs/training.md.
"""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.special import expit

from onmt_reat.corpus.folder import PreparedFolder
from onmt_reat.corpus.sequences import Sequences
from onmt_reat.corpus.trigrams import Trigrams
from onmt_reat.evaluation.resemblance import Resemblance
from onmt_reat.models.architecture import Architecture
from onmt_reat.models.texts import Prompt, Response
from onmt_reat.models.tokens import typed_ids
from onmt_reat.scoring.choosing import build_scorers

SENSIBLE = {"bias": 3.0, "flawed": -1.38, "log_tokens": -1.0, "log_new_trigrams": -1.65}
SPECIFIC_IF_SENSIBLE = {"bias": -6.14, "log_tokens": 2.25, "resemblance": 1.9}


class Grader:
    """For replies to the messages of `valid`, which are given by their `rows`."""

    def __init__(self, architecture: Architecture, folder: PreparedFolder) -> None:
        self._tokenizer = folder.tokenizer
        self._flaws = build_scorers(["flaws"], architecture, folder, None, folder.lexicon)["flaws"]
        self._trigrams = Trigrams(folder.tokenised("train").responses, len(self._tokenizer))
        self._resemblance = Resemblance.of(folder.pairs("valid"))

    def __call__(
        self, rows: Sequence[int], prompts: Sequence[Prompt], replies: Sequence[Response]
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each reply's chance of being sensible, and of being specific too."""
        features = self.features(rows, prompts, replies)

        def chance(weights: Mapping[str, float]) -> np.ndarray:
            return expit(sum(weight * features[name] for name, weight in weights.items()))

        sensible = chance(SENSIBLE) * [any(map(str.isalnum, one.text)) for one in replies]
        return sensible, sensible * chance(SPECIFIC_IF_SENSIBLE)

    def features(
        self, rows: Sequence[int], prompts: Sequence[Prompt], replies: Sequence[Response]
    ) -> dict[str, np.ndarray]:
        said = Sequences.of([typed_ids(one, self._tokenizer) for one in replies])
        pairs = zip(rows, replies, strict=True)
        return {
            "bias": np.ones(len(replies)),
            "flawed": self._flaws(prompts, [[one] for one in replies]).numpy()[:, 0],
            "log_tokens": np.log1p(said.lengths),
            "log_new_trigrams": np.log1p(self._trigrams.count_new(said)),
            "resemblance": np.concatenate([self._resemblance(row, [r.text]) for row, r in pairs]),
        }
