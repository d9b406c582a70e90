"""Answers that a team has approved. They are matched by meaning, and suggested word for word."""

import json
import logging
import shutil
import threading
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import torch

from onmt_reat.corpus.folder import ENCODER_FOLDER, PreparedFolder
from onmt_reat.corpus.history import last_turn
from onmt_reat.corpus.masking import Masker
from onmt_reat.corpus.text import is_english, normalise_lines
from onmt_reat.errors import ReatError
from onmt_reat.responding.matching import (
    ENCODER,
    MULTILINGUAL_ENCODER,
    Match,
    Matcher,
    Scale,
    unrelated_cosine,
)
from onmt_reat.responding.results import Reply
from onmt_reat.retrieval.edits import caseless
from onmt_reat.retrieval.index import stored_pairs
from onmt_reat.storage.locks import exclusive
from onmt_reat.storage.team import TeamStore

if TYPE_CHECKING:
    from onmt_reat.models.pretrained.encoder import SentenceEncoder

log = logging.getLogger(__name__)

MOST_CHARACTERS = 10_000  # Of a question, or of an answer.
_STAMP = "answers"
_SCALE_FILE = "scale.json"
_SMALLER_ENCODERS = "sentence-transformers/all-MiniLM"  # They suit a long history, being quick.


@dataclass(frozen=True)
class ApprovedAnswer:
    id: int  # It is never given to another answer.
    answer: str
    questions: list[str]


@dataclass(frozen=True)
class _Loaded:
    stamp: int | None
    answers: list[ApprovedAnswer]
    vectors: list[np.ndarray]  # (questions, size) for each answer
    scale: Scale | None

    @cached_property
    def matcher(self) -> Matcher:
        assert self.scale
        return Matcher([found.questions for found in self.answers], self.vectors, self.scale)

    @cached_property
    def exact(self) -> dict[str, Match]:
        """By a question's key."""
        return {
            _key(question): Match(row, place, 1.0)
            for row, found in enumerate(self.answers)
            for place, question in enumerate(found.questions)
        }


