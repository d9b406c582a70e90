"""Messages in, answers out: what every interface calls."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from onmt_reat.corpus.folder import PreparedFolder
from onmt_reat.corpus.history import Message
from onmt_reat.errors import ReatError
from onmt_reat.hardware import choose_device, choose_inference_precision
from onmt_reat.models.checkpoint import Checkpoint
from onmt_reat.responding.approved import Approved
from onmt_reat.responding.feedback import Feedback
from onmt_reat.responding.model import TrainedModel
from onmt_reat.responding.results import Answer, Reply
from onmt_reat.retrieval.candidates import Candidate, CandidateFile
from onmt_reat.retrieval.live import LiveRetriever
from onmt_reat.retrieval.lucene import refuse_if_forked
from onmt_reat.search.decoding import BATCH_SIZE
from onmt_reat.search.settings import SearchSettings


@dataclass
class Responder:
    """A trained model with its index. Any number of threads may call it; they take turns."""

    checkpoint: Checkpoint
    folder: PreparedFolder
    model: TrainedModel
    retriever: LiveRetriever | CandidateFile | None  # None if the generator reads no candidates.
    _lock: threading.Lock = field(default_factory=threading.Lock)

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
        refuse_if_forked()
        device = choose_device(gpu)
        dtype, int8 = choose_inference_precision(precision, device)
        checkpoint = Checkpoint(Path(model))
        folder = checkpoint.open_data(Path(data) if data else None)
        retriever: LiveRetriever | CandidateFile | None = None
        if checkpoint.architecture.reat_generator_candidates:
            retriever = (
                CandidateFile(Path(candidates), folder) if candidates else LiveRetriever(folder)
            )
        elif candidates:
            raise ReatError(f"-reat_candidates does not apply: {model} reads no candidates")
        trained = TrainedModel(checkpoint, folder, device, dtype, int8)
        return cls(checkpoint, folder, trained, retriever)

    @cached_property
    def approved(self) -> Approved:
        return Approved(self.folder)

    @cached_property
    def feedback(self) -> Feedback:
        return Feedback(self.folder)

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
        refuse_if_forked()
        with self._lock:
            model, generator = self.model, self.model.generator
            stored = list(map(self.folder.stored_form, messages))  # Masked, as in training.
            candidates = self._retrieve(list(dict.fromkeys(stored)), settings, explained)
            prompt_of = {
                message: model.prompt(message, found) for message, found in candidates.items()
            }
            prompts = [prompt_of[message] for message in stored]

            # Only plain sampling can give a repeated message another reply.
            asked = prompts if settings.is_sampling else list(prompt_of.values())
            responses = model.respond(asked, settings, batch_size, first_position)
            if explained:
                replies = model.explained(asked, responses)
            else:
                replies = [list(map(Reply.of, group)) for group in responses]
            if not settings.is_sampling:
                replies_to = dict(zip(prompt_of, replies, strict=True))
                replies = [replies_to[message] for message in stored]

            scores: Sequence[float | None] = [None] * len(stored)
            if references is not None:
                cleaned = list(map(self.folder.masker.clean, references))
                scores = model.log_probs(prompts, cleaned, batch_size)
            return [
                Answer(
                    prompt.turns[-1],
                    own,
                    candidates[prompt.stored_message][: generator.architecture.candidate_count],
                    len(ids),
                    generator.cuts_message(prompt),
                    score,
                )
                for prompt, own, ids, score in zip(
                    prompts, replies, generator.message_ids(prompts), scores, strict=True
                )
            ]

    def warm_up(self, settings: SearchSettings) -> None:
        """Have the JVM and oneDNN compile their code now, and not while the first clients wait."""
        tokenizer, random = self.folder.tokenizer, np.random.default_rng(0)
        short = replace(settings, min_length=0, max_length=2)
        for length in range(2, 2 + min(32, self.model.generator.most_paths // 16)):
            # A tokenizer lists its most frequent tokens early, so these find real documents.
            ids = random.integers(min(len(tokenizer), 1000), size=length).tolist()
            self.reply([tokenizer.decode(ids)], short, explained=False)
        self.reply(["hello"], settings)

    def _retrieve(
        self, messages: list[str], settings: SearchSettings, explained: bool
    ) -> dict[str, list[Candidate]]:
        choosing, retriever = self.model.choosing_for(settings), self.retriever
        if explained or (choosing and "discriminator" in choosing.weighted):
            retriever = retriever or self._discriminators_retriever
        found = retriever.retrieve(messages) if retriever else [[] for _ in messages]
        return dict(zip(messages, found, strict=True))

    @cached_property
    def _discriminators_retriever(self) -> LiveRetriever | None:
        """In D+, only the discriminator needs candidates."""
        reads = self.checkpoint.architecture.reat_discriminator_candidates
        return LiveRetriever(self.folder) if reads and self.model.discriminator else None
