"""A split's pairs with their candidates, and the order in which they are trained on."""

from dataclasses import dataclass

import numpy as np

from onmt_reat.corpus.folder import PreparedFolder, candidates_file
from onmt_reat.corpus.tokenised import TokenisedPairs
from onmt_reat.decoding.prompts import Prompts, similar_batches
from onmt_reat.models.architecture import Architecture
from onmt_reat.retrieval.candidates import Candidate, CandidateFile

_BATCHES_IN_A_POOL = 256


@dataclass(frozen=True)
class Examples:
    pairs: TokenisedPairs
    prompts: Prompts

    @classmethod
    def load(cls, folder: PreparedFolder, split: str, architecture: Architecture) -> "Examples":
        pairs, messages = folder.tokenised(split), folder.messages(split)
        candidates: list[list[Candidate]] = [[]] * len(messages)
        if architecture.generator_candidates or architecture.discriminator_candidates:
            candidates = CandidateFile(folder.path / candidates_file(split)).retrieve(messages)
        return cls(pairs, Prompts.of(pairs.messages, candidates, folder.tokenizer, architecture))

    def lengths(self, with_responses: bool) -> np.ndarray:
        """`(pairs, sides)`: the lengths that the pairs of a batch should share."""
        sources = self.prompts.widths[self.pairs.message_of]
        if not with_responses:
            return sources
        limit = self.prompts.architecture.max_reply_tokens
        # A response's padding costs about twice as much: it pays for the attention over both.
        return np.column_stack([sources, 2 * np.minimum(self.pairs.responses.lengths, limit)])


class BatchOrder:
    """An endless series of batches, which holds every pair once in each epoch.

    Batch n depends only on the seed, so a run can resume from its step number alone.
    """

    def __init__(self, lengths: np.ndarray, batch_size: int, seed: tuple[int, ...]) -> None:
        self._lengths = lengths
        self._batch_size = batch_size
        self._seed = seed
        self._epoch: tuple[int, list[np.ndarray]] = (-1, [])
        self.batches_in_an_epoch = -(-len(lengths) // batch_size)

    def __getitem__(self, number: int) -> np.ndarray:
        epoch, place = divmod(number, self.batches_in_an_epoch)
        if self._epoch[0] != epoch:
            self._epoch = (epoch, self._draw_epoch(epoch))
        return self._epoch[1][place]

    def _draw_epoch(self, epoch: int) -> list[np.ndarray]:
        random = np.random.default_rng((*self._seed, epoch))
        shuffled = random.permutation(len(self._lengths))
        pool_size = self._batch_size * _BATCHES_IN_A_POOL
        batches = [
            pool[places]
            for pool in np.split(shuffled, range(pool_size, len(shuffled), pool_size))
            for places in similar_batches(self._lengths[pool], self._batch_size)
        ]
        return [batches[place] for place in random.permutation(len(batches))]
