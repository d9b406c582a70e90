"""The retrieval-based method of section 3.4: search for K documents, re-rank, keep N."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from onmt_reat.corpus.folder import PreparedFolder
from onmt_reat.corpus.history import Kinship
from onmt_reat.corpus.tokenizers import Tokenizer
from onmt_reat.models.ranker import Ranker
from onmt_reat.retrieval.candidates import Candidate
from onmt_reat.retrieval.index import Index
from onmt_reat.retrieval.reranking import load_ranker, score_pairs

# With K, these bound the work for a message, whatever the corpus holds.
MOST_RESPONSES = 50  # Of each document.
MOST_CHARACTERS = 2_000  # Of each response: far more than the ranker's first tokens.


class Matches(NamedTuple):
    """The pairs of a message and a response that a ranker is to score."""

    responses: list[str]
    documents: np.ndarray  # (responses,)
    message_rows: np.ndarray  # (pairs,)
    response_rows: np.ndarray  # (pairs,)


@dataclass(frozen=True)
class Retriever(ABC):
    index: Index
    document_count: int
    candidate_count: int

    @abstractmethod
    def retrieve(
        self, messages: Sequence[str], training: bool = False, kinship: Kinship | None = None
    ) -> list[list[Candidate]]:
        """Up to N distinct responses for each normalised message, best first.

        In training a message gets none of its own responses, from any document. Otherwise
        nothing is left out, and the responses to an identical message come first.
        """

    def best(
        self,
        messages: Sequence[str],
        found: list[list[int]],
        training: bool,
        score: Callable[[Matches], np.ndarray],
    ) -> list[list[Candidate]]:
        """The best responses in the documents that were `found` for each message."""
        # Number the responses of all the documents found, and list each message's numbers.
        responses: list[str] = []
        document_of_response: list[int] = []
        rows_of_document = {}
        for document in sorted({document for documents in found for document in documents}):
            texts = self.index.newest_responses(document, MOST_RESPONSES)
            rows_of_document[document] = np.arange(len(responses), len(responses) + len(texts))
            responses += texts
            document_of_response += [document] * len(texts)
        if not responses:
            return [[] for _ in messages]
        pools = [
            np.concatenate([np.empty(0, np.int64), *(rows_of_document[d] for d in documents)])
            for documents in found
        ]

        sizes = [len(pool) for pool in pools]
        source, asked = np.array(document_of_response), np.repeat(np.arange(len(messages)), sizes)
        all_scores = score(Matches(responses, source, asked, np.concatenate(pools)))
        return [
            self._best(message, pool, scores, responses, source, training)
            for message, pool, scores in zip(
                messages, pools, np.split(all_scores, np.cumsum(sizes)[:-1]), strict=True
            )
        ]

    def _best(
        self,
        message: str,
        pool: np.ndarray,
        scores: np.ndarray,
        responses: list[str],
        source: np.ndarray,
        training: bool,
    ) -> list[Candidate]:
        own = self.index.document_of.get(message, -1)
        taken = set(self.index.responses(own)) if training and own >= 0 else set()
        best: list[Candidate] = []
        for place in np.lexsort((-scores, source[pool] != own)):
            response = responses[pool[place]]
            if response not in taken:
                taken.add(response)
                matched = self.index.messages[source[pool[place]]]
                best.append(Candidate(response, matched, round(float(scores[place]), 4)))
                if len(best) == self.candidate_count:
                    break
        return best


@dataclass(frozen=True)
class LuceneRetriever(Retriever):
    """The paper's: BM25, and a ranker that was trained on the corpus alone."""

    ranker: Ranker
    tokenizer: Tokenizer

    @classmethod
    def at(cls, folder: PreparedFolder, index: Path) -> "LuceneRetriever":
        sizes = folder.settings["documents"], folder.settings["candidates"]
        return cls(Index(index), *sizes, load_ranker(folder), folder.tokenizer)

    def retrieve(
        self, messages: Sequence[str], training: bool = False, kinship: Kinship | None = None
    ) -> list[list[Candidate]]:
        found = self.index.search(messages, self.document_count, training, kinship)
        return self.rerank(messages, found, training)

    def rerank(
        self, messages: Sequence[str], found: list[list[int]], training: bool
    ) -> list[list[Candidate]]:
        def score(matches: Matches) -> np.ndarray:
            responses = [text[:MOST_CHARACTERS] for text in matches.responses]
            sides = self.tokenizer.encode(messages), self.tokenizer.encode(responses)
            return score_pairs(self.ranker, *sides, matches.message_rows, matches.response_rows)

        return self.best(messages, found, training, score)
