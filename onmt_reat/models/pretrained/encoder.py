"""A pretrained sentence encoder, which turns messages and responses into vectors."""

import threading
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from transformers import AutoModel

from onmt_reat.corpus.batching import similar_batches
from onmt_reat.corpus.history import SEPARATOR
from onmt_reat.hardware import CPU, computing_in, cpu_has
from onmt_reat.models.int8 import INSTRUCTIONS
from onmt_reat.models.pretrained import hub

MOST_TOKENS = 128
_MOST_HISTORY_CHARACTERS = 160  # An earlier turn is read while the text is shorter than this.
_TEXTS_IN_A_BATCH = 32


def as_message(stored_message: str) -> str:
    """Newest first, so that the length limit cuts the oldest turn."""
    text, *earlier = stored_message.split(SEPARATOR)[::-1]
    for turn in earlier:
        text += f" | {turn}"[: max(0, _MOST_HISTORY_CHARACTERS - len(text))]
    return f"q: {text}"


def as_response(text: str) -> str:
    return f"a: {text}"


class SentenceEncoder(nn.Module):
    """A text's vector is the mean of its tokens' states, at length 1."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self._name = name
        # Fused attention gains nothing on texts this short, and is slow to train in bf16.
        self.network, self._tokenizer = hub.load(AutoModel, name, attn_implementation="eager")
        self._lock = threading.Lock()  # A tokenizer serves one thread at a time.
        self.eval()

    def forward(self, texts: Sequence[str], precision: torch.dtype = torch.float32) -> Tensor:
        """`(texts, size)`. Texts of similar length are read together, as padding is wasted work."""
        cut = [text[: 20 * MOST_TOKENS] for text in texts]
        lengths = np.array([len(text) for text in cut])
        batches = similar_batches(lengths[:, None], _TEXTS_IN_A_BATCH)
        if not batches:
            return torch.empty(0, self.network.config.hidden_size)
        with computing_in(precision, CPU):
            vectors = torch.cat([self._pooled([cut[row] for row in rows]) for rows in batches])
        return vectors[np.argsort(np.concatenate(batches))]

    def _pooled(self, texts: list[str]) -> Tensor:
        with self._lock:
            inputs = self._tokenizer(
                texts,
                max_length=MOST_TOKENS,
                truncation=True,
                padding=True,
                pad_to_multiple_of=4,  # oneDNN compiles a kernel for each shape.
                split_special_tokens=True,
                return_tensors="pt",
            )
        if not inputs["input_ids"].numel():  # Not every tokenizer gives an empty text a token.
            return torch.zeros(len(texts), self.network.config.hidden_size)
        states = self.network(**inputs).last_hidden_state.float()
        return nn.functional.normalize((states * inputs["attention_mask"].unsqueeze(-1)).sum(1))

    def quantised(self) -> "SentenceEncoder":
        """Inference-only, and with 8-bit layers if this CPU has the instructions."""
        from onmt_reat.models.pretrained.int8 import quantise  # Slow to import.

        self.requires_grad_(False)
        if cpu_has(INSTRUCTIONS):
            quantise(self.network)
        return self

    def save(self, folder: Path) -> None:
        hub.save(self.network, self._tokenizer, folder, self._name)
