"""Which of a pool's responses to suggest, and how sure to be of each."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import torch

from onmt_reat.corpus.folder import PreparedFolder
from onmt_reat.corpus.lexicon import Lexicon
from onmt_reat.corpus.text import word_set
from onmt_reat.models.architecture import Architecture
from onmt_reat.models.interface import Scorer
from onmt_reat.models.registry import GENERATORS, SCORERS
from onmt_reat.models.texts import Response
from onmt_reat.scoring.flaws import Flaws, FluentFlaws
from onmt_reat.scoring.pool import Pool, PoolSettings
from onmt_reat.scoring.scorers import EncoderScorer, Likelihood, RankerScorer

MOST_SHARED_WORDS = 0.6  # Of the shorter of two suggestions.


class Ranked(NamedTuple):
    place: int  # In the pool.
    score: float
    confidence: float


@dataclass(frozen=True)
class Choosing:
    """Fitted on `valid`, and stored in a checkpoint's header."""

    pool: PoolSettings
    weights: dict[str, float]  # Of each scorer, in a response's score.
    slope: float = 0.0  # Confidence is sigmoid(slope * score + intercept).
    intercept: float = 0.0
    lexicon: Lexicon | None = None

    @classmethod
    def of(cls, stored: dict[str, Any]) -> "Choosing":
        lexicon = stored["lexicon"] and Lexicon(
            **{name: frozenset(text.split()) for name, text in stored["lexicon"].items()}
        )
        return replace(cls(**stored), pool=PoolSettings(**stored["pool"]), lexicon=lexicon)

    def stored(self) -> dict[str, Any]:
        known = self.lexicon and {
            name: " ".join(sorted(found)) for name, found in vars(self.lexicon).items()
        }
        return asdict(replace(self, lexicon=None)) | {"lexicon": known}

    @property
    def weighted(self) -> list[str]:
        """The scorers that count."""
        return [name for name, weight in self.weights.items() if weight]

    def ranking(self, pool: Pool) -> list[Ranked]:
        """Best first. A flawed response comes after all the others."""
        flawed = pool.scores["flaws"]
        scores = np.zeros(len(flawed))
        for name in self.weighted:
            scores += self.weights[name] * pool.scores[name].astype(float)
        confidences = torch.from_numpy(self.slope * scores + self.intercept).sigmoid().numpy()
        return [
            Ranked(place, scores[place], 0.0 if flawed[place] else float(confidences[place]))
            for place in np.lexsort((-scores, flawed)).tolist()
        ]

    def choose(self, pool: Pool, count: int) -> list[Response]:
        """At most `count` responses, none of which mostly repeats the words of a better one."""
        chosen: list[Response] = []
        said: list[set[str]] = []
        for place, _, confidence in self.ranking(pool):
            response = pool.responses[place]
            own = word_set(response.text)
            if all(len(own & one) < MOST_SHARED_WORDS * min(len(own), len(one)) for one in said):
                chosen.append(replace(response, confidence=confidence))
                said.append(own)
                if len(chosen) == count:
                    break
        return chosen


def build_scorers(
    names: Iterable[str],
    architecture: Architecture,
    folder: PreparedFolder,
    discriminator: Scorer | None,
    lexicon: Lexicon | None,
) -> dict[str, Scorer]:
    """The scorers that a reward or a choice may name: four of ours, and any registered one."""

    def build(name: str) -> Scorer:
        if name == "discriminator" and discriminator is not None:
            return discriminator
        if name == "flaws" and GENERATORS[architecture.reat_generator].is_fluent:
            return FluentFlaws(architecture, folder)
        if name == "flaws":
            return Flaws(architecture, folder, lexicon)
        ranker = EncoderScorer if folder.settings["encoder"] else RankerScorer
        kind = {"ranker": ranker, "likelihood": Likelihood}.get(name) or SCORERS[name]
        return kind(architecture, folder).eval()

    return {name: build(name) for name in names}
