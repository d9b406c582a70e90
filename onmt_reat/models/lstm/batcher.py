"""Tokenises and pads prompts."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import batched, chain

import numpy as np
import torch

from onmt_reat.corpus.sequences import PAD
from onmt_reat.corpus.tokenizers import Tokenizer
from onmt_reat.models.architecture import Architecture
from onmt_reat.models.inputs import Padded
from onmt_reat.models.lstm.batch import Batch
from onmt_reat.models.texts import Prompt, encode_once
from onmt_reat.models.tokens import message_ids


@dataclass(frozen=True)
class Batcher:
    architecture: Architecture
    tokenizer: Tokenizer

    def __call__(self, prompts: Sequence[Prompt], device: torch.device) -> Batch:
        limit = self.architecture.src_seq_length_trunc
        messages = [[ids] for ids in message_ids(prompts, self.tokenizer)]
        candidates = Padded.grouped(self._slots(prompts), limit, device)
        # A number in a candidate is someone else's date, price or booking.
        numbers = torch.as_tensor(self.tokenizer.numeric, device=device)[candidates.ids]
        quotable = candidates.ids.masked_fill(numbers, PAD)
        return Batch(Padded.grouped(messages, limit, device), candidates, quotable)

    def widths(self, prompts: Sequence[Prompt]) -> np.ndarray:
        """`(B, 2)`: how many tokens the generator reads of a message, and of a candidate."""
        reads = self.architecture.reat_generator_candidates
        sides = zip(message_ids(prompts, self.tokenizer), self._slots(prompts), strict=True)
        widths = [(len(message), reads * max(map(len, slots))) for message, slots in sides]
        return np.minimum(np.reshape(widths, (-1, 2)), self.architecture.src_seq_length_trunc)

    def _slots(self, prompts: Sequence[Prompt]) -> list[tuple[np.ndarray, ...]]:
        """Edit reads one candidate and, in a second slot, the message that it answered."""
        edits = self.architecture.edits_a_prototype
        count = 2 if edits else self.architecture.candidate_count

        def texts(prompt: Prompt) -> tuple[str, ...]:
            own = prompt.candidates[:1] + prompt.matched_messages if edits else prompt.candidates
            return (own + ("",) * count)[:count]

        def encode(new: list[Prompt]) -> list[tuple[np.ndarray, ...]]:
            ids = self.tokenizer.encode(list(chain.from_iterable(map(texts, new))))
            return list(batched(ids.rows(), count))

        return encode_once(prompts, (self.tokenizer, edits, count), encode)
