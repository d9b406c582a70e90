"""The documents of section 3.4: one for each distinct training message, with its responses."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from onmt_reat.corpus.conversations import Pair
from onmt_reat.corpus.history import Kinship
from onmt_reat.corpus.splitting import responses_by_message
from onmt_reat.retrieval.lucene import Searcher, build_index
from onmt_reat.storage.atomic import stored_lines, write_lines

LUCENE_FOLDER = "lucene"
_MESSAGES = "messages.txt"
_RESPONSES = "responses.tsv"
_SPARE_HITS = 20  # A conversation's other messages share its turns, so they rank high.


def stored_pairs(path: Path) -> Iterator[Pair]:
    documents = zip(stored_lines(path / _MESSAGES), stored_lines(path / _RESPONSES), strict=True)
    return (Pair(message, text) for message, joined in documents for text in joined.split("\t"))


class Index:
    def __init__(self, path: Path) -> None:
        self.messages = list(stored_lines(path / _MESSAGES))
        self.document_of = {message: number for number, message in enumerate(self.messages)}
        self._responses = list(stored_lines(path / _RESPONSES))
        self._searcher = Searcher(path / LUCENE_FOLDER)

    @staticmethod
    def build(path: Path, pairs: Iterable[Pair]) -> None:
        documents = responses_by_message(pairs)
        write_lines(path / _MESSAGES, documents)
        write_lines(path / _RESPONSES, map("\t".join, documents.values()))
        build_index(path / LUCENE_FOLDER, documents)

    def close(self) -> None:
        self._searcher.close()

    def responses(self, document: int) -> list[str]:
        return self._responses[document].split("\t")

    def search(
        self, messages: Sequence[str], count: int, training: bool, kinship: Kinship | None = None
    ) -> list[list[int]]:
        """Up to `count` documents for each message.

        A message's own document is left out in training, and otherwise comes first. BM25 does
        not promise that: a document with the same words, or with more of a rare one, may win.
        With `kinship`, the other documents of its conversation are left out too.
        """
        found = []
        searched = self._searcher.search(messages, count + (_SPARE_HITS if kinship else 1))
        for message, hits in zip(messages, searched, strict=True):
            own = self.document_of.get(message)
            documents = [hit.document for hit in hits if hit.document != own]
            if kinship:
                documents = [d for d in documents if not kinship.related(message, self.messages[d])]
            if own is not None and not training:
                documents.insert(0, own)
            found.append(documents[:count])
        return found
