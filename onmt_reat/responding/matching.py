"""Which approved answer fits a message, by the meaning and the spelling of its questions."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import torch

from onmt_reat.corpus.text import questions_in

ENCODER = "sentence-transformers/all-mpnet-base-v2"
MULTILINGUAL_ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"

_SPELLING_WEIGHT = 0.15  # An encoder blurs rare words, such as the names of products.
_WORDING_RIDGE = 0.6  # The larger, the more questions it takes to show that a direction is noise.
_CROWDING_WEIGHT, _NEIGHBOURS = 0.4, 10
_SHORTLIST = 256  # The answers nearest in meaning. Only these are weighed, however many there are.
_RUNNER_UP_GAP = 0.05  # A further answer is shown only if it is about as near as the best.
# The log-odds that an answer is right: weights of its similarity, of its lead, and a bias.
_CONFIDENCE = {ENCODER: (4.42, 11.48, -2.53)}
_MOST_LEAD = 0.3
_SCORE_OF_NO_ANSWER = 0.3  # A short list has no near runner-up, but "none of these" is one.
_MOST_CHARACTERS_READ = 500  # About what an encoder reads of a text.
_FEWEST_CHARACTERS_ASKED = 15  # "Can you help?" says nothing alone.

Encode = Callable[[Sequence[str]], np.ndarray]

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


def unrelated_cosine(encode: Encode) -> float:
    """Encoders differ: one gives unrelated texts a cosine of 0, and another gives them 0.7."""
    vectors = encode(_UNRELATED)
    return min(float((vectors @ vectors.T)[np.triu_indices(len(vectors), 1)].mean()), 0.999)


def least_similarity(questions: np.ndarray) -> np.ndarray:
    """For each answer, by the number of its questions.

    The mean of several is nearer to any message than one is. A short list of answers fits few
    messages, so that a weak match is more often wrong.
    """
    caution = 0.023 * math.log(150 / min(max(len(questions), 20), 150))
    return 0.338 - 0.038 / questions + caution


@dataclass(frozen=True)
class Scale:
    encoder: str
    unrelated: float

    def similarity(self, cosines: np.ndarray) -> np.ndarray:
        """0 for unrelated texts, and 1 for the same."""
        return (cosines - self.unrelated) / (1 - self.unrelated)

    def confidence(self, similarity: float, lead: float) -> float | None:
        """The chance that an answer is the right one. None for an encoder that was not measured."""
        if self.encoder not in _CONFIDENCE:
            return None
        odds = np.dot(_CONFIDENCE[self.encoder], (similarity, min(lead, _MOST_LEAD), 1))
        return float(1 / (1 + np.exp(-odds)))


class Match(NamedTuple):
    answer: int  # Its place in the list.
    question: int  # Of that answer's, the one that is most like the message.
    confidence: float | None


class _Shortlist(NamedTuple):
    """For one text. All but its vector have an item for each of some answers."""

    vector: np.ndarray
    answers: np.ndarray
    similarities: np.ndarray
    scores: np.ndarray
    handicaps: np.ndarray


class Matcher:
    """`questions` and `vectors` have an item for each answer."""

    def __init__(
        self, questions: Sequence[Sequence[str]], vectors: Sequence[np.ndarray], scale: Scale
    ) -> None:
        from sklearn.feature_extraction.text import TfidfVectorizer

        self._vectors, self._scale = vectors, scale
        # The mean of an answer's questions tells it better than the nearest one does.
        self._means = _unit([own.mean(0) for own in vectors])
        self._whitening = _whitening(vectors)
        self._whitened = _unit(self._means @ self._whitening)
        self._counts = np.array(list(map(len, questions)))
        self._least = least_similarity(self._counts)
        self._spelling = TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 5), sublinear_tf=True)
        self._spelt = self._spelling.fit_transform(map(" ".join, questions))
        self._nearest = _finder_of_nearest(self._whitened)
        self._handicaps = lru_cache(1)(self._handicaps_among)  # A short list is always the same.

    def match(self, texts: Sequence[str], encode: Encode) -> list[list[Match]]:
        """The answers that fit each text, best first."""
        split = list(map(parts, texts))
        flat = [part for own in split for part in own]
        vectors = encode(flat)
        weighed = map(self._weighed, vectors, self._spelling.transform(flat))
        return [
            self._best(max(islice(weighed, len(own)), key=lambda one: one.scores.max()))
            for own in split
        ]

    def _weighed(self, vector: np.ndarray, spelt: Any) -> _Shortlist:
        similarity, (whitened,) = self._scale.similarity, _unit([vector @ self._whitening])
        answers = self._nearest(whitened)
        meaning = similarity(self._whitened[answers] @ whitened)
        spelling = self._spelt[answers] @ spelt.toarray()[0]
        handicaps = self._handicaps(tuple(answers))
        scores = meaning + _SPELLING_WEIGHT * spelling - handicaps
        similarities = similarity(self._means[answers] @ vector)
        return _Shortlist(vector, answers, similarities, scores, handicaps)

    def _handicaps_among(self, answers: tuple[int, ...]) -> np.ndarray:
        """A lone question among many like it is near to their messages too."""
        crowding = self._scale.similarity(_crowding(self._means[list(answers)]))
        return _CROWDING_WEIGHT * crowding / self._counts[list(answers)]

    def _best(self, shortlist: _Shortlist) -> list[Match]:
        vector, answers, similarities, scores, handicaps = shortlist
        found = []
        for place in np.argsort(-scores).tolist():
            answer = int(answers[place])
            lead = scores[place] - np.delete(scores, place).max(initial=-np.inf)
            if lead < -_RUNNER_UP_GAP or similarities[place] < self._least[answer]:
                break
            question = int((self._vectors[answer] @ vector).argmax())
            lead = min(lead, scores[place] + handicaps[place] - _SCORE_OF_NO_ANSWER)
            found.append(Match(answer, question, self._scale.confidence(similarities[place], lead)))
        return found


def _finder_of_nearest(vectors: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """Gives the rows of a shortlist, in order. A rough product will do to find so many."""
    if len(vectors) <= _SHORTLIST:
        return lambda _: np.arange(len(vectors))
    from onmt_reat.models.pretrained.int8 import quickest_product  # Slow to import.

    product = quickest_product(torch.from_numpy(vectors).float())

    def nearest(vector: np.ndarray) -> np.ndarray:
        cosines = product(torch.from_numpy(vector).float()[None])[0].numpy()
        return np.sort(np.argpartition(cosines, -_SHORTLIST)[-_SHORTLIST:])

    return nearest


def _unit(vectors: np.ndarray | list[np.ndarray]) -> np.ndarray:
    return np.array(vectors) / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-9)


def _whitening(vectors: Sequence[np.ndarray]) -> np.ndarray:
    """Shrinks the directions in which the questions of one answer differ: those are wording."""
    deviations = np.vstack([own - own.mean(0) for own in vectors])
    spreads, directions = np.linalg.eigh(deviations.T @ deviations)
    return directions / np.sqrt(1 + spreads / _WORDING_RIDGE)


def _crowding(means: np.ndarray) -> np.ndarray:
    """The mean cosine of each to its nearest others."""
    nearest = np.sort(means @ means.T)[:, -1 - _NEIGHBOURS : -1]
    return nearest.sum(1) / max(nearest.shape[1], 1)


def parts(text: str) -> list[str]:
    """A mail's question is lost among its greetings and its story, so it is also read alone."""
    ending = text[-_MOST_CHARACTERS_READ:]
    asked = (found.strip() for found in questions_in(ending)[-2:])
    long_enough = (found for found in asked if len(found.encode()) >= _FEWEST_CHARACTERS_ASKED)
    return list(dict.fromkeys([text, ending, *long_enough]))
