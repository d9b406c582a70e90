"""Writes several replies to each message, and measures each, so that one can be chosen."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import torch

from onmt_reat.bounds import COUNT, POSITIVE_COUNT, bounded, option, switch
from onmt_reat.corpus.lexicon import Lexicon
from onmt_reat.corpus.sequences import EOS, UNK
from onmt_reat.corpus.tokenizers import Tokenizer
from onmt_reat.models.discriminator import Discriminator
from onmt_reat.models.encoder import Memory
from onmt_reat.models.generator import Generator
from onmt_reat.models.ranker import Ranker
from onmt_reat.scoring.flaws import flawed_replies
from onmt_reat.scoring.judged import as_judged, pad_replies, ranker_scores
from onmt_reat.search.beam import beam_search
from onmt_reat.search.constraints import Constraints
from onmt_reat.search.decoding import BATCH_SIZE, in_batches
from onmt_reat.search.hypothesis import Hypothesis
from onmt_reat.search.prompts import Prompts
from onmt_reat.search.sampling import sample
from onmt_reat.search.settings import SearchSettings

FEATURES = ("ranker", "discriminator", "likelihood")


@dataclass(frozen=True)
class PoolSettings:
    """Each is the `onmt_train` option `-reat_pool_<name>`."""

    samples: int = option(5, POSITIVE_COUNT, "Samples to choose among.")
    temperature: float = option(0.4, bounded(float, 0.01), "Of those samples.")
    beams: int = option(0, COUNT, "Beam-searched replies to choose among too.")
    candidates: bool = option(False, switch, "A retrieved reply may be chosen as it is.")


class Pool(NamedTuple):
    """The replies to one message."""

    hypotheses: list[Hypothesis]
    features: np.ndarray  # (replies, FEATURES)
    flawed: np.ndarray  # (replies,)


@dataclass(frozen=True)
class Pooler:
    generator: Generator
    discriminator: Discriminator | None
    ranker: Ranker
    tokenizer: Tokenizer
    pool: PoolSettings
    lexicon: Lexicon | None = None

    @torch.no_grad()
    def __call__(
        self,
        prompts: Prompts,
        rows: np.ndarray,
        settings: SearchSettings,
        batch_size: int = BATCH_SIZE,
    ) -> list[Pool]:
        """A pool for each of `rows`. It depends on the message and the seed, not on the batch."""
        # The models have seen no longer reply, so they could not judge one.
        trained_for = max(settings.min_length + 1, prompts.architecture.max_reply_tokens)
        settings = replace(settings, max_length=min(settings.max_length, trained_for))
        constraints = Constraints.of(settings, self.tokenizer, self.generator.device)

        def pools(places: np.ndarray, limit: int) -> list[Pool]:
            return self._pools(prompts, rows[places], settings, constraints, limit)

        return in_batches(pools, prompts, rows, settings, batch_size)

    def _pools(
        self,
        prompts: Prompts,
        rows: np.ndarray,
        settings: SearchSettings,
        constraints: Constraints,
        limit: int,
    ) -> list[Pool]:
        generator, pool, device = self.generator, self.pool, self.generator.device
        context = prompts.context(rows, device)
        memory = generator.encoder(context)
        seeds = [(max(0, settings.seed), *prompts.messages[row]) for row in rows]
        uniforms = [np.random.default_rng(seed).random((limit, pool.samples)).T for seed in seeds]
        on_device = torch.from_numpy(np.stack(uniforms)).to(device)
        groups = sample(generator, memory, on_device, pool.temperature, constraints=constraints)
        if pool.beams:
            wide = replace(settings, beam_size=pool.beams, n_best=pool.beams)
            beams = beam_search(generator, memory, wide, constraints, limit)
            self._add(groups, memory, [[beam.ids for beam in found] for found in beams])
        if pool.candidates:
            retrieved = [
                # A sample stands in for one that will not do, to keep the batch rectangular.
                [self._as_reply(ids, constraints, limit) or group[0].ids for ids in found]
                for found, group in zip(map(prompts.retrieved, rows), groups, strict=True)
            ]
            self._add(groups, memory, retrieved)

        ids = [[hypothesis.ids for hypothesis in group] for group in groups]
        lengths = np.array([[len(reply) for reply in group] for group in ids])
        log_probs = np.array([[hypothesis.score for hypothesis in group] for group in groups])
        human = np.zeros(lengths.shape)
        if self.discriminator is not None:
            most = prompts.architecture.max_reply_tokens
            human = self.discriminator(context, as_judged(ids, self.tokenizer, most, device)).cpu()
        fit = ranker_scores(self.ranker, self.tokenizer, prompts.messages, rows, ids)
        features = np.stack([fit, human, log_probs / lengths], axis=-1)
        flawed = flawed_replies(prompts.messages, rows, ids, self.tokenizer, self.lexicon)
        return list(map(Pool, groups, features, flawed))

    def _as_reply(self, ids: list[int], constraints: Constraints, limit: int) -> list[int] | None:
        """A retrieved reply, if it can be sent whole. Its numbers would be someone else's."""
        if len(ids) >= limit or UNK in ids or any(map(str.isnumeric, self.tokenizer.decode(ids))):
            return None
        return [*ids, EOS] if constraints.allow([*ids, EOS]) else None

    def _add(
        self, groups: list[list[Hypothesis]], memory: Memory, replies: list[list[list[int]]]
    ) -> None:
        """Score replies as the samples were, and put them with those."""
        longest = max(len(reply) for group in replies for reply in group)
        padded = pad_replies(replies, longest, self.generator.device)
        scores = self.generator.log_probs(memory, padded, self.pool.temperature).tolist()
        for group, ids, log_probs in zip(groups, replies, scores, strict=True):
            group += map(Hypothesis, ids, log_probs)
