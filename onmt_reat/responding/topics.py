"""Whether a message is about anything that the team has answered, told by how new its words are.

In a short history most words are new, so there its meaning must be near as well.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import regex

from onmt_reat.corpus.conversations import Pair
from onmt_reat.corpus.folder import PreparedFolder
from onmt_reat.corpus.history import SEPARATOR, last_turn
from onmt_reat.corpus.text import words_without_marks
from onmt_reat.errors import ReatError
from onmt_reat.responding.matching import Encode, parts, unrelated_cosine
from onmt_reat.retrieval.edits import Edits, caseless
from onmt_reat.retrieval.index import stored_pairs
from onmt_reat.retrieval.live import Live

if TYPE_CHECKING:
    from onmt_reat.models.pretrained.encoder import SentenceEncoder

_MOST_PAIRS = 30_000  # More would only slow the start.
_SAMPLE = 1_000
_OWN_SHARE = 0.96  # Of the team's own messages, at least this many pass.
_LEAST_LIMIT = 0.08
# The mean novelty of a sample's messages to the rest of it: 0.04 in bookings, 0.1 in small talk.
_OPEN_DOMAIN = 0.075
_HEAPS_EXPONENT = 0.42  # Novelty falls as this power of the number of pairs.
# Under so many pairs and over such a limit, words tell too little.
_SHORT_HISTORY, _LOOSE_LIMIT = 500, 0.15
_NEIGHBOURS, _LEAST_SIMILARITY = 3, 0.25
_WORDS_OF_A_FOLLOW_UP = 4
_SMOOTHING = 2  # Words. One new word is weaker evidence than its share of a short message says.
_COURTESIES = "yes yeah no nope ok okay sure please thanks thank you hi hello hey bye".split()  # noqa: SIM905
# Every customer brings new names and figures. A blank or a mask stands for one.
_DETAIL = regex.compile(
    r"(?<=[\p{Ll},] (?:\p{Lu}\w{0,30} ){0,3})\p{Lu}\w+|[A-Z]{0,9}\d[A-Za-z\d]*|\[[a-z]+\]"
)


class _Meanings:
    def __init__(self, pairs: Iterable[Pair], encode: Encode) -> None:
        self._encode, self._vectors = encode, encode(sorted(_texts(pairs)))
        unrelated = unrelated_cosine(encode)
        self._least_cosine = unrelated + _LEAST_SIMILARITY * (1 - unrelated)

    def are_near(self, message: str) -> bool:
        """To several texts, as a single one may be near by chance."""
        cosines = np.sort(self._encode(parts(message)) @ self._vectors.T)
        return bool(cosines[:, -_NEIGHBOURS:].mean(1).max() >= self._least_cosine)


class Topics:
    """It can do without an encoder, so it serves every kind of model."""

    def __init__(
        self, pairs: Sequence[Pair], added: Iterable[Pair] = (), encode: Encode | None = None
    ) -> None:
        sample = _spread(pairs, _SAMPLE)
        self._counts = _counted([*_spread(pairs, _MOST_PAIRS), *sample])
        self._answered = {caseless(last_turn(pair.message)) for pair in pairs}
        # Any vocabulary covers more as it grows, so breadth is judged at one size.
        alone = [Pair(last_turn(message), response) for message, response in sample]
        novelty = float(_own_novelties(alone, _counted(alone)).mean())
        self.breadth = novelty * (len(sample) / _SAMPLE) ** _HEAPS_EXPONENT
        own = _own_novelties(sample, self._counts)
        self.limit = max(float(np.quantile(own, _OWN_SHARE)), _LEAST_LIMIT)
        # One pair that the team chose to add makes a topic.
        self._counts.update(dict.fromkeys(_counted(added), _MOST_PAIRS))
        is_vague = len(pairs) <= _SHORT_HISTORY and self.limit > _LOOSE_LIMIT
        self._meanings = _Meanings(pairs, encode) if encode and is_vague else None

    @classmethod
    def of(cls, folder: PreparedFolder) -> "Topics":
        encode = None
        if folder.settings["encoder"]:
            from onmt_reat.retrieval.semantic import load_encoder  # Slow to import.

            encode = partial(_vectors, load_encoder(folder))

        pairs = list(stored_pairs(folder.path / folder.index_name))
        return cls(pairs, Edits.of(folder).added, encode)

    def covers(self, turns: Sequence[str]) -> bool:
        """`turns` are masked, oldest first. Where talk may be of anything, no word is too new."""
        *earlier, message = turns
        words = _words(message)
        if caseless(message) in self._answered or (earlier and len(words) <= _WORDS_OF_A_FOLLOW_UP):
            return True
        is_courtesy = set(words) <= set(_COURTESIES)
        if self._meanings and not (is_courtesy or self._meanings.are_near(message)):
            return False
        if self.breadth > _OPEN_DOMAIN:
            return True
        return min(_novelty(part, earlier, self._counts) for part in parts(message)) <= self.limit


class LiveTopics:
    """Those of a folder's index as it is now, so that an added topic is covered at once."""

    def __init__(self, folder: PreparedFolder) -> None:
        self._live = Live(folder, Topics.of)

    def covers(self, conversations: Sequence[Sequence[str]]) -> list[bool]:
        with suppress(ReatError, FileNotFoundError):  # It has gone, or is another model's.
            self._live.current()
        topics = self._live.last
        return [topics is None or topics.covers(turns) for turns in conversations]


def _vectors(encoder: "SentenceEncoder", texts: Sequence[str]) -> np.ndarray:
    return encoder(texts).numpy()


def _texts(pairs: Iterable[Pair]) -> set[str]:
    return {text for message, response in pairs for text in (last_turn(message), response)}


def _spread(pairs: Sequence[Pair], most: int) -> list[Pair]:
    return [
        pairs[place] for place in np.linspace(0, len(pairs) - 1, min(most, len(pairs)), dtype=int)
    ]


def _words(text: str) -> list[str]:
    return words_without_marks(caseless(text))


def _counted(pairs: Iterable[Pair]) -> Counter[str]:
    """In how many distinct texts each word is."""
    return Counter(word for text in _texts(pairs) for word in set(_words(text)))


def _own_novelties(pairs: Sequence[Pair], counts: Counter[str]) -> np.ndarray:
    """Of counted messages, each as if it and its reply had not been."""
    novelties = []
    for pair in pairs:
        *earlier, message = pair.message.split(SEPARATOR)
        own = _counted([pair])
        others = Counter({word: counts[word] - count for word, count in own.items()})
        novelties.append(_novelty(message, earlier, others))
    return np.array(novelties)


def _novelty(message: str, earlier: Sequence[str], counts: Counter[str]) -> float:
    """About the share of its words that are new. One that was seen once is half new."""
    said = {*_COURTESIES, *_words(" ".join(earlier))}
    found = _words(_DETAIL.sub(" ", message))
    new = sum(1 / (1 + counts[word]) for word in found if word not in said)
    return new / (len(found) + _SMOOTHING)
