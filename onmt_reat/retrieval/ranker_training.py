"""Trains the ranker to put a message's own response above those of other messages."""

import logging

import numpy as np
import torch

from onmt_reat.corpus.batching import BatchOrder
from onmt_reat.corpus.tokenised import TokenisedPairs
from onmt_reat.hardware import CPU, choose_precision, fastest_adam
from onmt_reat.models.inputs import Padded
from onmt_reat.models.matching import score_groups
from onmt_reat.models.ranker import MAX_TOKENS, Ranker

log = logging.getLogger(__name__)

GROUP = 12  # Each message has the other responses of its group as negatives.
BATCH_SIZE = 5 * GROUP
MOST_EPOCHS = 5
STEPS_FOR_THE_ROOT = 40  # Of an epoch's batches: a larger corpus needs fewer passes.
LEARNING_RATE = 4e-3
MARGIN = 1.0
EMBEDDING_LENGTH = 1.4


def train_ranker(
    pairs: TokenisedPairs, embeddings: torch.Tensor, most_steps: int, seed: int
) -> Ranker:
    torch.manual_seed(seed)
    ranker = Ranker(*embeddings.shape)
    ranker.embeddings.load(embeddings * EMBEDDING_LENGTH)
    ranker.embeddings.precision = choose_precision("auto", CPU)
    optimiser = fastest_adam(ranker, LEARNING_RATE)
    # Responses are not grouped by length: the negatives would then share the right one's.
    order = BatchOrder(pairs.messages.lengths[pairs.message_of, None], BATCH_SIZE, (seed,))
    epoch = order.batches_in_an_epoch
    steps = min(most_steps, MOST_EPOCHS * epoch, round(STEPS_FOR_THE_ROOT * epoch**0.5))
    losses = []
    for step in range(steps):
        optimiser.param_groups[0]["lr"] = LEARNING_RATE * min(1, 2 * (1 - step / steps))
        loss = _hinge_loss(ranker, pairs, np.random.default_rng(step).permutation(order[step]))
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        losses.append(loss.item())
        if (step + 1) % 250 == 0:
            log.info(f"  step {step + 1}/{steps}, hinge loss {np.mean(losses[-250:]):.3f}")
    ranker.embeddings.precision = None
    return ranker.eval()


def _hinge_loss(ranker: Ranker, pairs: TokenisedPairs, rows: np.ndarray) -> torch.Tensor:
    message_rows = pairs.message_of[rows]
    messages = ranker.encode(Padded.of(pairs.messages, message_rows, MAX_TOKENS, CPU))
    responses = ranker.encode(Padded.of(pairs.responses, rows, MAX_TOKENS, CPU))
    scores = score_groups(ranker, zip(messages.split(GROUP), responses.split(GROUP), strict=True))
    groups, documents = torch.arange(len(rows)) // GROUP, torch.from_numpy(message_rows)
    asked, said = (groups[:, None] == groups).nonzero(as_tuple=True)
    mismatched = documents[asked] != documents[said]
    losses = (MARGIN - scores[asked == said][asked] + scores).relu() * mismatched
    return losses.sum() / ((GROUP - 1) * len(rows))
