"""Replies as tensors, for the generator to score and for the other models to judge."""

from collections.abc import Sequence

import numpy as np
import torch

from onmt_reat.corpus.sequences import Sequences
from onmt_reat.corpus.tokenizers import Tokenizer
from onmt_reat.models.inputs import Padded
from onmt_reat.models.ranker import Ranker
from onmt_reat.retrieval.reranking import score_pairs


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


def ranker_scores(
    ranker: Ranker,
    tokenizer: Tokenizer,
    messages: Sequences,
    rows: np.ndarray,
    replies: Sequence[Sequence[Sequence[int]]],
) -> np.ndarray:
    """`(B, P)`, for P replies to each of these rows of `messages`."""
    flat = Sequences.of([tokenizer.canonical(reply) for group in replies for reply in group])
    asked = np.repeat(rows, len(flat) // len(rows))
    return score_pairs(ranker, messages, flat, asked, np.arange(len(flat))).reshape(len(rows), -1)
