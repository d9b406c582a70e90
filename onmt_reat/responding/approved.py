"""Answers that a team has approved. They are matched by meaning, and suggested word for word."""

import json
import shutil
import threading
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import torch

from onmt_reat.corpus.folder import ENCODER_FOLDER, PreparedFolder
from onmt_reat.corpus.history import last_turn
from onmt_reat.corpus.text import normalise
from onmt_reat.errors import ReatError
from onmt_reat.responding.matching import Scale, default_encoder
from onmt_reat.retrieval.edits import caseless
from onmt_reat.retrieval.index import stored_pairs
from onmt_reat.storage.locks import exclusive
from onmt_reat.storage.team import TeamStore

if TYPE_CHECKING:
    from onmt_reat.models.pretrained.encoder import SentenceEncoder

MOST_CHARACTERS = 10_000  # Of a question, or of an answer.
_STAMP = "answers"
_SCALE_FILE = "scale.json"


@dataclass(frozen=True)
class ApprovedAnswer:
    id: int  # It is never given to another answer.
    answer: str
    questions: list[str]


class Match(NamedTuple):
    answer: str
    question: str  # The one that is most like the message.
    similarity: float
    confidence: float | None


class _Loaded(NamedTuple):
    stamp: int | None
    answers: list[ApprovedAnswer]
    questions: list[np.ndarray]  # (questions, size) for each answer
    centroids: np.ndarray  # (answers, size)
    answer_of: dict[str, int]  # By a question's key.


