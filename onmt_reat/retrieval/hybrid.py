"""The retriever of a folder that was prepared with `--encoder`."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from onmt_reat.corpus.folder import PreparedFolder
from onmt_reat.corpus.history import Kinship, last_turn
from onmt_reat.retrieval.candidates import Candidate
from onmt_reat.retrieval.index import Index
from onmt_reat.retrieval.retriever import Matches, Retriever
from onmt_reat.retrieval.semantic import Vectors, load_encoder

MESSAGE_WEIGHT = 0.5  # In a candidate's score: how like the message is the one that it answered.
_MATCHES_IN_A_BLOCK = 65_536


@dataclass(frozen=True)
class HybridRetriever(Retriever):
    """K documents by their words and K by their meaning, all ranked by the encoder."""

    vectors: Vectors

    @classmethod
    def at(cls, folder: PreparedFolder, index: Path) -> "HybridRetriever":
        sizes = folder.settings["documents"], folder.settings["candidates"]
        return cls(Index(index), *sizes, Vectors(load_encoder(folder), index))

    def retrieve(
        self, messages: Sequence[str], training: bool = False, kinship: Kinship | None = None
    ) -> list[list[Candidate]]:
        vectors, index = self.vectors, self.index
        queries = vectors.of_messages(messages)

        def by_words(places: list[int], count: int) -> list[list[int]]:
            return index.by_words([last_turn(messages[place]) for place in places], count)

        def by_meaning(places: list[int], count: int) -> list[list[int]]:
            nearest = vectors.nearest(queries[places], count)
            return [found if messages[p] else [] for p, found in zip(places, nearest, strict=True)]

        def score(matches: Matches) -> np.ndarray:
            keys = vectors.of_responses(matches.responses)
            keys.lerp_(vectors.documents[matches.documents], MESSAGE_WEIGHT)
            sides = (torch.from_numpy(rows).split(_MATCHES_IN_A_BLOCK) for rows in matches[2:])
            blocks = zip(*sides, strict=True)
            return torch.cat([(queries[m] * keys[r]).sum(1) for m, r in blocks]).numpy()

        words, meaning = (
            index.search(messages, self.document_count, training, kinship, searcher)
            for searcher in (by_words, by_meaning)
        )
        found = [
            list(dict.fromkeys(one + other)) for one, other in zip(meaning, words, strict=True)
        ]
        return self.best(messages, found, training, score)
