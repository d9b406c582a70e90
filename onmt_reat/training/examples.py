"""A split's pairs with their candidates."""

from dataclasses import dataclass

import numpy as np

from onmt_reat.corpus.folder import PROTOTYPES_FILE, PreparedFolder
from onmt_reat.corpus.sequences import Sequences
from onmt_reat.corpus.tokenised import TokenisedPairs
from onmt_reat.errors import ReatError
from onmt_reat.models.architecture import Architecture
from onmt_reat.retrieval.candidates import Candidate, CandidateFile, read_candidates
from onmt_reat.search.prompts import Prompts


@dataclass(frozen=True)
class Examples:
    pairs: TokenisedPairs
    prompts: Prompts

    @classmethod
    def load(cls, folder: PreparedFolder, split: str, architecture: Architecture) -> "Examples":
        if architecture.edits_a_prototype and split == "train":
            return cls._with_prototypes(folder, architecture)
        pairs, messages = folder.tokenised(split), folder.messages(split)
        candidates: list[list[Candidate]] = [[]] * len(messages)
        if architecture.generator_candidates or architecture.discriminator_candidates:
            candidates = CandidateFile.of(folder, split).retrieve(messages)
        return cls(pairs, Prompts.of(pairs.messages, candidates, folder.tokenizer, architecture))

    @classmethod
    def _with_prototypes(cls, folder: PreparedFolder, architecture: Architecture) -> "Examples":
        """Each pair has a prototype of its own, and so a prompt of its own."""
        path, pairs = folder.path / PROTOTYPES_FILE, folder.tokenised("train")
        if not path.exists():
            raise ReatError(f"Edit needs {path}: run `reat prepare` again, adding --prototypes")
        records = list(read_candidates(path, folder))
        if [message for message, _ in records] != [pair.message for pair in folder.pairs("train")]:
            raise ReatError(f"{path} does not follow train.src: it is from another corpus")
        messages = Sequences.of([pairs.messages[row] for row in pairs.message_of])
        prompts = Prompts.of(
            messages, [found for _, found in records], folder.tokenizer, architecture
        )
        return cls(TokenisedPairs(messages, pairs.responses, np.arange(len(pairs))), prompts)

    def lengths(self, with_responses: bool) -> np.ndarray:
        """`(pairs, sides)`: the lengths that the pairs of a batch should share."""
        sources = self.prompts.widths[self.pairs.message_of]
        if not with_responses:
            return sources
        limit = self.prompts.architecture.max_reply_tokens
        # A response's padding costs about twice as much: it pays for the attention over both.
        return np.column_stack([sources, 2 * np.minimum(self.pairs.responses.lengths, limit)])
