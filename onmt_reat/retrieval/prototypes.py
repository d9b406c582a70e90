"""Edit's training prototypes: for each pair, another pair with a similar response."""

from collections.abc import Iterator, Sequence
from functools import lru_cache

from onmt_reat.corpus.conversations import Pair
from onmt_reat.retrieval.candidates import Candidate, CandidateFile
from onmt_reat.retrieval.lucene import temporary_searcher, terms

SEARCHED_RESPONSES = 30
LEAST_OVERLAP, MOST_OVERLAP = 0.3, 0.7  # Less is unrelated, and more would teach copying.
_PAIRS_AT_A_TIME = 8192


def find_prototypes(pairs: Sequence[Pair], candidates: CandidateFile) -> Iterator[list[Candidate]]:
    """The best hit within the bounds of word Jaccard, whose score it takes.

    A pair with no such hit gets its message's best candidate, as at test time, so that Edit is
    trained on the same pairs as every other system.
    """
    messages_of: dict[str, list[str]] = {}
    for message, response in dict.fromkeys(pairs):
        messages_of.setdefault(response, []).append(message)
    responses = list(messages_of)
    word_set = lru_cache(maxsize=1 << 16)(lambda text: frozenset(terms(text).split()))

    def prototype(pair: Pair, similar: list[str]) -> list[Candidate]:
        own = word_set(pair.response)
        for response in similar:
            overlap = len(own & word_set(response)) / len(own | word_set(response))
            other = next((m for m in messages_of[response] if m != pair.message), None)
            if other and LEAST_OVERLAP <= overlap <= MOST_OVERLAP:
                return [Candidate(response, other, round(overlap, 4))]
        return candidates.retrieve([pair.message])[0][:1]

    with temporary_searcher(responses) as searcher:
        for start in range(0, len(pairs), _PAIRS_AT_A_TIME):
            part = pairs[start : start + _PAIRS_AT_A_TIME]
            found = searcher.search([pair.response for pair in part], SEARCHED_RESPONSES)
            for pair, hits in zip(part, found, strict=True):
                yield prototype(pair, [responses[hit.document] for hit in hits])
