"""A checkpoint's parts, ready for inference: prompts in, replies out."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
import torch

from onmt_reat.corpus.batching import similar_batches
from onmt_reat.corpus.folder import PreparedFolder
from onmt_reat.errors import ReatError
from onmt_reat.hardware import choose_arithmetic
from onmt_reat.models.blanks import Blanks
from onmt_reat.models.checkpoint import Checkpoint
from onmt_reat.models.interface import Scorer
from onmt_reat.models.registry import GENERATORS
from onmt_reat.models.texts import Prompt, Response, Responses, take
from onmt_reat.responding.results import Reply
from onmt_reat.retrieval.candidates import Candidate
from onmt_reat.scoring.choosing import Choosing, build_scorers
from onmt_reat.scoring.pool import write_pools
from onmt_reat.search.decoding import BATCH_SIZE, score_responses, search
from onmt_reat.search.settings import SearchSettings

MOST_SCORED_TOKENS = 2_000


class TrainedModel:
    def __init__(
        self,
        checkpoint: Checkpoint,
        folder: PreparedFolder,
        device: torch.device,
        precision: str,
        terms: Sequence[str],
    ) -> None:
        self._checkpoint = checkpoint
        self._folder = folder
        needs = GENERATORS[checkpoint.architecture.reat_generator].int8_instructions
        self._precision, int8 = choose_arithmetic(precision, device, needs)
        self.generator = checkpoint.generator(folder).to(device)
        self.generator.freeze(self._precision, int8)
        self._blanks = Blanks(folder, terms) if checkpoint.architecture.reat_blanks else None
        # `reat fit` sets this where the generator's replies were no better.
        self.serves_retrieval: bool = checkpoint.header.get("serves_retrieval", False)
        self._repeats_from: float | None = checkpoint.header.get("repeats_from_overlap")
        stored = checkpoint.header.get("choosing")
        self.choosing = Choosing.of(stored) if stored else None

    def prompt(
        self, stored_message: str, candidates: Sequence[Candidate], also_known: Sequence[str] = ()
    ) -> Prompt:
        prompt = Prompt.of(stored_message, candidates)
        return self._blanks.in_prompt(prompt, also_known) if self._blanks else prompt

    def choosing_for(self, settings: SearchSettings) -> Choosing | None:
        """The model's own way of choosing among several replies, if these settings leave it on."""
        choosing = None if settings.names_a_search else self.choosing
        if settings.min_confidence and not choosing:
            raise ReatError(
                "a least confidence needs a model that was trained with -reat_choose true, "
                "and no beam size or sampling option"
            )
        return choosing

    def respond(
        self,
        prompts: Sequence[Prompt],
        settings: SearchSettings,
        batch_size: int,
        first_position: int,
    ) -> list[list[Response]]:
        """The candidates as they are, a plain search, or a choice from a pool."""
        past = self.past_replies(prompts, settings)
        if self.serves_retrieval and not settings.names_a_search:
            return past
        choosing = self.choosing_for(settings)
        if choosing is None:
            return search(self.generator, prompts, settings, batch_size, first_position)
        pools = write_pools(
            self.generator, self._scorers, prompts, choosing.pool, settings, batch_size
        )
        found = []
        for first, pool in zip(past, pools, strict=True):
            chosen = map(settings.penalised, choosing.choose(pool, settings.n_best))
            sure = (one for one in chosen if (one.confidence or 0) >= settings.min_confidence)
            found.append([*first, *sure][: settings.n_best])
        return found

    def past_replies(
        self, prompts: Sequence[Prompt], settings: SearchSettings
    ) -> list[list[Response]]:
        """The team's own reply to nearly the same conversation beats any draft."""

        def texts(prompt: Prompt) -> Sequence[str]:
            if self.serves_retrieval and not settings.names_a_search:
                return list(dict.fromkeys(prompt.candidates))[: settings.n_best]
            # It has no measured confidence, so it cannot meet a least one.
            if self._repeats_from and self.choosing_for(settings) and not settings.min_confidence:
                return prompt.candidates_within(self._repeats_from)[:1]
            return []

        return [[Response(text, retrieved=True) for text in texts(one)] for one in prompts]

    def without_flaws(
        self, prompts: Sequence[Prompt], responses: Responses, settings: SearchSettings
    ) -> list[list[Response]]:
        """What a person wrote has none. Nor is it a flaw to stop at a limit that the caller set."""
        may_stop = settings.max_length < SearchSettings.max_length or settings.max_length_ratio

        def is_sound(prompt: Prompt, response: Response) -> bool:
            checked = replace(response, finished=True) if may_stop else response
            return response.retrieved or not self._flaws([prompt], [[checked]]).item()

        groups = zip(prompts, responses, strict=True)
        return [[one for one in group if is_sound(prompt, one)] for prompt, group in groups]

    def replies(self, prompts: Sequence[Prompt], responses: Responses) -> list[list[Reply]]:
        groups = zip(map(self.generator.candidates_read, prompts), responses, strict=True)
        return [[Reply.of(one, read) for one in group] for read, group in groups]

    @torch.no_grad()
    def explained(self, prompts: Sequence[Prompt], responses: Responses) -> list[list[Reply]]:
        """Replies with their attention, and the discriminator's probability."""
        replies = self.replies(prompts, responses)
        answered = np.flatnonzero([bool(group) for group in responses])
        for places in similar_batches(self.generator.widths(prompts)[answered], BATCH_SIZE):
            rows = answered[places]
            batch, groups = take(prompts, rows), [list(responses[row]) for row in rows]
            paths = max(map(len, groups))
            groups = [group + group[:1] * (paths - len(group)) for group in groups]  # A rectangle.
            chances = [[None] * paths] * len(rows)
            if self.discriminator is not None:
                chances = self.discriminator(batch, groups).sigmoid().tolist()
            own_ids = [list(map(self.generator.tokenised, group)) for group in groups]
            maps = self.generator.explain(batch, own_ids)
            for row, own_chances, own_maps in zip(rows, chances, maps, strict=True):
                replies[row] = [
                    replace(reply, probability=chance, attention=attention)
                    for reply, chance, attention in zip(
                        replies[row], own_chances, own_maps, strict=False
                    )
                ]
        return replies

    def log_probs(
        self, prompts: Sequence[Prompt], texts: Sequence[str], batch_size: int
    ) -> list[float]:
        responses = [self.generator.tokenised(Response(text), MOST_SCORED_TOKENS) for text in texts]
        if not all(response.finished for response in responses):
            raise ReatError(f"a reply to be scored must be under {MOST_SCORED_TOKENS:,} tokens")
        return score_responses(self.generator, prompts, responses, batch_size).tolist()

    @cached_property
    def discriminator(self) -> Scorer | None:
        discriminator = self._checkpoint.discriminator(self._folder)
        if discriminator is not None:
            discriminator.to(self.generator.device).set_precision(self._precision)
        return discriminator

    @cached_property
    def _flaws(self) -> Scorer:
        lexicon = self.choosing.lexicon if self.choosing else None
        architecture = self._checkpoint.architecture
        return build_scorers(["flaws"], architecture, self._folder, None, lexicon)["flaws"]

    @cached_property
    def _scorers(self) -> dict[str, Scorer]:
        assert self.choosing
        names, lexicon = [*self.choosing.weighted, "flaws"], self.choosing.lexicon
        discriminator = self.discriminator if "discriminator" in names else None
        architecture = self._checkpoint.architecture
        return build_scorers(names, architecture, self._folder, discriminator, lexicon)
