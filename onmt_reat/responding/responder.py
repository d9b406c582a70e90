"""Messages in, answers out: what every interface calls."""

import threading
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from onmt_reat.corpus.folder import PreparedFolder
from onmt_reat.corpus.history import Message, last_turn, recent_turns
from onmt_reat.corpus.text import count_words
from onmt_reat.errors import ReatError
from onmt_reat.hardware import choose_device, choose_inference_precision
from onmt_reat.models.blanks import Blanks
from onmt_reat.models.checkpoint import Checkpoint, open_model
from onmt_reat.responding.approved import Approved
from onmt_reat.responding.drafter import Drafter
from onmt_reat.responding.feedback import Feedback
from onmt_reat.responding.model import TrainedModel
from onmt_reat.responding.recall import Recall
from onmt_reat.responding.results import EMPTY, NO_MATCH, OFF_TOPIC, UNSURE, Answer, Reply
from onmt_reat.responding.screening import Screen, is_mostly_blanks
from onmt_reat.retrieval.candidates import CandidateFile
from onmt_reat.retrieval.edits import caseless
from onmt_reat.retrieval.live import LiveRetriever
from onmt_reat.retrieval.lucene import refuse_if_forked
from onmt_reat.search.decoding import BATCH_SIZE
from onmt_reat.search.settings import SearchSettings

_MOST_KNOWN_TURNS = 50  # A reply may keep their details, though the model reads fewer.


