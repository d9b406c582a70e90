"""Messages in, answers out: what every interface calls."""

import threading
from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from onmt_reat.corpus.folder import PreparedFolder
from onmt_reat.corpus.history import Message, last_turn, recent_turns
from onmt_reat.corpus.text import count_words
from onmt_reat.errors import ReatError
from onmt_reat.hardware import check_precision, choose_device
from onmt_reat.models.blanks import Blanks
from onmt_reat.models.checkpoint import Checkpoint, open_model
from onmt_reat.responding.approved import Approved
from onmt_reat.responding.drafter import Drafter
from onmt_reat.responding.feedback import Feedback
from onmt_reat.responding.model import TrainedModel
from onmt_reat.responding.recall import Recall
from onmt_reat.responding.results import (
    EMPTY,
    NO_MATCH,
    NOT_ANSWERED,
    OFF_TOPIC,
    UNSURE,
    Answer,
    Reply,
)
from onmt_reat.responding.screening import Screen, is_mostly_blanks
from onmt_reat.responding.topics import LiveTopics
from onmt_reat.retrieval.candidates import CandidateFile
from onmt_reat.retrieval.edits import caseless
from onmt_reat.retrieval.live import LiveRetriever
from onmt_reat.retrieval.lucene import refuse_if_forked
from onmt_reat.search.decoding import BATCH_SIZE
from onmt_reat.search.settings import SearchSettings

_MOST_KNOWN_TURNS = 50  # A reply may keep their details, though the model reads fewer.


class Responder:
    """A model, with what its team has added. Many threads may call it; they take turns to draft."""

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
        self._drafter, self._topics = drafter, LiveTopics(folder)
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
        check_precision(precision)
        device = choose_device(gpu)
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
            trained = TrainedModel(checkpoint, folder, device, precision, terms)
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
        *,
        drafts: bool = True,
    ) -> list[Answer]:
        """Suggestions for each message, or for each list of turns, oldest first.

        Approved answers come first, then replies that agents sent, and then the model's own.
        `explained` adds the probability and the attention to those. Without `drafts`, it gives
        the suggestions that come before them, and waits for no other thread's.
        """
        if isinstance(messages, str):
            raise TypeError("reply() takes a list of messages")
        refuse_if_forked()
        settings = settings or SearchSettings()
        self.check(settings)
        with self._lock if drafts else nullcontext():
            stored = list(map(self.folder.stored_form, messages))  # Masked, as in training.
            conversations = list(map(self._turns, messages))
            approved = self.approved.replies(stored, settings.n_best, settings.min_confidence)
            known = {m: [r.text for r in own] for m, own in zip(stored, approved, strict=True)}
            screens = [
                Screen(self._blanks, [*turns, *known[message]]) if self._shows_blanks else None
                for turns, message in zip(conversations, stored, strict=True)
            ]
            recalled = map(self._recalled, stored, self._recall.replies(stored), screens)
            answers = [
                self._joined(first, Answer(last, sent, [], count_words(last), False), settings)
                for first, sent, last in zip(
                    approved, recalled, map(last_turn, stored), strict=True
                )
            ]
            objections = self._objections(conversations)
            rows = [
                row
                for row, answer in enumerate(answers)
                if not objections[row] and len(answer.replies) < settings.n_best
            ]
            if rows:
                drafted = self.drafter.answer(
                    [stored[row] for row in rows],
                    settings,
                    explained=explained and drafts,
                    flawless=self._is_quiet and drafts,
                    drafts=drafts,
                    also_known=known,
                )
                for row, answer in zip(rows, drafted, strict=True):
                    shown = screen.answer(answer) if (screen := screens[row]) else answer
                    answers[row] = self._joined(answers[row].replies, shown, settings)
            lack = UNSURE if drafts else NOT_ANSWERED
            return [
                answer if answer.replies else replace(answer, quiet=objection or lack)
                for answer, objection in zip(answers, objections, strict=True)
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
                screens = (Screen(self._blanks, self._turns(message)) for message in messages)
                return list(map(Screen.answer, screens, answers))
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
            self._blanks.beyond([], "Ann is in today.")

    def _turns(self, message: Message) -> list[str]:
        return list(map(self.folder.masker.clean, recent_turns(message, _MOST_KNOWN_TURNS)))

    def _objections(self, conversations: Sequence[Sequence[str]]) -> list[str | None]:
        """For each conversation, why the model is to write nothing, if it is."""
        if self._drafter is None:
            return [NO_MATCH if turns[-1] else EMPTY for turns in conversations]
        if not self._is_quiet:
            return [None] * len(conversations)
        return [
            (None if is_covered else OFF_TOPIC) if turns[-1] else EMPTY
            for turns, is_covered in zip(
                conversations, self._topics.covers(conversations), strict=True
            )
        ]

    def _recalled(self, message: str, sent: list[Reply], screen: Screen | None) -> list[Reply]:
        """As they are shown, which is how an agent dismisses them."""
        shown = list(map(screen.reply, sent)) if screen else sent
        dismissed = self.feedback.dismissed(message) if shown else ()
        return [reply for reply in shown if reply.text not in dismissed]

    @cached_property
    def _blanks(self) -> Blanks:
        return Blanks(self.folder, self._terms)

    def _joined(self, first: list[Reply], answer: Answer, settings: SearchSettings) -> Answer:
        """Two replies may be the same once they have blanks."""
        others = (r for r in answer.replies if not (self._is_quiet and is_mostly_blanks(r.text)))
        distinct: dict[str, Reply] = {}
        for reply in (*first, *others):
            distinct.setdefault(" ".join(caseless(reply.text).split()), reply)
        return replace(answer, replies=list(distinct.values())[: settings.n_best])
