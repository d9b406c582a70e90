"""A split's pairs, each with its prompt."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from onmt_reat.corpus.folder import PROTOTYPES_FILE, PreparedFolder
from onmt_reat.corpus.sequences import EOS
from onmt_reat.corpus.tokenised import TokenisedPairs
from onmt_reat.corpus.tokenizers import Tokenizer
from onmt_reat.errors import ReatError
from onmt_reat.models.architecture import Architecture
from onmt_reat.models.blanks import Blanks
from onmt_reat.models.interface import Generator
from onmt_reat.models.texts import Earlier, Prompt, Response, take
from onmt_reat.retrieval.candidates import Candidate, CandidateFile, read_candidates


@dataclass(frozen=True)
class Examples:
    prompts: list[Prompt]
    prompt_of: np.ndarray  # (pairs,)
    texts: list[str]  # Of each pair's response.
    pairs: TokenisedPairs
    tokenizer: Tokenizer
    blanks: Blanks | None  # They are made as they are needed: a short run reads few of the pairs.

    @classmethod
    def load(cls, folder: PreparedFolder, split: str, architecture: Architecture) -> "Examples":
        pairs = folder.tokenised(split)
        if architecture.edits_a_prototype and split == "train":
            prompts, prompt_of = prototype_prompts(folder), np.arange(len(pairs))
        else:
            messages, prompt_of = folder.messages(split), pairs.message_of
            found: list[list[Candidate]] = [[]] * len(messages)
            if architecture.reat_generator_candidates or architecture.reat_discriminator_candidates:
                found = CandidateFile.of(folder, split).retrieve(messages)
            prompts = list(map(Prompt.of, messages, found))
        texts = [pair.response for pair in folder.pairs(split)]
        return cls(
            prompts, prompt_of, texts, pairs, folder.tokenizer, Blanks.of(architecture, folder)
        )

    def __len__(self) -> int:
        return len(self.prompt_of)

    def prompts_at(self, rows: np.ndarray) -> list[Prompt]:
        return self.as_read(take(self.prompts, rows))

    def stored_prompts_of(self, pairs: np.ndarray) -> list[Prompt]:
        return take(self.prompts, self.prompt_of[pairs])

    def as_read(self, prompts: list[Prompt]) -> list[Prompt]:
        """Stored prompts as a model reads them."""
        return list(map(self.blanks.in_prompt, prompts)) if self.blanks else prompts

    def prompts_of(self, pairs: np.ndarray) -> list[Prompt]:
        return self.prompts_at(self.prompt_of[pairs])

    def responses_of(self, pairs: np.ndarray) -> list[Response]:
        """What people wrote, with the ids that `prepare` stored."""
        responses = [
            Response(self.texts[pair], True, [*self.pairs.responses[pair], EOS], self.tokenizer)
            for pair in pairs
        ]
        if self.blanks is None:
            return responses
        return list(map(self.blanks.in_response, responses, self.stored_prompts_of(pairs)))

    def earlier_replies(self, pairs: np.ndarray) -> Earlier:
        """The responding side's earlier turns, but for any that may not be learnt from."""

        def targets(turns: tuple[str, ...]) -> Iterator[tuple[int, Response]]:
            for place in range(len(turns) - 2, 0, -2):
                if turns[place] in self._responses:
                    said, before = Response(turns[place]), Prompt(turns[:place])
                    yield place, self.blanks.in_response(said, before) if self.blanks else said

        return [dict(targets(one.turns)) for one in self.stored_prompts_of(pairs)]

    @cached_property
    def _responses(self) -> set[str]:
        return set(self.texts)

    def lengths(self, generator: Generator) -> np.ndarray:
        """`(pairs, sides)`: the lengths that a batch should share. The response's is last."""
        limit = generator.architecture.tgt_seq_length_trunc
        # A response's padding costs about twice as much: it pays for the attention over both.
        responses = 2 * np.minimum(self.pairs.responses.lengths, limit)
        return np.column_stack([generator.widths(self.prompts)[self.prompt_of], responses])


def prototype_prompts(folder: PreparedFolder) -> list[Prompt]:
    """Each pair has a prototype of its own, and so a prompt of its own."""
    path = folder.path / PROTOTYPES_FILE
    if not path.exists():
        raise ReatError(f"this run needs {path}: run `reat prepare` again, adding --prototypes")
    records = list(read_candidates(path, folder))
    if [message for message, _ in records] != [pair.message for pair in folder.pairs("train")]:
        raise ReatError(f"{path} does not follow train.src: it is from another corpus")
    return [Prompt.of(*record) for record in records]
