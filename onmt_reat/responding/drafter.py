"""A trained model with its index: exactly the replies that it writes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from onmt_reat.corpus.folder import PreparedFolder
from onmt_reat.models.checkpoint import Checkpoint
from onmt_reat.models.texts import Prompt, Response
from onmt_reat.responding.model import TrainedModel
from onmt_reat.responding.results import Answer
from onmt_reat.retrieval.candidates import Candidate, CandidateFile
from onmt_reat.retrieval.live import LiveRetriever
from onmt_reat.search.decoding import BATCH_SIZE
from onmt_reat.search.settings import SearchSettings


@dataclass
class Drafter:
    checkpoint: Checkpoint
    folder: PreparedFolder
    model: TrainedModel
    retriever: LiveRetriever | CandidateFile | None  # None if the generator reads no candidates.

    def answer(
        self,
        stored: Sequence[str],
        settings: SearchSettings,
        references: Sequence[str] | None = None,
        batch_size: int = BATCH_SIZE,
        first_position: int = 0,
        *,
        explained: bool = False,
        flawless: bool = False,
        drafts: bool = True,
        also_known: Mapping[str, Sequence[str]] | None = None,
    ) -> list[Answer]:
        """`also_known` has, for a stored message, texts whose details its prompt may keep."""
        model, generator = self.model, self.model.generator
        candidates = self._retrieve(list(dict.fromkeys(stored)), settings, explained)
        prompt_of = {
            message: model.prompt(message, found, also_known[message] if also_known else ())
            for message, found in candidates.items()
        }
        prompts = [prompt_of[message] for message in stored]

        # Only plain sampling can give a repeated message another reply.
        asked = prompts if settings.is_sampling else list(prompt_of.values())
        if drafts:
            responses = model.respond(asked, settings, batch_size, first_position)
        else:
            responses = model.past_replies(asked, settings)
        if flawless:
            responses = self._flawless(asked, responses, settings)
        replies = (model.explained if explained else model.replies)(asked, responses)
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
            self.answer([self.folder.stored_form(tokenizer.decode(ids))], short)
        self.answer(["hello"], settings, explained=True, flawless=True)

    def _flawless(
        self, prompts: list[Prompt], responses: list[list[Response]], settings: SearchSettings
    ) -> list[list[Response]]:
        """A choice puts flawed replies last. A beam does not, so the rest of it is searched."""
        model = self.model
        sound = model.without_flaws(prompts, responses, settings)
        short = [row for row, group in enumerate(sound) if len(group) < len(responses[row])]
        is_beam = not (settings.is_sampling or model.choosing_for(settings))
        if short and is_beam and settings.n_best < settings.width:
            again, wide = [prompts[row] for row in short], replace(settings, n_best=settings.width)
            found = model.without_flaws(again, model.respond(again, wide, BATCH_SIZE, 0), settings)
            for row, group in zip(short, found, strict=True):
                sound[row] = group[: settings.n_best]
        return sound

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
