"""What `reat index` has added and removed. It is kept with the index, and outlasts `prepare`."""

import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from onmt_reat.corpus.conversations import Pair
from onmt_reat.corpus.folder import INDEX_FOLDER, PreparedFolder
from onmt_reat.corpus.history import SEPARATOR
from onmt_reat.retrieval.index import stored_pairs
from onmt_reat.storage.atomic import stored_lines, write_lines
from onmt_reat.storage.digests import digest_value
from onmt_reat.storage.team import TEAM_FOLDER

_ADDED = "added.tsv"
_REMOVED = "removed.txt"


def caseless(text: str) -> str:
    """One spelling for the copies of a text that differ in case, width or kind of apostrophe."""
    return unicodedata.normalize("NFKC", text).casefold().replace("’", "'")


def turns(pair: Pair) -> list[str]:
    return [*pair.message.split(SEPARATOR), pair.response]


def _digests(text: str) -> set[str]:
    return set(map(digest_value, {caseless(text), text}))  # Earlier releases stored the second.


@dataclass(frozen=True)
class Edits:
    added: tuple[Pair, ...] = ()
    removed: frozenset[str] = frozenset()  # Digests only: the text itself may be what had to go.

    @staticmethod
    def home(folder: PreparedFolder) -> Path:
        """With no index, there is still feedback to remove."""
        return folder.path / (folder.index_name if folder.has_index else TEAM_FOLDER)

    @classmethod
    def of(cls, folder: PreparedFolder) -> "Edits":
        index = cls.home(folder)
        removed = frozenset(stored_lines(index / _REMOVED) if (index / _REMOVED).exists() else ())
        added: Iterable[Pair] = ()
        if (index / _ADDED).exists():
            added = (Pair(*line.rsplit(SEPARATOR, 1)) for line in stored_lines(index / _ADDED))
        elif index.name != INDEX_FOLDER and index.exists() and folder.has_pairs:
            prepared = set(folder.pairs("train"))  # An earlier release kept no list.
            added = (pair for pair in stored_pairs(index) if pair not in prepared)
        return cls(tuple(added), removed)

    def save(self, index: Path) -> None:
        write_lines(index / _ADDED, map(SEPARATOR.join, self.added))
        write_lines(index / _REMOVED, sorted(self.removed))

    def __bool__(self) -> bool:
        return bool(self.added or self.removed)

    def bars(self, text: str) -> bool:
        """Whether a reply, or any turn of a message, was removed."""
        return bool(self.removed) and any(
            not self.removed.isdisjoint(_digests(turn)) for turn in text.split(SEPARATOR)
        )

    def allowed(self, pairs: Iterable[Pair]) -> list[Pair]:
        """In a conversation, a reply is also in the messages of the next pairs."""
        return [pair for pair in pairs if not any(map(self.bars, pair))]

    def adding(self, pairs: Iterable[Pair]) -> "Edits":
        return replace(self, added=tuple(dict.fromkeys([*self.added, *self.allowed(pairs)])))

    def removing(self, texts: Iterable[str]) -> "Edits":
        removed = self.removed | {digest_value(caseless(text)) for text in texts}
        return Edits(removed=removed).adding(self.added)

    def restoring(self, texts: Iterable[str]) -> "Edits":
        return replace(self, removed=self.removed.difference(*map(_digests, texts)))
