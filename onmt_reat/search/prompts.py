"""Messages and their candidates as token ids, from which batches are cut."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch

from onmt_reat.corpus.sequences import BOS, PAD, Sequences
from onmt_reat.corpus.tokenizers import Tokenizer
from onmt_reat.models.architecture import Architecture
from onmt_reat.models.inputs import Context, Padded
from onmt_reat.retrieval.candidates import Candidate


@dataclass(frozen=True)
class Prompts:
    messages: Sequences
    candidates: Sequences  # N for each message; an empty sequence is an empty slot.
    architecture: Architecture
    numeric: np.ndarray  # (vocabulary,) True for tokens that may be part of a number

    @classmethod
    def of(
        cls,
        messages: Sequences,
        candidates: Sequence[Sequence[Candidate]],
        tokenizer: Tokenizer,
        architecture: Architecture,
    ) -> "Prompts":
        count, slots = architecture.slot_count, []
        for found in candidates:
            texts = [candidate.response for candidate in found]
            if architecture.edits_a_prototype and found:
                texts = [found[0].response, found[0].matched_message]
            slots += (texts + [""] * count)[:count]
        return cls(messages, tokenizer.encode(slots), architecture, tokenizer.numeric)

    def __len__(self) -> int:
        return len(self.messages)

    def retrieved(self, row: int) -> list[list[int]]:
        """The retrieved responses of one message. An empty one is missing."""
        first = row * self.architecture.slot_count
        return [self.candidates[first + slot] for slot in range(self.architecture.candidate_count)]

    def cuts_message(self, row: int) -> bool:
        """Whether the length limit falls in the message itself, and not in an earlier turn."""
        ids, limit = self.messages[row], self.architecture.max_source_tokens
        return len(ids) > limit and BOS not in ids[: limit + 1]

    def context(self, rows: np.ndarray, device: torch.device) -> Context:
        count, limit = self.architecture.slot_count, self.architecture.max_source_tokens
        message = Padded.of(self.messages, rows[:, None], limit, device)
        slots = rows[:, None] * count + np.arange(count)
        candidates = Padded.of(self.candidates, slots, limit, device)
        # A number in a candidate is someone else's date, price or booking.
        numbers = torch.as_tensor(self.numeric, device=device)[candidates.ids]
        return Context(message, candidates, candidates.ids.masked_fill(numbers, PAD))

    @cached_property
    def widths(self) -> np.ndarray:
        """`(messages, 2)`: how many tokens the generator reads of a message, and of a candidate."""
        longest = self.candidates.lengths.reshape(-1, self.architecture.slot_count).max(1)
        both = np.stack(
            [self.messages.lengths, longest * self.architecture.generator_candidates], axis=1
        )
        return np.minimum(both, self.architecture.max_source_tokens)
