"""The documents of section 3.4: one for each distinct training message, with its responses."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from onmt_reat.corpus.conversations import Pair
from onmt_reat.corpus.history import SEPARATOR, Kinship
from onmt_reat.corpus.splitting import responses_by_message
from onmt_reat.retrieval.lucene import Searcher, build_index
from onmt_reat.storage.atomic import stored_lines, write_lines

LUCENE_FOLDER = "lucene"
_MESSAGES = "messages.txt"
_RESPONSES = "responses.tsv"
# A conversation's other messages rank high, so a search goes deeper until enough others are left.
_SPARE_HITS = (20, 200, 2000)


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
    def build(path: Path, pairs: Iterable[Pair], searched: Callable[[str], str] = str) -> None:
        """`searched` gives the part of a message that Lucene sees."""
        documents = responses_by_message(pairs)
        write_lines(path / _MESSAGES, documents)
        write_lines(path / _RESPONSES, map("\t".join, documents.values()))
        build_index(path / LUCENE_FOLDER, map(searched, documents))

    def close(self) -> None:
        self._searcher.close()

    def responses(self, document: int) -> list[str]:
        return self._responses[document].split("\t")

    def newest_responses(self, document: int, count: int) -> list[str]:
        """The last `count`, so that one which was just added is among them."""
        return self._responses[document].rsplit("\t", count)[-count:]

    def by_words(self, messages: Sequence[str], count: int) -> list[list[int]]:
        # Lucene reads only the start of a long query, so the newest turn goes first.
        queries = [" ".join(message.split(SEPARATOR)[::-1]) for message in messages]
        return [[hit.document for hit in hits] for hits in self._searcher.search(queries, count)]

    def search(
        self,
        messages: Sequence[str],
        count: int,
        training: bool,
        kinship: Kinship | None = None,
        searcher: Callable[[list[int], int], list[list[int]]] | None = None,
    ) -> list[list[int]]:
        """Up to `count` documents for each message.

        A message's own document is left out in training, and otherwise comes first. BM25 does
        not promise that: a document with the same words, or with more of a rare one, may win.
        With `kinship`, the other documents of its conversation are left out too. `searcher`
        takes Lucene's place: it gets places in `messages`, and a count.
        """
        found: list[list[int]] = [[] for _ in messages]
        pending = list(range(len(messages)))
        for spare in _SPARE_HITS if kinship else (1,):
            if searcher:
                nearest = searcher(pending, count + spare)
            else:
                nearest = self.by_words([messages[place] for place in pending], count + spare)
            searched = dict(zip(pending, nearest, strict=True))
            for place, hits in searched.items():
                found[place] = self._allowed(messages[place], hits, training, kinship)[:count]
            full = (place for place, hits in searched.items() if len(hits) == count + spare)
            pending = [place for place in full if len(found[place]) < count]
        return found

    def _allowed(
        self, message: str, hits: list[int], training: bool, kinship: Kinship | None
    ) -> list[int]:
        own = self.document_of.get(message)
        documents = [document for document in hits if document != own]
        if kinship:
            documents = [d for d in documents if not kinship.related(message, self.messages[d])]
        return documents if own is None or training else [own, *documents]
