"""Messages in, replies out: what every interface calls."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from onmt_reat.corpus.masking import Masker
from onmt_reat.corpus.tokenizers import Tokenizer
from onmt_reat.decoding.checkpoint import Checkpoint
from onmt_reat.decoding.prompts import Prompts
from onmt_reat.decoding.search import BATCH_SIZE, score_replies, search
from onmt_reat.decoding.settings import SearchSettings
from onmt_reat.errors import ReatError
from onmt_reat.hardware import choose_device, choose_inference_precision
from onmt_reat.models.generator import Generator
from onmt_reat.retrieval.candidates import Candidate, CandidateFile
from onmt_reat.retrieval.retriever import Retriever

MOST_SCORED_TOKENS = 2_000


@dataclass(frozen=True)
class Reply:
    text: str
    score: float


@dataclass(frozen=True)
class Answer:
    message: str
    replies: list[Reply]  # Best first.
    candidates: list[Candidate]
    was_cut: bool  # The generator read only the start of the message.
    reference_score: float | None = None


@dataclass(frozen=True)
class Responder:
    generator: Generator
    tokenizer: Tokenizer
    masker: Masker
    retriever: Retriever | CandidateFile | None

    @classmethod
    def load(
        cls,
        model: Path,
        data: Path | None = None,
        candidates: Path | None = None,
        precision: str = "auto",
        gpu: int = -1,
    ) -> "Responder":
        device = choose_device(gpu)
        checkpoint = Checkpoint(model)
        folder = checkpoint.open_data(data)
        retriever: Retriever | CandidateFile | None = None
        if checkpoint.architecture.generator_candidates:
            retriever = (
                CandidateFile(candidates, folder.masker) if candidates else Retriever.open(folder)
            )
        elif candidates:
            raise ReatError(f"-reat_candidates does not apply: {model} reads no candidates")
        generator = Generator(checkpoint.architecture)
        checkpoint.load_into(generator, "generator")
        generator.to(device).freeze(*choose_inference_precision(precision, device))
        return cls(generator, folder.tokenizer, folder.masker, retriever)

    def answer(
        self,
        messages: Sequence[str],
        settings: SearchSettings,
        references: Sequence[str] | None = None,
        batch_size: int = BATCH_SIZE,
        first_position: int = 0,
    ) -> list[Answer]:
        """One answer for each message. Given `references`, also the log-probability of each."""
        messages = [self.masker.clean(message) for message in messages]
        row_of = {message: row for row, message in enumerate(dict.fromkeys(messages))}
        rows = np.array([row_of[message] for message in messages], np.int64)
        distinct = list(row_of)
        candidates = self.retriever.retrieve(distinct) if self.retriever else [[] for _ in distinct]
        architecture = self.generator.architecture
        prompts = Prompts.of(
            self.tokenizer.encode(distinct), candidates, self.tokenizer, architecture
        )

        # Beam search gives a repeated message the same reply, so it is searched for once.
        searched = rows if settings.samples else np.arange(len(distinct))
        found = search(
            self.generator, self.tokenizer, prompts, searched, settings, batch_size, first_position
        )
        if not settings.samples:
            found = [found[row] for row in rows]
        scores: Sequence[float | None] = [None] * len(rows)
        if references is not None:
            scores = self._score(prompts, rows, references, batch_size)

        return [
            Answer(
                message,
                [Reply(self.tokenizer.decode(ids), score) for ids, score in hypotheses],
                candidates[row][: architecture.candidate_count],
                bool(prompts.messages.lengths[row] > architecture.max_source_tokens),
                reference_score,
            )
            for message, row, hypotheses, reference_score in zip(
                messages, rows, found, scores, strict=True
            )
        ]

    def _score(
        self, prompts: Prompts, rows: np.ndarray, references: Sequence[str], batch_size: int
    ) -> list[float]:
        encoded = self.tokenizer.encode([self.masker.clean(text) for text in references])
        if encoded.lengths.max(initial=0) >= MOST_SCORED_TOKENS:
            raise ReatError(f"a reply to be scored must be under {MOST_SCORED_TOKENS:,} tokens")
        replies = encoded.ended(np.arange(len(rows)), MOST_SCORED_TOKENS)
        return score_replies(self.generator, prompts, rows, replies, batch_size).tolist()
