"""The losses of section 3.1. Each is a sum over the messages of a batch."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import logsigmoid

from onmt_reat.corpus.sequences import Sequences
from onmt_reat.corpus.tokenizers import Tokenizer
from onmt_reat.models.inputs import Padded


def discriminator_loss(logits: Tensor) -> Tensor:
    """Equation 1. Column 0 of `logits` is the human reply; the negatives share a weight of 1."""
    return -(logsigmoid(logits[:, 0]) + logsigmoid(-logits[:, 1:]).mean(1)).sum()


def policy_loss(log_probs: Tensor, rewards: Tensor) -> Tensor:
    """A loss whose gradient is equation 5, averaged over the P samples of `(B, P)` arguments.

    With several samples, each has the mean reward of the others as its baseline.
    """
    samples = rewards.shape[1]
    if samples > 1:
        rewards = rewards - (rewards.sum(1, keepdim=True) - rewards) / (samples - 1)
    return -(rewards.detach() * log_probs).mean(1).sum()


def pad_replies(
    replies: Sequence[Sequence[Sequence[int]]], limit: int, device: torch.device
) -> Padded:
    """`(B, P, T)` from P replies for each message."""
    flat = Sequences.of([reply for group in replies for reply in group])
    return Padded.of(flat, np.arange(len(flat)).reshape(len(replies), -1), limit, device)


def as_judged(
    replies: Sequence[Sequence[Sequence[int]]],
    tokenizer: Tokenizer,
    limit: int,
    device: torch.device,
) -> Padded:
    """The one form in which every reply, human or generated, reaches the discriminator.

    It could otherwise tell them apart by an end token, a length or an unusual spelling in
    subwords, and the generator would learn nothing about what to say.
    """
    canonical = [[tokenizer.canonical(reply[:limit]) for reply in group] for group in replies]
    return pad_replies(canonical, limit, device)
