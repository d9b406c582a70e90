"""The three kinds of update in Algorithm 1: the loss of a part of a batch, and its statistics."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from onmt_reat.corpus.batching import BatchOrder, similar_batches
from onmt_reat.corpus.folder import PreparedFolder
from onmt_reat.models.interface import Generator, Part, Scorer
from onmt_reat.models.texts import Response
from onmt_reat.search.sampling import sample
from onmt_reat.training.examples import Examples
from onmt_reat.training.objectives import discriminator_loss, policy_loss
from onmt_reat.training.planting import Planting
from onmt_reat.training.processes import Processes
from onmt_reat.training.reward import Reward
from onmt_reat.training.schedule import Update
from onmt_reat.training.settings import ReatSettings

_PROMPTS_IN_A_SAMPLING_BATCH = 256


class Loss(NamedTuple):
    total: Tensor  # Summed over the pairs.
    counts: dict[str, float]


@contextmanager
def without_dropout(*models: nn.Module) -> Iterator[None]:
    """Like `eval()`, but for recurrent layers, whose backward pass cuDNN would then refuse."""
    layers = (layer for model in models for layer in model.modules())
    training = [layer for layer in layers if layer.training and not isinstance(layer, nn.RNNBase)]
    for layer in training:
        layer.training = False
    try:
        yield
    finally:
        for layer in training:
            layer.training = True


@contextmanager
def with_weights(part: Part, others: Mapping[str, Tensor]) -> Iterator[None]:
    weights = part.trained_weights()
    own = {name: weight.data for name, weight in weights.items()}
    try:
        for name, weight in weights.items():
            weight.data = others[name].to(weight.device)
        yield
    finally:
        for name, weight in weights.items():
            weight.data = own[name]


class Updates:
    """Each method takes the number of a batch, and the `places` in it of the pairs to use.

    Random draws are made for a whole batch and then shared out, so that two processes do exactly
    what one would do with twice the batch.
    """

    def __init__(
        self,
        generator: Generator,
        discriminator: Scorer | None,
        examples: Examples,
        folder: PreparedFolder,
        settings: ReatSettings,
        batch_size: int,
        seed: int,
        processes: Processes,
        accum_count: int = 1,
    ) -> None:
        self.generator = generator
        self.discriminator = discriminator
        self.examples = examples
        self.reward = discriminator and Reward(discriminator, folder, settings)
        self.settings = settings
        self.seed = seed
        self.processes = processes
        self.accum_count = accum_count
        self.limit = generator.architecture.tgt_seq_length_trunc
        self._lengths = examples.lengths(generator)
        # A batch of only long or only short human replies would teach the discriminator length.
        alike = self._lengths * (batch_size > 1)  # A lone pair has no padding to save.
        self.orders = {
            update: BatchOrder(
                alike if update is Update.LIKELIHOOD else self._lengths[:, :-1],
                processes.count
                * accum_count
                * (settings.policy_batch_size if update is Update.POLICY else batch_size),
                (seed, 0, number),
            )
            for number, update in enumerate(Update)
        }
        self._planting = Planting(examples, folder, settings, generator.architecture)
        self._negatives: dict[tuple[int, int], Response] = {}  # By batch and place.

    def parts(self, update: Update, batch: int) -> list[np.ndarray]:
        """This process's places in a batch, in as many parts as gradients are accumulated."""
        share = self.processes.share(np.arange(len(self.orders[update][batch])))
        return [part for part in np.array_split(share, self.accum_count) if len(part)]

    def likelihood(self, batch: int, places: np.ndarray) -> Loss:
        whole = self.orders[Update.LIKELIHOOD][batch]
        pairs = whole[places]
        human, weight = [one for (one,) in self._targets(pairs)], self.settings.earlier_replies
        earlier = self.examples.earlier_replies(pairs) if weight else [{}] * len(pairs)
        own, of_earlier = self.generator.log_probs_with_earlier(
            self._planting.prompts_of(whole, places, (self.seed, 4, batch)), human, earlier
        )
        counts = {"nats": -own.sum().item(), "tokens": sum(len(one.ids) for one in human)}
        return Loss(-own.sum() - weight * of_earlier.sum(), counts)

    def discrimination(self, batch: int, places: np.ndarray, sampled_together: range) -> Loss:
        assert self.discriminator
        if (batch, places[0]) not in self._negatives:
            self._negatives = self._sample_negatives(sampled_together)
        whole, examples = self.orders[Update.DISCRIMINATOR][batch], self.examples
        pairs = whole[places]
        columns = [examples.responses_of(pairs), [self._negatives[batch, p] for p in places]]
        if self.settings.mismatched_negatives:
            random = np.random.default_rng((self.seed, 1, batch))
            columns.append(
                examples.responses_of(examples.pairs.draw_mismatched(whole, random)[places])
            )
        logits = self.discriminator(examples.prompts_of(pairs), list(zip(*columns, strict=True)))
        counts = {
            "classified": 2.0 * len(pairs),
            "classified right": ((logits[:, 0] > 0).sum() + (logits[:, 1] <= 0).sum()).item(),
            "mismatched": logits[:, 2:].numel(),
            "mismatched caught": (logits[:, 2:] <= 0).sum().item(),
        }
        return Loss(discriminator_loss(logits), counts)

    def policy(self, batch: int, places: np.ndarray, reference: Mapping[str, Tensor]) -> Loss:
        """`reference` holds the pre-trained generator's weights, for the KL term."""
        assert self.discriminator and self.reward
        generator, settings = self.generator, self.settings
        pairs = self.orders[Update.POLICY][batch][places]
        prompts = self.examples.prompts_of(pairs)
        with without_dropout(generator, self.discriminator):
            memory = generator.encode(prompts)
            uniforms = self._uniforms(Update.POLICY, batch, settings.samples)[places]
            samples = self._sample(memory, uniforms)
            rewards = self.reward(prompts, samples, self.examples.responses_of(pairs))
            if settings.kl_weight:
                with torch.no_grad(), with_weights(generator, reference):
                    before = generator.log_probs(
                        generator.encode(prompts), samples, settings.temperature
                    )
                now = torch.tensor([[one.score for one in group] for group in samples])
                rewards -= settings.kl_weight * (now - before.cpu())
            log_probs = generator.log_probs(memory, samples, settings.temperature)
            loss = policy_loss(log_probs, rewards.to(generator.device))
            if settings.likelihood_weight:
                human = generator.log_probs(memory, self._targets(pairs))
                loss = loss - settings.likelihood_weight * human.sum()
        return Loss(loss, {"reward": rewards.sum().item(), "samples": rewards.numel()})

    def _targets(self, pairs: np.ndarray) -> list[list[Response]]:
        human = self.examples.responses_of(pairs)
        return [[self.generator.tokenised(response, self.limit)] for response in human]

    def _uniforms(self, update: Update, batch: int, samples: int) -> np.ndarray:
        random = np.random.default_rng((self.seed, 2 if update is Update.POLICY else 3, batch))
        return random.random((len(self.orders[update][batch]), samples, self.limit))

    def _sample(self, memory: Any, uniforms: np.ndarray) -> list[list[Response]]:
        on_device = torch.from_numpy(uniforms).to(self.generator.device)
        return sample(self.generator, memory, on_device, self.settings.temperature)

    @torch.no_grad()
    def _sample_negatives(self, batches: range) -> dict[tuple[int, int], Response]:
        """Sample for several batches at once: few replies are long, and each step has a cost."""
        keys, pairs, uniforms = [], [], []
        for batch in batches:
            whole = self.orders[Update.DISCRIMINATOR][batch]
            share = self.processes.share(np.arange(len(whole)))
            keys += [(batch, place) for place in share]
            pairs.append(whole[share])
            uniforms.append(self._uniforms(Update.DISCRIMINATOR, batch, 1)[share])
        all_pairs, all_uniforms = np.concatenate(pairs), np.concatenate(uniforms)
        found, size = {}, min(_PROMPTS_IN_A_SAMPLING_BATCH, self.generator.most_paths)
        with without_dropout(self.generator):
            for rows in similar_batches(self._lengths[all_pairs, :-1], size):
                memory = self.generator.encode(self.examples.prompts_of(all_pairs[rows]))
                for row, (one,) in zip(rows, self._sample(memory, all_uniforms[rows]), strict=True):
                    found[keys[row]] = one
        return found
