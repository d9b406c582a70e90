"""A split's pairs with their candidates."""

from dataclasses import dataclass

import numpy as np

from onmt_reat.corpus.folder import PreparedFolder, candidates_file
from onmt_reat.corpus.tokenised import TokenisedPairs
from onmt_reat.decoding.prompts import Prompts
from onmt_reat.models.architecture import Architecture
from onmt_reat.retrieval.candidates import Candidate, CandidateFile


@dataclass(frozen=True)
class Examples:
    pairs: TokenisedPairs
    prompts: Prompts

    @classmethod
    def load(cls, folder: PreparedFolder, split: str, architecture: Architecture) -> "Examples":
        pairs, messages = folder.tokenised(split), folder.messages(split)
        candidates: list[list[Candidate]] = [[]] * len(messages)
        if architecture.generator_candidates or architecture.discriminator_candidates:
            candidates = CandidateFile(
                folder.path / candidates_file(split), folder.masker
            ).retrieve(messages)
        return cls(pairs, Prompts.of(pairs.messages, candidates, folder.tokenizer, architecture))

    def lengths(self, with_responses: bool) -> np.ndarray:
        """`(pairs, sides)`: the lengths that the pairs of a batch should share."""
        sources = self.prompts.widths[self.pairs.message_of]
        if not with_responses:
            return sources
        limit = self.prompts.architecture.max_reply_tokens
        # A response's padding costs about twice as much: it pays for the attention over both.
        return np.column_stack([sources, 2 * np.minimum(self.pairs.responses.lengths, limit)])
