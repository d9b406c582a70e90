"""A split's pairs as token ids, stored once and memory-mapped afterwards."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from onmt_reat.corpus.conversations import Pair
from onmt_reat.corpus.sequences import Sequences
from onmt_reat.corpus.splitting import distinct_messages
from onmt_reat.corpus.tokenizers import Tokenizer
from onmt_reat.storage.formats import TOKENS
from onmt_reat.storage.tensors import TensorFile, save_tensors


@dataclass(frozen=True)
class TokenisedPairs:
    messages: Sequences  # One for each distinct message.
    responses: Sequences  # One for each pair.
    message_of: np.ndarray  # (pairs,) the row of each pair's message

    @classmethod
    def of(cls, pairs: Sequence[Pair], tokenizer: Tokenizer) -> "TokenisedPairs":
        messages = distinct_messages(pairs)
        row_of = {message: row for row, message in enumerate(messages)}
        return cls(
            tokenizer.encode(messages),
            tokenizer.encode([pair.response for pair in pairs]),
            np.array([row_of[pair.message] for pair in pairs], np.int64),
        )

    def __len__(self) -> int:
        return len(self.message_of)

    def draw_mismatched(self, pairs: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """For each of these pairs, a random pair with another message. There must be one."""
        drawn = pairs.copy()
        while (same := self.message_of[drawn] == self.message_of[pairs]).any():
            drawn[same] = random.integers(len(self), size=same.sum())
        return drawn

    def save(self, path: Path) -> None:
        arrays = {
            "message_ids": self.messages.ids,
            "message_lengths": self.messages.lengths,
            "response_ids": self.responses.ids,
            "response_lengths": self.responses.lengths,
            "message_of": self.message_of,
        }
        save_tensors(path, TOKENS, {name: torch.from_numpy(a) for name, a in arrays.items()})

    @classmethod
    def load(cls, path: Path) -> "TokenisedPairs":
        arrays = {name: value.numpy() for name, value in TensorFile(path, TOKENS).tensors().items()}
        return cls(
            Sequences(arrays["message_ids"], arrays["message_lengths"]),
            Sequences(arrays["response_ids"], arrays["response_lengths"]),
            arrays["message_of"],
        )
