"""The losses of section 3.1. Each is a sum over the messages of a batch."""

from torch import Tensor
from torch.nn.functional import logsigmoid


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