class Approved:
    """Their encoder is an untuned one, kept beside them: tuning blurs all but its own topics."""

    def __init__(self, folder: PreparedFolder) -> None:
        self._folder = folder
        self._store = TeamStore(folder.path)
        self._encoder_path = self._store.folder / ENCODER_FOLDER
        self._loading = threading.Lock()  # Two threads must not both build what is large.
        self._encoder: SentenceEncoder | None = None
        self._loaded = _Loaded(None, [], [], None)

    def add(
        self,
        pairs: Iterable[tuple[str, str]],
        encoder: str | None = None,
        replacing: int | None = None,
    ) -> list[ApprovedAnswer]:
        """Add all of the questions and answers, or none. Returns the answers that they now have.

        A second answer to a question replaces the first. Only the first call may name an encoder.
        The answer with the id `replacing` loses its present questions, in the same step.
        """
        wanted = {_key(q): (q, answer) for q, answer in checked(pairs, self._folder.masker)}
        questions = [question for question, _ in wanted.values()]
        self._install_encoder(encoder, questions)
        vectors = self.encode(questions).astype("<f2")
        with self._store.writing(_STAMP) as database:
            database.execute("DELETE FROM questions WHERE answer = ?", (replacing,))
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

    def replies(
        self, messages: Sequence[str], count: int, least_confidence: float = 0.0
    ) -> list[list[Reply]]:
        """Up to `count` answers that fit the last turn of each stored message, best first."""
        loaded, texts = self._current(), list(map(last_turn, messages))
        # Its answer's other questions must not draw a message away from its very own.
        found = {text: [one] for text in texts if (one := loaded.exact.get(_key(text)))}
        if loaded.answers and (others := [t for t in dict.fromkeys(texts) if t and t not in found]):
            with self._loading:
                matcher = loaded.matcher
            found |= zip(others, matcher.match(others, self.encode), strict=True)

        def reply(match: Match) -> Reply:
            own = loaded.answers[match.answer]
            asked = own.questions[match.question]
            return Reply.whole(own.answer, "approved", [asked], match.confidence)

        return [
            [
                reply(match)
                for match in found.get(text, [])[:count]
                if match.confidence is None or match.confidence >= least_confidence
            ]
            for text in texts
        ]

    @property
    def has_encoder(self) -> bool:
        return self._encoder_path.exists()

    @torch.no_grad()
    def encode(self, texts: Sequence[str]) -> np.ndarray:
        from onmt_reat.models.pretrained.encoder import SentenceEncoder  # Slow to import.

        with self._loading:
            self._encoder = self._encoder or SentenceEncoder(str(self._encoder_path)).quantised()
        return self._encoder(texts).numpy()

    @property
    def scale(self) -> Scale:
        return Scale(**json.loads((self._encoder_path / _SCALE_FILE).read_bytes()))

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
                    with torch.no_grad():
                        unrelated = unrelated_cosine(lambda texts: encoder(texts).numpy())
                    scale = Scale(hub.credit(source)["name"], unrelated)
                    shutil.rmtree(scratch, ignore_errors=True)
                    encoder.half().save(scratch)
                    (scratch / _SCALE_FILE).write_text(json.dumps(vars(scale)), "utf-8")
                    scratch.rename(path)
        if name and hub.credit(name)["name"] != (present := self.scale.encoder):
            raise ReatError(f"this model's answers are matched by {present}, which cannot change")

    def _usual_encoder(self, questions: Sequence[str]) -> str:
        """One for the team's language. Where the team chose the model's own, that one."""
        from onmt_reat.models.pretrained import hub

        folder, own = self._folder, None
        if folder.has_index:  # One question is too little to tell a language by.
            questions = [pair.response for pair in stored_pairs(folder.path / folder.index_name)]
            own = str(folder.checked(ENCODER_FOLDER)) if folder.settings["encoder"] else None
        name = default_encoder(questions)
        if own and not (credit := hub.credit(own))["name"].startswith(_SMALLER_ENCODERS):
            if credit["revision"] == "unknown":  # It is not from a hub.
                return own
            name = credit["name"]
        try:
            hub.local_folder(name)
        except ReatError as error:
            if own is None:
                raise
            log.warning(f"The model's own encoder will match answers, less well: {error}")
            return own
        return name

    def _current(self) -> _Loaded:
        with self._loading:
            self._loaded = self._refreshed()
            return self._loaded

    def _refreshed(self) -> _Loaded:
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
        arrays = [np.array(own, np.float32) for own in vectors]
        return _Loaded(stamp, answers, arrays, self.scale if answers else None)

    def list(self) -> list[ApprovedAnswer]:
        """Oldest first."""
        return [ApprovedAnswer(a.id, a.answer, [*a.questions]) for a in self._current().answers]


def default_encoder(texts: Sequence[str]) -> str:
    return ENCODER if is_english(texts) else MULTILINGUAL_ENCODER


def checked(pairs: Iterable[tuple[str, str]], masker: Masker) -> list[tuple[str, str]]:
    """A question is masked as messages are. An answer is the team's own, with its lines."""
    found = []
    for pair in pairs:
        if isinstance(pair, str) or len(pair) != 2 or not all(isinstance(t, str) for t in pair):
            raise ReatError("an approved answer is given as two texts: a question and its answer")
        if max(map(len, pair)) > MOST_CHARACTERS:
            raise ReatError(f"a question or an answer is over {MOST_CHARACTERS:,} characters")
        question, answer = masker.clean(pair[0]), normalise_lines(pair[1])
        if not (question and answer):
            lacking = "answer" if question else "question"
            raise ReatError(f"{(question or answer)[:60]!r} has no {lacking}; nothing was added")
        found.append((question, answer))
    if not found:
        raise ReatError("no question and answer was given")
    return found


def _key(question: str) -> str:
    """Questions that differ only in case or in their last mark are one."""
    return caseless(question).rstrip("?!.。 ") or question
