"""Reads finished replies again, for their attention weights and the discriminator's opinion."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from onmt_reat.corpus.sequences import BOS, EOS
from onmt_reat.corpus.tokenizers import Tokenizer
from onmt_reat.models.decoder import Unrolling
from onmt_reat.models.discriminator import Discriminator
from onmt_reat.models.generator import Generator
from onmt_reat.models.inputs import Context, Padded
from onmt_reat.responding.results import AttentionMap, Reply, SourceAttention
from onmt_reat.scoring.judged import as_judged, pad_replies


@torch.no_grad()
def explain(
    generator: Generator,
    discriminator: Discriminator | None,
    tokenizer: Tokenizer,
    context: Context,
    ids: list[list[list[int]]],
    replies: list[list[Reply]],
) -> list[list[Reply]]:
    """`replies`, whose tokens are `ids`, with their `probability` and `attention` filled in."""
    device, limit = generator.device, generator.architecture.max_reply_tokens
    paths = max(map(len, ids))
    ids = [group + group[:1] * (paths - len(group)) for group in ids]  # A batch is rectangular.
    probabilities = [[None] * len(group) for group in ids]
    if discriminator is not None:
        probabilities = (
            discriminator(context, as_judged(ids, tokenizer, limit, device)).sigmoid().tolist()
        )

    previous = [[[BOS, *reply[:-1]] for reply in group] for group in ids]
    padded = pad_replies(previous, max(len(reply) for group in ids for reply in group), device)
    decoder = Unrolling(generator.decoder, generator.encoder(context), paths, traced=True)
    decoder.read(padded.ids)
    weights = decoder.attention_weights()

    def attention(row: int, path: int) -> AttentionMap:
        tokens = [token for token in ids[row][path] if token != EOS]
        reply_words, reply_members = _words(tokenizer, tokens)
        # A generated word gets the mean of its pieces' weights, and a source word their sum.
        averaging = reply_members / reply_members.sum(1, keepdims=True)

        def source(name: str, texts: Padded, slot: int) -> SourceAttention:
            length = int(texts.lengths[row, slot])
            words, members = _words(tokenizer, texts.ids[row, slot, :length].tolist())
            alpha, beta = (_array(part[row, slot, path, : len(tokens)]) for part in weights[name])
            by_word = averaging @ alpha[:, :length] @ members.T
            return SourceAttention(
                words, by_word.round(4).tolist(), (averaging @ beta).round(4).tolist()
            )

        present = int((context.candidates.lengths[row] > 0).sum()) if "candidates" in weights else 0
        return AttentionMap(
            reply_words,
            source("message", context.message, 0) if "message" in weights else None,
            [source("candidates", context.candidates, slot) for slot in range(present)],
        )

    return [
        [
            replace(reply, probability=probabilities[row][path], attention=attention(row, path))
            for path, reply in enumerate(group)
        ]
        for row, group in enumerate(replies)
    ]


def _array(tensor: Tensor) -> np.ndarray:
    return tensor.double().cpu().numpy()


def _words(tokenizer: Tokenizer, ids: list[int]) -> tuple[list[str], np.ndarray]:
    """The words that tokens make, and a `(words, tokens)` matrix of which belong to which."""
    starts = np.array(tokenizer.word_starts(ids), dtype=bool)
    members = np.cumsum(starts) - 1 == np.arange(starts.sum())[:, None]
    return [tokenizer.decode(np.array(ids)[row].tolist()) for row in members], members.astype(float)
