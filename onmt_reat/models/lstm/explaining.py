"""Attention weights over tokens, as maps over words."""

import numpy as np
from torch import Tensor

from onmt_reat.corpus.sequences import EOS
from onmt_reat.corpus.tokenizers import Tokenizer
from onmt_reat.models.inputs import Padded
from onmt_reat.models.interface import AttentionMap, SourceAttention
from onmt_reat.models.lstm.attention import Weights
from onmt_reat.models.lstm.batch import Batch
from onmt_reat.models.texts import Responses


def attention_maps(
    weights: dict[str, Weights], batch: Batch, responses: Responses, tokenizer: Tokenizer
) -> list[list[AttentionMap]]:
    def attention(row: int, path: int) -> AttentionMap:
        tokens = [token for token in responses[row][path].ids if token != EOS]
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

        present = int((batch.candidates.lengths[row] > 0).sum()) if "candidates" in weights else 0
        return AttentionMap(
            reply_words,
            source("message", batch.message, 0) if "message" in weights else None,
            [source("candidates", batch.candidates, slot) for slot in range(present)],
        )

    return [
        [attention(row, path) for path in range(len(group))] for row, group in enumerate(responses)
    ]


def _array(tensor: Tensor) -> np.ndarray:
    return tensor.double().cpu().numpy()


def _words(tokenizer: Tokenizer, ids: list[int]) -> tuple[list[str], np.ndarray]:
    """The words that tokens make, and a `(words, tokens)` matrix of which belong to which."""
    starts = np.array(tokenizer.word_starts(ids), dtype=bool)
    members = np.cumsum(starts) - 1 == np.arange(starts.sum())[:, None]
    return [tokenizer.decode(np.array(ids)[row].tolist()) for row in members], members.astype(float)
