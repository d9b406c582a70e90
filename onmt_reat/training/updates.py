"""The three kinds of update in Algorithm 1: one batch's loss and its statistics."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from onmt_reat.corpus.batching import BatchOrder, similar_batches
from onmt_reat.corpus.folder import PreparedFolder
from onmt_reat.models.discriminator import Discriminator
from onmt_reat.models.encoder import Memory
from onmt_reat.models.generator import Generator
from onmt_reat.models.inputs import Context, Padded
from onmt_reat.models.ranker import Ranker
from onmt_reat.retrieval.reranking import load_ranker
from onmt_reat.scoring.flaws import flawed_replies
from onmt_reat.scoring.judged import as_judged, pad_replies, ranker_scores
from onmt_reat.search.sampling import sample
from onmt_reat.training.examples import Examples
from onmt_reat.training.objectives import discriminator_loss, policy_loss
from onmt_reat.training.processes import Processes
from onmt_reat.training.schedule import Update
from onmt_reat.training.settings import ReatSettings

_MESSAGES_IN_A_SAMPLING_BATCH = 256


class Loss(NamedTuple):
    total: Tensor  # Summed over this process's share of the batch.
    counts: dict[str, float]


@contextmanager
def without_dropout(model: nn.Module) -> Iterator[None]:
    """Not `eval()`, after which cuDNN refuses the backward pass of an LSTM."""
    layers = [
        layer for layer in model.modules() if isinstance(layer, nn.Dropout) and layer.training
    ]
    for layer in layers:
        layer.eval()
    try:
        yield
    finally:
        for layer in layers:
            layer.train()


class Updates:
    """Random draws are made for a whole batch and then shared out, so that two processes do
    exactly what one would do with twice the batch."""

    def __init__(
        self,
        generator: Generator,
        discriminator: Discriminator,
        examples: Examples,
        folder: PreparedFolder,
        settings: ReatSettings,
        batch_size: int,
        seed: int,
        processes: Processes,
    ) -> None:
        self.generator = generator
        self.discriminator = discriminator
        self.examples = examples
        self.tokenizer = folder.tokenizer
        self.ranker = load_ranker(folder) if settings.ranker_reward else None
        self.lexicon = folder.lexicon if settings.flaw_penalty else None
        self.settings = settings
        self.seed = seed
        self.processes = processes
        self.limit = generator.architecture.max_reply_tokens
        # A batch of only long or only short human replies would teach the discriminator length.
        self.orders = {
            update: BatchOrder(
                examples.lengths(with_responses=update is Update.LIKELIHOOD),
                processes.count
                * (settings.policy_batch_size if update is Update.POLICY else batch_size),
                (seed, 0, number),
            )
            for number, update in enumerate(Update)
        }
        self._negatives: dict[int, list[list[int]]] = {}

    def share(self, update: Update, batch: int) -> np.ndarray:
        """The pairs of a batch that this process trains on."""
        return self.processes.share(self.orders[update][batch])

    def likelihood(self, batch: int) -> Loss:
        pairs = self.share(Update.LIKELIHOOD, batch)
        replies = self._human_replies(pairs)
        loss = -self.generator(self._context(pairs), replies).sum()
        return Loss(loss, {"nats": loss.item(), "tokens": replies.lengths.sum().item()})

    def discrimination(self, batch: int, sampled_together: range) -> Loss:
        if batch not in self._negatives:
            self._negatives = self._sample_negatives(sampled_together)
        pairs, corpus = self.share(Update.DISCRIMINATOR, batch), self.examples.pairs
        columns = [[corpus.responses[pair] for pair in pairs], self._negatives[batch]]
        if self.settings.mismatched_negatives:
            whole = self.orders[Update.DISCRIMINATOR][batch]
            others = corpus.draw_mismatched(whole, np.random.default_rng((self.seed, 1, batch)))
            columns.append([corpus.responses[pair] for pair in self.processes.share(others)])
        logits = self._judge(
            self._context(pairs), [list(row) for row in zip(*columns, strict=True)]
        )
        counts = {
            "judged": 2.0 * len(pairs),
            "judged right": ((logits[:, 0] > 0).sum() + (logits[:, 1] <= 0).sum()).item(),
            "mismatched": logits[:, 2:].numel(),
            "mismatched caught": (logits[:, 2:] <= 0).sum().item(),
        }
        return Loss(discriminator_loss(logits), counts)

    def policy(self, batch: int) -> Loss:
        pairs, settings = self.share(Update.POLICY, batch), self.settings
        context = self._context(pairs)
        with without_dropout(self.generator):
            memory = self.generator.encoder(context)
            samples = self._sample(memory, self._uniforms(Update.POLICY, batch, settings.samples))
            with torch.no_grad():
                rewards = self._judge(context, samples).sigmoid()
            if self.ranker is not None:
                opinion = self._ranker_opinion(self.ranker, pairs, samples).to(rewards.device)
                rewards += settings.ranker_reward * opinion.clamp_max(settings.ranker_ceiling)
            if settings.flaw_penalty:
                rewards -= settings.flaw_penalty * self._flawed(pairs, samples).to(rewards.device)
            padded = pad_replies(samples, self.limit, self.generator.device)
            log_probs = self.generator.log_probs(memory, padded, settings.temperature)
            loss = policy_loss(log_probs, rewards)
            if settings.likelihood_weight:
                human = self.generator.log_probs(memory, self._human_replies(pairs))
                loss = loss - settings.likelihood_weight * human.sum()
        return Loss(loss, {"reward": rewards.sum().item(), "samples": rewards.numel()})

    def _context(self, pairs: np.ndarray) -> Context:
        messages = self.examples.pairs.message_of[pairs]
        return self.examples.prompts.context(messages, self.generator.device)

    def _human_replies(self, pairs: np.ndarray) -> Padded:
        replies = self.examples.pairs.responses.ended(pairs, self.limit)
        return Padded.of(replies, np.arange(len(pairs))[:, None], self.limit, self.generator.device)

    def _judge(self, context: Context, replies: list[list[list[int]]]) -> Tensor:
        judged = as_judged(replies, self.tokenizer, self.limit, self.generator.device)
        return self.discriminator(context, judged)

    def _ranker_opinion(
        self, ranker: Ranker, pairs: np.ndarray, samples: list[list[list[int]]]
    ) -> Tensor:
        """`(B, P)` from 0 to 1. A sample that scores as high as the human reply gets a half."""
        corpus = self.examples.pairs
        replies = [[corpus.responses[p], *group] for p, group in zip(pairs, samples, strict=True)]
        scores = torch.from_numpy(
            ranker_scores(
                ranker, self.tokenizer, corpus.messages, corpus.message_of[pairs], replies
            )
        )
        return (scores[:, 1:] - scores[:, :1]).sigmoid()

    def _flawed(self, pairs: np.ndarray, samples: list[list[list[int]]]) -> Tensor:
        corpus = self.examples.pairs
        rows = corpus.message_of[pairs]
        return torch.from_numpy(
            flawed_replies(corpus.messages, rows, samples, self.tokenizer, self.lexicon)
        )

    def _uniforms(self, update: Update, batch: int, samples: int) -> np.ndarray:
        random = np.random.default_rng((self.seed, 2 if update is Update.POLICY else 3, batch))
        shape = (len(self.orders[update][batch]), samples, self.limit)
        return self.processes.share(random.random(shape))

    def _sample(self, memory: Memory, uniforms: np.ndarray) -> list[list[list[int]]]:
        on_device = torch.from_numpy(uniforms).to(self.generator.device)
        drawn = sample(self.generator, memory, on_device, self.settings.temperature)
        return [[hypothesis.ids for hypothesis in group] for group in drawn]

    @torch.no_grad()
    def _sample_negatives(self, batches: range) -> dict[int, list[list[int]]]:
        """Sample for several batches at once: few replies are long, and each step has a cost."""
        shares = [self.share(Update.DISCRIMINATOR, batch) for batch in batches]
        pairs = np.concatenate(shares)
        uniforms = np.concatenate([self._uniforms(Update.DISCRIMINATOR, b, 1) for b in batches])
        widths = self.examples.prompts.widths[self.examples.pairs.message_of[pairs]]
        found: dict[int, list[int]] = {}
        with without_dropout(self.generator):
            for places in similar_batches(widths, _MESSAGES_IN_A_SAMPLING_BATCH):
                memory = self.generator.encoder(self._context(pairs[places]))
                for place, (ids,) in zip(
                    places, self._sample(memory, uniforms[places]), strict=True
                ):
                    found[place] = ids
        in_order = (found[place] for place in range(len(pairs)))
        return {
            batch: [next(in_order) for _ in share]
            for batch, share in zip(batches, shares, strict=True)
        }
