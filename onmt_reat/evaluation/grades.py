"""Predicts the shares of replies that readers would grade sensible, and specific."""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit

from onmt_reat.corpus.folder import PreparedFolder
from onmt_reat.evaluation.resemblance import Resemblance
from onmt_reat.models.architecture import Architecture
from onmt_reat.models.texts import Prompt, Response
from onmt_reat.scoring.choosing import build_scorers

# The log-odds that a sensible reply is specific too. It was fitted as `Sense` was.
WEIGHTS = {"log_tokens": 2.25, "resemblance": 1.9}
BIAS = -6.14


class Grader:
    """For replies to the messages of `valid`. It needs no model, so it cannot drift with one."""

    def __init__(self, architecture: Architecture, folder: PreparedFolder) -> None:
        self._sense = build_scorers(["sense"], architecture, folder, None, folder.lexicon)["sense"]
        self._resemblance = Resemblance.of(folder.pairs("valid"))

    def __call__(
        self, rows: Sequence[int], prompts: Sequence[Prompt], replies: Sequence[Response]
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each reply's two chances. `rows` are the places of its messages in `valid`."""
        features = self.features(rows, prompts, replies)
        sensible = self._sense(prompts, [[one] for one in replies]).numpy()[:, 0]
        odds = BIAS + sum(weight * features[name] for name, weight in WEIGHTS.items())
        return sensible, sensible * expit(odds)

    def features(
        self, rows: Sequence[int], prompts: Sequence[Prompt], replies: Sequence[Response]
    ) -> dict[str, np.ndarray]:
        found = self._sense.features(prompts, [[one] for one in replies])
        pairs = zip(rows, replies, strict=True)
        resemblance = np.concatenate([self._resemblance(row, [one.text]) for row, one in pairs])
        return {name: values[:, 0] for name, values in found.items()} | {"resemblance": resemblance}
