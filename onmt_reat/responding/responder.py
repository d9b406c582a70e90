"""Messages in, replies out: what every interface calls."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from onmt_reat.corpus.batching import similar_batches
from onmt_reat.corpus.folder import PreparedFolder
from onmt_reat.corpus.history import Message, last_turn
from onmt_reat.corpus.sequences import EOS
from onmt_reat.errors import ReatError
from onmt_reat.hardware import choose_device, choose_inference_precision
from onmt_reat.models.checkpoint import Checkpoint
from onmt_reat.models.discriminator import Discriminator
from onmt_reat.models.generator import Generator
from onmt_reat.models.ranker import Ranker
from onmt_reat.responding.explaining import explain
from onmt_reat.responding.results import Answer, Reply
from onmt_reat.retrieval.candidates import CandidateFile
from onmt_reat.retrieval.live import LiveRetriever
from onmt_reat.retrieval.reranking import load_ranker
from onmt_reat.scoring.choosing import Choosing
from onmt_reat.scoring.pooling import Pooler
from onmt_reat.search.decoding import BATCH_SIZE, score_replies, search
from onmt_reat.search.hypothesis import Hypothesis
from onmt_reat.search.prompts import Prompts
from onmt_reat.search.settings import SearchSettings

MOST_SCORED_TOKENS = 2_000


@dataclass
class Responder:
    """A trained model with its index. Any number of threads may call it; they take turns."""

    checkpoint: Checkpoint
    folder: PreparedFolder
    generator: Generator
    retriever: LiveRetriever | CandidateFile | None
    _turn: threading.Lock = field(default_factory=threading.Lock)

    @classmethod
    def load(
        cls,
        model: Path | str,
        data: Path | str | None = None,
        candidates: Path | str | None = None,
        precision: str = "auto",
        gpu: int = -1,
    ) -> "Responder":
        """`model` is an exported folder or a checkpoint. The rest are as in `onmt_translate`."""
        device = choose_device(gpu)
        chosen_precision = choose_inference_precision(precision, device)
        checkpoint = Checkpoint(Path(model))
        folder = checkpoint.open_data(Path(data) if data else None)
        retriever: LiveRetriever | CandidateFile | None = None
        if checkpoint.architecture.generator_candidates:
            retriever = (
                CandidateFile(Path(candidates), folder) if candidates else LiveRetriever(folder)
            )
        elif candidates:
            raise ReatError(f"-reat_candidates does not apply: {model} reads no candidates")
        generator = checkpoint.generator()
        generator.to(device).freeze(*chosen_precision)
        return cls(checkpoint, folder, generator, retriever)

    def reply(
        self,
        messages: Sequence[Message],
        settings: SearchSettings | None = None,
        explained: bool = True,
    ) -> list[Answer]:
        """An answer for each message, or for each list of turns, oldest first.

        `explained` adds the probability and the attention.
        """
        if isinstance(messages, str):
            raise TypeError("reply() takes a list of messages")
        return self.answer(messages, settings or SearchSettings(), explained=explained)

    def answer(
        self,
        messages: Sequence[Message],
        settings: SearchSettings,
        references: Sequence[str] | None = None,
        batch_size: int = BATCH_SIZE,
        first_position: int = 0,
        explained: bool = False,
    ) -> list[Answer]:
        """`reply` for files. Given `references`, it also finds the log-probability of each."""
        tokenizer, architecture = self.folder.tokenizer, self.generator.architecture
        choosing = self.choosing_for(settings)
        with self._turn:
            stored = list(map(self.folder.stored_form, messages))
            row_of = {message: row for row, message in enumerate(dict.fromkeys(stored))}
            rows = np.array([row_of[message] for message in stored], np.int64)
            distinct = list(row_of)
            judged = explained or (choosing and choosing.weights["discriminator"])
            retriever = self.retriever or (self._judges_retriever if judged else None)
            candidates = retriever.retrieve(distinct) if retriever else [[] for _ in distinct]
            prompts = Prompts.of(tokenizer.encode(distinct), candidates, tokenizer, architecture)

            # Only plain sampling can give a repeated message another reply.
            searched = rows if settings.samples else np.arange(len(distinct))
            if choosing:
                found = self._choose(choosing, prompts, searched, settings, batch_size)
            else:
                found = search(
                    self.generator,
                    tokenizer,
                    prompts,
                    searched,
                    settings,
                    batch_size,
                    first_position,
                )
            replies = self._replies(prompts, searched, found, explained)
            scores: Sequence[float | None] = [None] * len(rows)
            if references is not None:
                scores = self._score(prompts, rows, references, batch_size)

        lengths = prompts.messages.lengths.tolist()
        return [
            Answer(
                last_turn(stored[place]),
                replies[place if settings.samples else row],
                candidates[row][: architecture.candidate_count],
                lengths[row],
                prompts.cuts_message(row),
                scores[place],
            )
            for place, row in enumerate(rows)
        ]

    def choosing_for(self, settings: SearchSettings) -> Choosing | None:
        """The model's own way of choosing among several replies, if these settings leave it on."""
        choosing = None if settings.names_a_search else self._choosing
        if settings.min_confidence and not choosing:
            raise ReatError(
                "a least confidence needs a model that was trained with -reat_choose true, "
                "and no beam size or sampling option"
            )
        return choosing

    def warm_up(self, settings: SearchSettings) -> None:
        """Have the JVM and oneDNN compile their code now, and not while the first clients wait."""
        tokenizer, random = self.folder.tokenizer, np.random.default_rng(0)
        short = replace(settings, min_length=0, max_length=2)
        for length in range(2, 34):
            # A tokenizer lists its most frequent tokens early, so these find real documents.
            ids = random.integers(min(len(tokenizer), 1000), size=length).tolist()
            self.reply([tokenizer.decode(ids)], short, explained=False)
        self.reply(["hello"], settings)

    def _choose(
        self,
        choosing: Choosing,
        prompts: Prompts,
        rows: np.ndarray,
        settings: SearchSettings,
        batch_size: int,
    ) -> list[list[Hypothesis]]:
        tokenizer = self.folder.tokenizer
        discriminator = self._discriminator if choosing.weights["discriminator"] else None
        pooler = Pooler(
            self.generator, discriminator, self._ranker, tokenizer, choosing.pool, choosing.lexicon
        )
        return [
            [
                settings.penalised(chosen)
                for chosen in choosing.choose(pool, settings.n_best, tokenizer)
                if (chosen.confidence or 0) >= settings.min_confidence
            ]
            for pool in pooler(prompts, rows, settings, batch_size)
        ]

    def _replies(
        self, prompts: Prompts, rows: np.ndarray, found: list[list[Hypothesis]], explained: bool
    ) -> list[list[Reply]]:
        tokenizer = self.folder.tokenizer
        replies = [
            [
                Reply(tokenizer.decode(ids), score, len(ids), ids[-1] == EOS, confidence=confidence)
                for ids, score, confidence in group
            ]
            for group in found
        ]
        to_explain = np.flatnonzero([explained and bool(group) for group in found])
        for places in similar_batches(prompts.widths[rows[to_explain]], BATCH_SIZE):
            batch = to_explain[places]
            context = prompts.context(rows[batch], self.generator.device)
            ids = [[hypothesis.ids for hypothesis in found[place]] for place in batch]
            bare = [replies[place] for place in batch]
            filled = explain(self.generator, self._discriminator, tokenizer, context, ids, bare)
            for place, group in zip(batch, filled, strict=True):
                replies[place] = group
        return replies

    def _score(
        self, prompts: Prompts, rows: np.ndarray, references: Sequence[str], batch_size: int
    ) -> list[float]:
        encoded = self.folder.tokenizer.encode(
            [self.folder.masker.clean(text) for text in references]
        )
        if encoded.lengths.max(initial=0) >= MOST_SCORED_TOKENS:
            raise ReatError(f"a reply to be scored must be under {MOST_SCORED_TOKENS:,} tokens")
        replies = encoded.ended(np.arange(len(rows)), MOST_SCORED_TOKENS)
        return score_replies(self.generator, prompts, rows, replies, batch_size).tolist()

    @cached_property
    def _choosing(self) -> Choosing | None:
        stored = self.checkpoint.header.get("choosing")
        return Choosing.of(stored) if stored else None

    @cached_property
    def _discriminator(self) -> Discriminator | None:
        discriminator = self.checkpoint.discriminator()
        if discriminator is not None:
            discriminator.to(self.generator.device)
            discriminator.embeddings.precision = self.generator.embeddings.precision
        return discriminator

    @cached_property
    def _ranker(self) -> Ranker:
        live = self.retriever if isinstance(self.retriever, LiveRetriever) else None
        return live.ranker if live else load_ranker(self.folder)

    @cached_property
    def _judges_retriever(self) -> LiveRetriever | None:
        """In D+, only the discriminator needs candidates."""
        needed = self._discriminator and self.checkpoint.architecture.discriminator_candidates
        return LiveRetriever(self.folder) if needed else None
