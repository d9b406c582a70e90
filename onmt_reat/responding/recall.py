"""Finds the replies that agents sent to messages like a new one."""

import threading
from collections.abc import Sequence
from functools import cached_property, partial

import numpy as np
import torch

from onmt_reat.corpus.conversations import Pair
from onmt_reat.corpus.folder import ENCODER_FOLDER, PreparedFolder
from onmt_reat.corpus.history import SEPARATOR, last_turn
from onmt_reat.corpus.text import count_words
from onmt_reat.responding.approved import Approved
from onmt_reat.responding.feedback import Encoding, Feedback
from onmt_reat.responding.matching import Encode, unrelated_cosine
from onmt_reat.responding.results import Reply

LEAST_SIMILARITY = 0.6
_WORDS_OF_A_FOLLOW_UP = 3  # "Yes, please" means only what the turn before it makes it mean.
_SPELLING_SIZE = 2048


class Recall:
    def __init__(self, folder: PreparedFolder, feedback: Feedback, approved: Approved) -> None:
        self._folder, self._feedback, self._approved = folder, feedback, approved
        self._stamp: int | None = None
        self._pairs: list[Pair] = []
        self._vectors = self._weights = np.empty(0)
        self._lock = threading.Lock()

    def replies(self, messages: Sequence[str]) -> list[list[Reply]]:
        """At most one for each stored message: the most similar, and of equals the newest."""
        with self._lock:
            self._refresh()
            return self._nearest(messages) if self._pairs and messages else [[] for _ in messages]

    def _nearest(self, messages: Sequence[str]) -> list[list[Reply]]:
        encoding, unrelated = self._encoding
        sides = zip(
            np.hsplit(encoding.encode(messages), 2), np.hsplit(self._vectors, 2), strict=True
        )
        last, before = ((new @ old.T - unrelated) / (1 - unrelated) for new, old in sides)
        found = []
        for message, scores in zip(messages, last - self._weights * (1 - before), strict=True):
            best = scores.round(2).argmax()
            text, fits = self._pairs[best].response, message and scores[best] >= LEAST_SIMILARITY
            found.append([Reply.whole(text, "past", [text], None)] if fits else [])
        return found

    def _refresh(self) -> None:
        if (stamp := self._feedback.stamp()) != self._stamp:
            self._pairs, self._vectors = self._feedback.sent(self._encoding[0])
            self._weights = np.array([_weight_of_context(message) for message, _ in self._pairs])
            self._stamp = stamp

    @cached_property
    def _encoding(self) -> tuple[Encoding, float]:
        """By an encoder that the model holds, or else by spelling; and its unrelated cosine."""
        folder = self._folder
        name = "spelling"
        encode: Encode = _by_spelling
        if self._approved.has_encoder:
            name, encode = self._approved.scale.encoder, self._approved.encode
        elif folder.settings["encoder"]:
            from onmt_reat.retrieval.semantic import load_encoder  # Slow to import.

            encoder = torch.no_grad()(load_encoder(folder))
            name, encode = folder.manifest["files"][ENCODER_FOLDER], lambda t: encoder(t).numpy()
        return Encoding(name, partial(_last_two_turns, encode)), unrelated_cosine(encode)


def _last_two_turns(encode: Encode, messages: Sequence[str]) -> np.ndarray:
    """`(messages, 2 * size)`: the last turn's vector, and that of the one before, or zeros."""
    last = encode(list(map(last_turn, messages)))
    before = np.zeros_like(last)
    if rows := [row for row, message in enumerate(messages) if SEPARATOR in message]:
        before[rows] = encode([messages[row].split(SEPARATOR)[-2] for row in rows])
    return np.hstack([last, before])


def _weight_of_context(message: str) -> float:
    if SEPARATOR not in message:
        return 0.0
    return min(1.0, _WORDS_OF_A_FOLLOW_UP / count_words(last_turn(message)))


def _by_spelling(texts: Sequence[str]) -> np.ndarray:
    from sklearn.feature_extraction.text import HashingVectorizer

    hashing = HashingVectorizer(analyzer="char_wb", ngram_range=(3, 4), n_features=_SPELLING_SIZE)
    return hashing.transform(texts).toarray().astype(np.float32)
