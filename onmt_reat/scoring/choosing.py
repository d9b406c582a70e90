"""Which of a pool's replies to suggest, and how sure to be of each."""

from dataclasses import asdict, dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import torch

from onmt_reat.corpus.lexicon import Lexicon
from onmt_reat.corpus.text import words
from onmt_reat.corpus.tokenizers import Tokenizer
from onmt_reat.scoring.pooling import FEATURES, Pool, PoolSettings
from onmt_reat.search.hypothesis import Hypothesis

MOST_SHARED_WORDS = 0.6  # Of the shorter of two suggestions.


class Ranked(NamedTuple):
    place: int  # In the pool.
    merit: float
    confidence: float


@dataclass(frozen=True)
class Choosing:
    """Fitted on `valid`, and stored in a checkpoint's header."""

    pool: PoolSettings
    weights: dict[str, float]  # Of each of FEATURES, in a reply's merit.
    slope: float = 0.0  # Confidence is sigmoid(slope * merit + intercept).
    intercept: float = 0.0
    lexicon: Lexicon | None = None

    @classmethod
    def of(cls, stored: dict[str, Any]) -> "Choosing":
        lexicon = stored.get("lexicon")
        if isinstance(lexicon, str):  # Format 2 did not say which words are common.
            lexicon = {"words": lexicon, "common": lexicon}
        if lexicon is not None:
            lexicon = Lexicon(**{name: frozenset(text.split()) for name, text in lexicon.items()})
        return replace(cls(**stored), pool=PoolSettings(**stored["pool"]), lexicon=lexicon)

    def stored(self) -> dict[str, Any]:
        known = self.lexicon and {
            name: " ".join(sorted(found)) for name, found in vars(self.lexicon).items()
        }
        return asdict(replace(self, lexicon=None)) | {"lexicon": known}

    def ranking(self, pool: Pool) -> list[Ranked]:
        """Best first. A flawed reply comes after all the others."""
        merits, flawed = pool.features @ [self.weights[name] for name in FEATURES], pool.flawed
        confidences = torch.from_numpy(self.slope * merits + self.intercept).sigmoid().numpy()
        return [
            Ranked(place, merits[place], 0.0 if flawed[place] else float(confidences[place]))
            for place in np.lexsort((-merits, flawed))
        ]

    def choose(self, pool: Pool, count: int, tokenizer: Tokenizer) -> list[Hypothesis]:
        """At most `count` replies, none of which mostly repeats the words of a better one."""
        chosen: list[Hypothesis] = []
        said: list[set[str]] = []
        for place, _, confidence in self.ranking(pool):
            hypothesis = pool.hypotheses[place]
            own = _word_set(tokenizer.decode(hypothesis.ids))
            if all(len(own & one) < MOST_SHARED_WORDS * min(len(own), len(one)) for one in said):
                chosen.append(hypothesis._replace(confidence=confidence))
                said.append(own)
                if len(chosen) == count:
                    break
        return chosen


def _word_set(text: str) -> set[str]:
    """Without case and punctuation, unless punctuation is all there is."""
    found = set(words(text.casefold()))
    return {word for word in found if any(map(str.isalnum, word))} or found
