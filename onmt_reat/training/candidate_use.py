"""How much a model uses its candidates: what it loses when it gets another message's."""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np
import torch

from onmt_reat.corpus.batching import similar_batches
from onmt_reat.evaluation.metrics import Measure, Replies
from onmt_reat.models.interface import Generator, Scorer
from onmt_reat.models.texts import Prompt, Response, take
from onmt_reat.search.decoding import BATCH_SIZE, score_responses, search
from onmt_reat.search.sampling import sample
from onmt_reat.search.settings import SearchSettings
from onmt_reat.training.examples import Examples


class SwapTest:
    """Some held-out pairs, with their own candidates and with swapped ones.

    Its measures count messages, since the replies to one message are not independent. The models
    must have their dropout off.
    """

    def __init__(self, examples: Examples, pairs: np.ndarray) -> None:
        self._examples, self._pairs = examples, pairs
        _, self._first_pairs, self._message_of = np.unique(
            examples.pairs.message_of[pairs], return_index=True, return_inverse=True
        )
        self.size = len(self._first_pairs)

    def measures(
        self,
        generator: Generator,
        discriminator: Scorer | None,
        temperature: float,
        log_probs: np.ndarray | None = None,
    ) -> dict[str, Measure]:
        """For each model that reads candidates. `log_probs` of the pairs spare scoring them."""
        architecture, found = generator.architecture, dict[str, Measure]()
        if self.size > 1 and architecture.reat_generator_candidates:
            found["swap_perplexity_rise"] = self._perplexity_rise(generator, log_probs)
        if self.size > 1 and discriminator and architecture.reat_discriminator_candidates:
            samples = self.samples(generator, temperature)
            own, fall = self.accuracy_and_fall(discriminator, samples)
            found |= {"discriminator_accuracy": own, "swap_accuracy_fall": fall}
        return found

    def accuracy_and_fall(
        self, discriminator: Scorer, samples: Sequence[Response]
    ) -> tuple[Measure, Measure]:
        own = self.accuracy(discriminator, samples)
        swapped = self.accuracy(discriminator, samples, swapped=True)
        return own, lambda counts: own(counts) - swapped(counts)

    def chrf_fall(self, generator: Generator, settings: SearchSettings) -> Measure:
        """The share of its replies' chrF that the generator loses."""
        references: list[list[str]] = [[] for _ in range(self.size)]
        for message, human in zip(self._message_of, self._human, strict=True):
            references[message].append(human.text)

        def chrf(prompts: list[Prompt]) -> Measure:
            found = search(generator, take(prompts, self._first_pairs), settings)
            return Replies([best.text for (best,) in found]).chrf(references)

        own, swapped = chrf(self._own), chrf(self._swapped)
        return lambda counts: 1 - swapped(counts) / whole if (whole := own(counts)) else 0.0

    @torch.no_grad()
    def samples(self, generator: Generator, temperature: float) -> list[Response]:
        """One for each pair, drawn as the discriminator's negatives are in training."""
        shape = (len(self._pairs), 1, generator.architecture.tgt_seq_length_trunc)
        uniforms = torch.from_numpy(np.random.default_rng(0).random(shape)).to(generator.device)
        found: dict[int, Response] = {}
        size = min(BATCH_SIZE, generator.most_paths)
        for rows in similar_batches(generator.widths(self._own), size):
            memory = generator.encode(take(self._own, rows))
            drawn = sample(generator, memory, uniforms[rows], temperature)
            found.update(zip(rows.tolist(), (one for (one,) in drawn), strict=True))
        return [found[row] for row in range(len(found))]

    @torch.no_grad()
    def accuracy(
        self, discriminator: Scorer, samples: Sequence[Response], swapped: bool = False
    ) -> Measure:
        """On the human replies and as many samples."""
        prompts = self._swapped if swapped else self._own
        replies = list(zip(self._human, samples, strict=True))
        parts = (slice(start, start + BATCH_SIZE) for start in range(0, len(prompts), BATCH_SIZE))
        logits = torch.cat([discriminator(prompts[part], replies[part]) for part in parts])
        right = (logits > 0).cpu().numpy() == [True, False]
        return self._ratio(right.mean(1), np.ones(len(right)))

    def _perplexity_rise(self, generator: Generator, own: np.ndarray | None) -> Measure:
        limit = generator.architecture.tgt_seq_length_trunc
        human = [generator.tokenised(one, limit) for one in self._human]
        if own is None:
            own = score_responses(generator, self._own, human)
        lost = own - score_responses(generator, self._swapped, human)
        for_each_token = self._ratio(lost, np.array([len(one.ids) for one in human]))
        return lambda counts: math.expm1(for_each_token(counts))

    def _ratio(self, parts: np.ndarray, wholes: np.ndarray) -> Measure:
        part, whole = (np.bincount(self._message_of, values) for values in (parts, wholes))
        return lambda counts: float(counts @ part / (counts @ whole))

    @cached_property
    def _human(self) -> list[Response]:
        return self._examples.responses_of(self._pairs)

    @cached_property
    def _own(self) -> list[Prompt]:
        return self._examples.prompts_of(self._pairs)

    @cached_property
    def _swapped(self) -> list[Prompt]:
        # A random cycle: no message keeps its own, or gets its neighbour's in a conversation.
        order = np.random.default_rng(0).permutation(self.size)
        donors = self._first_pairs[np.roll(order, 1)[order.argsort()]][self._message_of]
        stored = self._examples.stored_prompts_of(self._pairs)
        return self._examples.as_read(
            [
                Prompt(own.turns, other.candidates, other.matched_messages)
                for own, other in zip(stored, take(stored, donors), strict=True)
            ]
        )
