"""Which approved answer fits a message, by the meaning and the spelling of its questions."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import regex

ENCODER = "sentence-transformers/all-mpnet-base-v2"
MULTILINGUAL_ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"

_SPELLING_WEIGHT = 0.15  # An encoder blurs rare words, such as the names of products.
_RUNNER_UP_GAP = 0.05  # A further answer is shown only if it is about as near as the best.
# The log-odds that an answer is right: weights of its similarity, of its lead, and a bias.
_CONFIDENCE = {ENCODER: (5.96, 11.63, -3.34)}
_MOST_LEAD = 0.3
_ASKING = regex.compile(r"[^.!?。！？]+[?？]")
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
    caution = 0.02 * math.log(150 / min(max(len(questions), 20), 150))
    return 0.335 - 0.05 / questions + caution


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


class Matcher:
    """`questions` and `vectors` have an item for each answer."""

    def __init__(
        self, questions: Sequence[Sequence[str]], vectors: Sequence[np.ndarray], scale: Scale
    ) -> None:
        from sklearn.feature_extraction.text import TfidfVectorizer

        self._vectors, self._scale = vectors, scale
        # The mean of an answer's questions tells it better than the nearest one does.
        self._means = np.array([(mean := own.mean(0)) / np.linalg.norm(mean) for own in vectors])
        self._least = least_similarity(np.array(list(map(len, questions))))
        self._spelling = TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 5), sublinear_tf=True)
        self._spelt = self._spelling.fit_transform(map(" ".join, questions))

    def match(self, texts: Sequence[str], encode: Encode) -> list[list[Match]]:
        """The answers that fit each text, best first."""
        split = list(map(parts, texts))
        flat = [part for own in split for part in own]
        vectors = encode(flat)
        similarities = self._scale.similarity(vectors @ self._means.T)
        spelling = (self._spelling.transform(flat) @ self._spelt.T).toarray()
        scores = similarities + _SPELLING_WEIGHT * spelling
        found = []
        for rows in np.split(np.arange(len(flat)), np.cumsum(list(map(len, split)))[:-1]):
            row = rows[scores[rows].max(1).argmax()]
            found.append(self._best(vectors[row], similarities[row], scores[row]))
        return found

    def _best(
        self, vector: np.ndarray, similarities: np.ndarray, scores: np.ndarray
    ) -> list[Match]:
        found = []
        for place in np.argsort(-scores).tolist():
            lead = scores[place] - np.delete(scores, place).max(initial=0)
            if lead < -_RUNNER_UP_GAP or similarities[place] < self._least[place]:
                break
            question = int((self._vectors[place] @ vector).argmax())
            found.append(Match(place, question, self._scale.confidence(similarities[place], lead)))
        return found


def parts(text: str) -> list[str]:
    """A mail's question is lost among its greetings and its story, so it is also read alone."""
    ending = text[-_MOST_CHARACTERS_READ:]
    asked = (found.strip() for found in _ASKING.findall(ending)[-2:])
    long_enough = (found for found in asked if len(found.encode()) >= _FEWEST_CHARACTERS_ASKED)
    return list(dict.fromkeys([text, ending, *long_enough]))