class Approved:
    """Their encoder is an untuned one, kept beside them: tuning blurs all but its own topics."""

    def __init__(self, folder: PreparedFolder) -> None:
        self._folder = folder
        self._store = TeamStore(folder.path)
        self._encoder_path = self._store.folder / ENCODER_FOLDER
        self._lock = threading.Lock()  # A tokenizer serves one thread at a time.
        self._encoder: SentenceEncoder | None = None
        self._loaded = _Loaded(None, [], [], np.empty(0), {})

    def add(
        self, pairs: Iterable[tuple[str, str]], encoder: str | None = None
    ) -> list[ApprovedAnswer]:
        """Add all of the questions and answers, or none. Returns the answers that they now have.

        A second answer to a question replaces the first. Only the first call may name an encoder.
        """
        wanted = {_key(q): (q, answer) for q, answer in map(self._checked, pairs)}
        if not wanted:
            raise ReatError("no question and answer was given")
        questions = [question for question, _ in wanted.values()]
        self._install_encoder(encoder, questions)
        vectors = self.encode(questions).astype("<f2")
        with self._store.writing(_STAMP) as database:
            for (key, (question, answer)), vector in zip(wanted.items(), vectors, strict=True):
                found = database.execute("SELECT id FROM answers WHERE text = ?", (answer,))
                (number,) = (
                    found.fetchone()
                    or database.execute(
                        "INSERT INTO answers (text) VALUES (?) RETURNING id", (answer,)
                    ).fetchone()
                )
                row = (key, question, number, vector.tobytes())
                database.execute("REPLACE INTO questions VALUES (?, ?, ?, ?)", row)
            database.execute("DELETE FROM answers WHERE id NOT IN (SELECT answer FROM questions)")
        texts = {answer for _, answer in wanted.values()}
        return [found for found in self.list() if found.answer in texts]

    def remove(self, ids: Iterable[int]) -> None:
        """Remove all of these answers with their questions, or none."""
        unwanted = list(ids)
        known = {found.id for found in self.list()}
        for number in unwanted:
            if number not in known:
                raise ReatError(f"there is no approved answer {number}; nothing was removed")
        if unwanted:
            with self._store.writing(_STAMP) as database:
                database.executemany("DELETE FROM answers WHERE id = ?", zip(unwanted))

    def match(self, messages: Sequence[str], count: int) -> list[list[Match]]:
        """Up to `count` answers that fit the last turn of each stored message, best first."""
        _, answers, questions, centroids, answer_of = self._current()
        if not (answers and messages):
            return [[] for _ in messages]
        texts = list(map(last_turn, messages))
        vectors, scale = self.encode(texts), self.scale
        found = []
        for text, vector, similarities in zip(texts, vectors, vectors @ centroids.T, strict=True):
            if (asked := answer_of.get(_key(text))) is not None:
                similarities[asked] = 2  # Its other questions must not draw it away.
            best = np.argsort(-similarities)[:count]
            found.append(
                [
                    Match(
                        answers[row].answer,
                        answers[row].questions[(questions[row] @ vector).argmax()],
                        scale.similarity(similarities[row]),
                        scale.confidence(similarities[row], np.delete(similarities, row)),
                    )
                    for row in best
                    if text and scale.fits(similarities[row], similarities[best[0]])
                ]
            )
        return found

    @torch.no_grad()
    def encode(self, texts: Sequence[str]) -> np.ndarray:
        from onmt_reat.models.pretrained.encoder import SentenceEncoder  # Slow to import.

        with self._lock:
            self._encoder = self._encoder or SentenceEncoder(str(self._encoder_path))
            return self._encoder(texts).numpy()

    @property
    def scale(self) -> Scale:
        return Scale(**json.loads((self._encoder_path / _SCALE_FILE).read_bytes()))

    def _checked(self, pair: tuple[str, str]) -> tuple[str, str]:
        """A question is masked as messages are. An answer is the team's own, with its lines."""
        if isinstance(pair, str) or len(pair) != 2 or not all(isinstance(t, str) for t in pair):
            raise ReatError("an approved answer is given as two texts: a question and its answer")
        if max(map(len, pair)) > MOST_CHARACTERS:
            raise ReatError(f"a question or an answer is over {MOST_CHARACTERS:,} characters")
        question = self._folder.masker.clean(pair[0])
        answer = "\n".join(map(normalise, pair[1].splitlines())).strip()
        if not (question and answer):
            lacking = "answer" if question else "question"
            raise ReatError(f"{(question or answer)[:60]!r} has no {lacking}; nothing was added")
        return question, answer

    def _install_encoder(self, name: str | None, questions: Sequence[str]) -> None:
        """Copy it into the model, which then needs no hub, wherever it is moved."""
        from onmt_reat.models.pretrained import hub
        from onmt_reat.models.pretrained.encoder import SentenceEncoder

        path = self._encoder_path
        if not path.exists():
            with self._store.writing():  # A read-only folder is refused before any download.
                pass
            with exclusive(path, wait=True):
                if not path.exists():
                    source = name or self._usual_encoder(questions)
                    encoder, scratch = SentenceEncoder(source), path.with_name(".encoder.partial")
                    shutil.rmtree(scratch, ignore_errors=True)
                    encoder.save(scratch)
                    scale = Scale.of(encoder, hub.credit(source)["name"])
                    (scratch / _SCALE_FILE).write_text(json.dumps(vars(scale)), "utf-8")
                    scratch.rename(path)
                    self._encoder = encoder
        if name and hub.credit(name)["name"] != (present := hub.credit(str(path))["name"]):
            raise ReatError(f"this model's answers are matched by {present}, which cannot change")

    def _usual_encoder(self, questions: Sequence[str]) -> str:
        """The one that the model's own was tuned from, or else one for the team's language."""
        from onmt_reat.models.pretrained import hub

        folder = self._folder
        if folder.settings["encoder"]:
            own = str(folder.checked(ENCODER_FOLDER))
            credit = hub.credit(own)
            return own if credit["revision"] == "unknown" else credit["name"]  # Not from a hub.
        if folder.has_index:  # One question is too little to tell a language by.
            questions = [pair.response for pair in stored_pairs(folder.path / folder.index_name)]
        return default_encoder(questions)

    def _current(self) -> _Loaded:
        with self._store.reading() as database:
            stamp, loaded = self._store.stamp(database, _STAMP), self._loaded
            if stamp == loaded.stamp:
                return loaded
            rows = database.execute(
                "SELECT id, answers.text, questions.text, vector FROM answers "
                "JOIN questions ON answer = id ORDER BY id, questions.rowid"
            ).fetchall()
        answers: list[ApprovedAnswer] = []
        vectors: list[list[np.ndarray]] = []
        for number, answer, question, vector in rows:
            if not answers or answers[-1].id != number:
                answers.append(ApprovedAnswer(number, answer, []))
                vectors.append([])
            answers[-1].questions.append(question)
            vectors[-1].append(np.frombuffer(vector, "<f2"))
        questions = [np.array(own, np.float32) for own in vectors]
        # The mean of an answer's questions tells it better than the nearest one does.
        centroids = np.array([(mean := own.mean(0)) / np.linalg.norm(mean) for own in questions])
        answer_of = {_key(q): row for row, found in enumerate(answers) for q in found.questions}
        self._loaded = loaded = _Loaded(stamp, answers, questions, centroids, answer_of)
        return loaded

    def list(self) -> list[ApprovedAnswer]:
        """Oldest first."""
        return [ApprovedAnswer(a.id, a.answer, [*a.questions]) for a in self._current().answers]


def _key(question: str) -> str:
    """Questions that differ only in case or in their last mark are one."""
    return caseless(question).rstrip("?!.。 ") or question
