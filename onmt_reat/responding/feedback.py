"""What agents did with suggestions. It is kept masked, and the replies that they sent recur."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import regex

from onmt_reat.corpus.conversations import Pair
from onmt_reat.corpus.folder import PreparedFolder
from onmt_reat.corpus.history import last_turn
from onmt_reat.errors import ReatError
from onmt_reat.models.blanks import Blanks
from onmt_reat.responding.results import KINDS
from onmt_reat.retrieval.edits import Edits
from onmt_reat.storage.team import TeamStore

WRITTEN = "written"  # The agent's own reply. It says nothing of any suggestion.
ACTIONS = ("sent", "edited", "dismissed", WRITTEN)
MOST_CHARACTERS = 20_000  # Of the turns that are kept, of the suggestion, and of the sent reply.
MOST_RECALLED = 5_000  # The newest sent replies. `reat fit --from` indexes them all.
_STAMP = "feedback"

# A reply no longer counts once it was dismissed or edited for the same message, with blanks or not.
_SENT = """
    SELECT id, message, sent, encoder, vector FROM feedback AS own
    WHERE sent IS NOT NULL AND NOT EXISTS (
        SELECT 1 FROM feedback
        WHERE message = own.message AND id > own.id AND action IN ('edited', 'dismissed')
            AND is_shown_as(own.sent, suggestion)
    ) AND (kind != 'approved' OR action = 'edited' OR ?)
    ORDER BY id DESC LIMIT ?"""


def is_shown_as(folder: PreparedFolder, text: str, shown: str | None) -> bool:
    """Whether a stored text differs from a shown one only in the details at its blanks."""
    if shown is None or text == shown:
        return text == shown
    pieces = regex.split(r"\[[a-z]+\]", shown)
    is_likely = len(pieces) > 1 and all(piece in text for piece in pieces)
    return is_likely and Blanks(folder, ()).beyond([shown], text) == shown


class Encoding(NamedTuple):
    name: str  # Vectors under another name are not used.
    encode: Callable[[Sequence[str]], np.ndarray]


class Feedback:
    def __init__(self, folder: PreparedFolder) -> None:
        self._folder = folder
        self._store = TeamStore(folder.path)

    def record(
        self,
        turns: Sequence[str],
        suggestion: str | None = None,
        kind: str | None = None,
        action: str = WRITTEN,
        sent: str | None = None,
    ) -> None:
        """`turns` are oldest first. `sent` is what went out, if that was not the suggestion."""
        if action not in ACTIONS:
            raise ReatError(f"the action must be one of {', '.join(ACTIONS)}")
        if action == WRITTEN and (suggestion or kind):
            raise ReatError("a written reply has no suggestion and no kind: name another action")
        if action != WRITTEN and kind not in KINDS:
            raise ReatError(f"the kind of a suggestion must be one of {', '.join(KINDS)}")
        folder = self._folder
        turns = [turns] if isinstance(turns, str) else turns[-1 - folder.context :]
        if max(sum(map(len, turns)), len(suggestion or ""), len(sent or "")) > MOST_CHARACTERS:
            raise ReatError(f"a text of the feedback is over {MOST_CHARACTERS:,} characters")
        message, suggestion = folder.stored_form(turns), folder.masker.clean(suggestion or "")
        sent = folder.masker.clean(sent or "") or (suggestion if action == "sent" else None)
        if not (last_turn(message) and (suggestion or action == WRITTEN)):
            raise ReatError("feedback needs a message and the suggestion for it")
        if (sent is None) != (action == "dismissed"):
            raise ReatError(
                "an edited or written reply needs the sent text, and a dismissed one has none"
            )
        with self._store.writing(_STAMP) as database:
            texts: tuple[str | None, ...] = (message, suggestion or None, sent)
            if any(map(self._edits().bars, filter(None, texts))):
                texts = (None, None, None)  # It counts, but a removed text must not come back.
            database.execute(
                "INSERT INTO feedback (kind, action, message, suggestion, sent) "
                "VALUES (?, ?, ?, ?, ?)",
                (kind or "own", action, *texts),
            )

    def counts(self) -> dict[str, int]:
        with self._store.reading() as database:
            found = database.execute("SELECT action, count(*) FROM feedback GROUP BY action")
            return dict.fromkeys(ACTIONS, 0) | dict(found.fetchall())

    def pairs(self) -> list[Pair]:
        """To learn from, oldest first. An approved answer counts while it is approved."""
        with self._store.reading() as database:
            answers = database.execute("SELECT text FROM answers").fetchall()
        edits, every = (self._sent_rows(approved, -1) for approved in (False, True))
        approved = {self._folder.masker.clean(text) for (text,) in answers}
        own = {row[0] for row in edits}
        kept = (Pair(*row[1:3]) for row in every[::-1] if row[0] in own or row[2] in approved)
        return self._edits().allowed(dict.fromkeys(kept))

    def dismissed(self, message: str) -> set[str]:
        """The suggestions for a stored message that were last dismissed, as they were shown."""
        with self._store.reading() as database:
            rows = database.execute(
                "SELECT coalesce(suggestion, sent), action FROM feedback "
                "WHERE message = ? ORDER BY id",
                (message,),
            )
            return {text for text, action in dict(rows.fetchall()).items() if action == "dismissed"}

    def texts(self) -> list[Pair]:
        """All that it holds: each message with its suggestion, and with its sent reply."""
        with self._store.reading() as database:
            rows = database.execute("SELECT message, suggestion, sent FROM feedback").fetchall()
        return [Pair(message, text) for message, *texts in rows for text in texts if text]

    def forget(self, is_barred: Callable[[str], bool]) -> None:
        """Erase the texts of each record that holds a barred one. The counts stay."""
        if not self._store.path.exists():
            return
        with self._store.writing(_STAMP) as database:
            database.create_function("barred", 1, lambda text: bool(text) and is_barred(text))
            database.execute(
                "UPDATE feedback SET (message, suggestion, sent, encoder, vector) = "
                "(NULL, NULL, NULL, NULL, NULL) "
                "WHERE barred(message) OR barred(suggestion) OR barred(sent)"
            )

    def stamp(self) -> int | None:
        """It changes whenever the records do."""
        with self._store.reading() as database:
            return self._store.stamp(database, _STAMP)

    def sent(self, encoding: Encoding) -> tuple[list[Pair], np.ndarray]:
        """The replies that may be suggested again, newest first, and their messages' vectors.

        Approved answers are not among them, or one that was withdrawn would live on here.
        """
        rows = self._sent_rows(False, MOST_RECALLED)
        # Vectors are made when first needed, so that recording never waits for a model.
        found = {number: vector for number, _, _, name, vector in rows if name == encoding.name}
        if new := {number: message for number, message, *_ in rows if number not in found}:
            made = encoding.encode(list(new.values())).astype("<f2")
            found |= {number: vector.tobytes() for number, vector in zip(new, made, strict=True)}
            with suppress(ReatError), self._store.writing() as database:  # It may be read-only.
                database.executemany(
                    "UPDATE feedback SET encoder = ?, vector = ? WHERE id = ? AND sent IS NOT NULL",
                    [(encoding.name, found[number], number) for number in new],
                )
        vectors = np.array([np.frombuffer(found[row[0]], "<f2") for row in rows], np.float32)
        return [Pair(*row[1:3]) for row in rows], vectors

    def _sent_rows(self, with_approved: bool, most: int) -> list[Any]:
        with self._store.reading() as database:
            database.create_function("is_shown_as", 2, partial(is_shown_as, self._folder))
            return database.execute(_SENT, (with_approved, most)).fetchall()

    def _edits(self) -> Edits:
        """As they are now: `reat index remove` may have run since the model was loaded."""
        return Edits.of(PreparedFolder.open(self._folder.path))