class Responder:
    """A model, with what its team has added. Any number of threads may call it; they take turns."""

    def __init__(
        self,
        folder: PreparedFolder,
        drafter: Drafter | None,
        blanks: bool,
        terms: Sequence[str],
        quiet: bool,
    ) -> None:
        self.folder = folder
        self.approved, self.feedback = Approved(folder), Feedback(folder)
        self._recall = Recall(folder, self.feedback, self.approved)
        self._drafter = drafter
        self._shows_blanks, self._terms, self._is_quiet = blanks, terms, quiet
        self._lock = threading.Lock()

    @classmethod
    def load(
        cls,
        model: Path | str,
        data: Path | str | None = None,
        candidates: Path | str | None = None,
        precision: str = "auto",
        gpu: int = -1,
        *,
        blanks: bool | None = None,
        terms: Iterable[str] = (),
        quiet: bool = True,
    ) -> "Responder":
        """`model` is an exported folder or a checkpoint. The next four are `onmt_translate`'s.

        `blanks` are on, unless `reat fit --no-blanks` made the model, and never replace `terms`.
        Without `quiet`, even an empty or off-topic message gets a draft, flawed or not.
        """
        refuse_if_forked()
        device = choose_device(gpu)
        dtype, int8 = choose_inference_precision(precision, device)
        checkpoint, folder = open_model(Path(model), Path(data) if data else None)
        architecture = checkpoint.architecture if checkpoint else None
        reads_candidates = architecture and architecture.reat_generator_candidates
        if candidates and not reads_candidates:
            raise ReatError(f"-reat_candidates does not apply: {model} reads no candidates")
        own = folder.manifest.get("suggesting", {})
        terms = [*([terms] if isinstance(terms, str) else terms), *own.get("terms", ())]
        drafter = None
        if checkpoint:
            terms += checkpoint.architecture.reat_terms
            retriever = CandidateFile(Path(candidates), folder) if candidates else None
            trained = TrainedModel(checkpoint, folder, device, dtype, int8, terms)
            live = LiveRetriever(folder) if reads_candidates and not retriever else None
            drafter = Drafter(checkpoint, folder, trained, retriever or live)
        blanks = own.get("blanks", True) if blanks is None else blanks
        return cls(folder, drafter, blanks, terms, quiet)

    @property
    def drafter(self) -> Drafter:
        if self._drafter is None:
            raise ReatError(
                f"{self.folder.path} has approved answers alone, and no generator: "
                "use it with `reat chat` or `reat serve`"
            )
        return self._drafter

    @property
    def checkpoint(self) -> Checkpoint:
        return self.drafter.checkpoint

    @property
    def model(self) -> TrainedModel:
        return self.drafter.model

    def reply(
        self,
        messages: Sequence[Message],
        settings: SearchSettings | None = None,
        explained: bool = True,
    ) -> list[Answer]:
        """Suggestions for each message, or for each list of turns, oldest first.

        Approved answers come first, then replies that agents sent, and then the model's own.
        `explained` adds the probability and the attention to those.
        """
        if isinstance(messages, str):
            raise TypeError("reply() takes a list of messages")
        refuse_if_forked()
        settings = settings or SearchSettings()
        self.check(settings)
        with self._lock:
            stored = list(map(self.folder.stored_form, messages))  # Masked, as in training.
            approved = self.approved.replies(stored, settings.n_best, settings.min_confidence)
            sent = self._recall.replies(stored)
            known = {m: [r.text for r in own] for m, own in zip(stored, approved, strict=True)}
            answers = [
                Answer(last_turn(m), found, [], count_words(last_turn(m)), False, quiet=reason)
                for m, found, reason in zip(stored, sent, self._objections(stored), strict=True)
            ]
            rows = [
                row
                for row, answer in enumerate(answers)
                if not answer.quiet and len(approved[row] + sent[row]) < settings.n_best
            ]
            if rows:
                drafted = self.drafter.answer(
                    [stored[row] for row in rows],
                    settings,
                    explained=explained,
                    flawless=self._is_quiet,
                    also_known=known,
                )
                for row, answer in zip(rows, drafted, strict=True):
                    answers[row] = replace(answer, replies=sent[row] + answer.replies)
            if self._shows_blanks:
                screens = map(self._screen, messages, map(known.get, stored))
                answers = list(map(Screen.answer, screens, answers))
            return [
                self._joined(first, answer, settings.n_best)
                for first, answer in zip(approved, answers, strict=True)
            ]

    def answer(
        self,
        messages: Sequence[Message],
        settings: SearchSettings | None = None,
        references: Sequence[str] | None = None,
        batch_size: int = BATCH_SIZE,
        first_position: int = 0,
        explained: bool = False,
        blanks: bool = False,
    ) -> list[Answer]:
        """Exactly what the model writes, for research. `references` get their log-probabilities.

        A model that was trained with blanks has them here too.
        """
        refuse_if_forked()
        with self._lock:
            stored = list(map(self.folder.stored_form, messages))
            batching = (batch_size, first_position)
            answers = self.drafter.answer(
                stored, settings or SearchSettings(), references, *batching, explained=explained
            )
            if blanks or self.checkpoint.architecture.reat_blanks:
                return list(map(Screen.answer, map(self._screen, messages), answers))
            return answers

    def check(self, settings: SearchSettings) -> None:
        """Refuse settings that do not suit this model."""
        if self._drafter:
            self.model.choosing_for(settings)

    def warm_up(self, settings: SearchSettings) -> None:
        """Load and compile now what the first clients would wait for."""
        if self._drafter:
            with self._lock:
                self._drafter.warm_up(settings)
        self.reply(["Hello, is Ann in today?"], settings)
        if self._shows_blanks:
            self._screen("").text("Ann is in today.")

    def _objections(self, stored: Sequence[str]) -> list[str | None]:
        """For each message, why the model is to write nothing, if it is."""
        if self._drafter is None:
            return [NO_MATCH if message else EMPTY for message in stored]
        if not self._is_quiet:
            return [None] * len(stored)
        covered = self._drafter.covers(stored)
        return [
            (None if is_covered else OFF_TOPIC) if message else EMPTY
            for message, is_covered in zip(stored, covered, strict=True)
        ]

    def _screen(self, message: Message, approved: Sequence[str] | None = None) -> Screen:
        turns = map(self.folder.masker.clean, recent_turns(message, _MOST_KNOWN_TURNS))
        return Screen(self._blanks, [*turns, *(approved or ())])

    @cached_property
    def _blanks(self) -> Blanks:
        return Blanks(self.folder, self._terms)

    def _joined(self, approved: list[Reply], answer: Answer, count: int) -> Answer:
        """Two replies may be the same once they have blanks."""
        others = (r for r in answer.replies if not (self._is_quiet and is_mostly_blanks(r.text)))
        distinct: dict[str, Reply] = {}
        for reply in (*approved, *others):
            distinct.setdefault(" ".join(caseless(reply.text).split()), reply)
        replies = list(distinct.values())[:count]
        return replace(answer, replies=replies, quiet=None if replies else answer.quiet or UNSURE)
