"""Gathers what readers find, in any order, and gives it back a conversation at a time.

The texts wait in a temporary SQLite database, so memory does not grow with them.
"""

import sqlite3
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count, groupby, islice
from operator import itemgetter
from typing import Any

from onmt_reat.corpus.conversations import Conversation, Pair, Sided
from onmt_reat.corpus.formats.messages import (
    NEGATIVE,
    NO_TEXT,
    PRIVATE,
    QUOTED,
    REJECTED,
    SYSTEM,
    Message,
)
from onmt_reat.corpus.formats.sides import NOT_SPEAKING, NOTES, People, find_sides, plain_role
from onmt_reat.corpus.formats.threads import pair_up
from onmt_reat.corpus.formats.times import Clock
from onmt_reat.corpus.formats.values import NO, YES, some
from onmt_reat.corpus.history import SEPARATOR
from onmt_reat.corpus.text import folded

UNTHREADED = 0  # The conversation of messages that only their parents can place.
MOST_MESSAGES_AT_ONCE = 200_000  # A longer conversation is paired in parts.
_BATCH_CHARACTERS = 1 << 18
_SCHEMA = f"""
    PRAGMA journal_mode = OFF;
    CREATE TABLE pairs (conversation, message, response, opening, negative);
    CREATE TABLE messages (conversation, {", ".join(Message._fields)});
"""
_THREAD_BY_PARENTS = f"""
    CREATE INDEX ids ON messages (id) WHERE conversation = {UNTHREADED};
    CREATE INDEX parents ON messages (parent, id) WHERE conversation = {UNTHREADED};
    DELETE FROM messages WHERE time = '{QUOTED}' AND EXISTS (
        SELECT 1 FROM messages AS real
        WHERE conversation = {UNTHREADED} AND id = messages.id AND time != '{QUOTED}'
    );
    CREATE TABLE roots (id PRIMARY KEY, root) WITHOUT ROWID;
    WITH RECURSIVE tree (id, root) AS (
        SELECT id, iif(parent = '', id, parent) FROM messages AS child
        WHERE conversation = {UNTHREADED} AND id != '' AND NOT EXISTS (
            SELECT 1 FROM messages
            WHERE conversation = {UNTHREADED} AND id = child.parent AND id != ''
        )
        UNION
        SELECT messages.id, root FROM tree JOIN messages ON parent = tree.id
        WHERE conversation = {UNTHREADED} AND messages.id != ''
    ) INSERT OR IGNORE INTO roots SELECT * FROM tree;
    DROP INDEX ids;
    DROP INDEX parents;
    CREATE TABLE firsts (root PRIMARY KEY, place) WITHOUT ROWID;
    INSERT INTO firsts SELECT root, min(messages.rowid) FROM messages JOIN roots USING (id)
    WHERE conversation = {UNTHREADED} GROUP BY root;
    UPDATE messages SET conversation = place + {{last}} FROM roots JOIN firsts USING (root)
    WHERE conversation = {UNTHREADED} AND roots.id = iif(messages.id = '', parent, messages.id);
"""


@dataclass
class Account:
    """What was understood of a source."""

    layouts: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    left_out: Counter[str] = field(default_factory=Counter)


class Log:
    def __init__(self, account: Account, responders: Sequence[str], verbatim: bool = False) -> None:
        self.verbatim = verbatim
        self.account = account
        self.people = People()
        self.labels: Counter[bool] = Counter()  # By whether they spell yes or no.
        self.unknown_fields: dict[str, set[str]] = defaultdict(set)  # With their kinds of value.
        self.entries = 0
        self._responders = responders
        self._silent = NOT_SPEAKING - set(map(folded, responders))
        self._kinds: set[str] = set()
        self._clock = Clock()
        self._numbers: dict[Hashable, int] = {}
        self._counter = count(UNTHREADED + 1)
        self._waiting: dict[str, list[tuple[Any, ...]]] = {"pairs": [], "messages": []}
        self._waiting_characters = 0
        self._has_unthreaded = False
        self._database = sqlite3.connect("")  # Its file has no name, so none can be left behind.
        self._database.executescript(_SCHEMA)

    def close(self) -> None:
        self._database.close()

    def conversation(self, key: Hashable = None) -> int:
        """The number of the conversation with this key, or of a new one."""
        if key is None:
            return next(self._counter)
        if key not in self._numbers:
            self._numbers[key] = next(self._counter)
        return self._numbers[key]

    def add_pair(
        self, conversation: int, pair: Pair, earlier: Sequence[str] = (), negative: bool = False
    ) -> None:
        row = (conversation, *pair, SEPARATOR.join(earlier), int(negative))
        self._store("pairs", row, len(pair.message) + len(pair.response))

    def add_pairs(self, pairs: Iterable[Pair], negative: bool = False) -> None:
        """As one conversation."""
        conversation = self.conversation()
        for pair in pairs:
            self.add_pair(conversation, pair, negative=negative)

    def add(self, conversation: int, message: Message) -> None:
        label = plain_role(message.role or message.speaker)
        reason = message.left_out
        if reason in ("", REJECTED, NEGATIVE):
            if label in self._silent:
                reason = PRIVATE if label in NOTES else SYSTEM
            elif not message.text:
                reason = NO_TEXT
            else:
                self.people.voices[message.speaker, message.role] += 1
        if reason == PRIVATE:
            self.people.note_writers.add(message.speaker)
        if reason != message.left_out:
            message = message._replace(left_out=reason)
        if message.time:
            self._clock.see(message.time)
        self._kinds.add(message.kind)
        self._has_unthreaded |= conversation == UNTHREADED
        self._store("messages", (conversation, *message), len(message.text))

    def _store(self, table: str, row: tuple[Any, ...], characters: int) -> None:
        self.entries += 1
        self._waiting[table].append(row)
        self._waiting_characters += characters + 100
        if self._waiting_characters > _BATCH_CHARACTERS:
            self._flush()

    def _flush(self) -> None:
        for table, rows in self._waiting.items():
            if rows:
                marks = ", ".join("?" * len(rows[0]))
                self._database.executemany(f"INSERT INTO {table} VALUES ({marks})", rows)
                rows.clear()
        self._waiting_characters = 0

    def conversations(self) -> Iterator[Conversation]:
        """Once, after all has been added. They come in the order in which they first appeared."""
        self._flush()
        if self._has_unthreaded:
            self._database.executescript(_THREAD_BY_PARENTS.format(last=self.conversation()))
        for table in self._waiting:
            self._database.execute(f"CREATE INDEX {table}_in_order ON {table} (conversation)")
        yield from self._given_pairs()
        if self._kinds:
            yield from self._paired_messages()
        fields = self.unknown_fields.items()
        if flags := some(name for name, seen in fields if len(seen) > 1 and seen <= {YES, NO, ""}):
            self.account.remarks.append(
                f"yes/no fields that were ignored: {', '.join(map(repr, flags))}. "
                "If one marks notes or rejected replies, declare it with --layout"
            )

    @property
    def _labels_are_verdicts(self) -> bool:
        """Else they are classes, such as intents, and 0 is only the first of them."""
        return self.labels[True] >= 4 * self.labels[False]

    def _groups(self, table: str) -> Iterator[Iterator[tuple[Any, ...]]]:
        rows = self._database.execute(f"SELECT * FROM {table} ORDER BY conversation, rowid")
        return (group for _, group in groupby(rows, itemgetter(0)))

    def _given_pairs(self) -> Iterator[Conversation]:
        verdicts, last = self._labels_are_verdicts, ""
        for group in self._groups("pairs"):
            pairs: Conversation = []
            for _, message, response, earlier, negative in group:
                if negative and verdicts:
                    self.account.left_out[NEGATIVE] += 1
                    continue
                if earlier and not pairs:
                    pairs = Sided()
                    pairs.opening = earlier.split(SEPARATOR)
                last = last if message == last else message  # A post's comments share one copy.
                pairs.append(Pair(last, response))
            if pairs:
                yield pairs

    def _messages(self) -> Iterator[list[Message]]:
        self._clock.doubts = 0
        verdicts = self._labels_are_verdicts
        for group in self._groups("messages"):
            # `batched` would allot room for a whole part to every short conversation.
            while part := [Message._make(row[1:]) for row in islice(group, MOST_MESSAGES_AT_ONCE)]:
                if not verdicts:
                    part = [m._replace(left_out="") if m.left_out == NEGATIVE else m for m in part]
                yield self._clock.in_order(part)

    def _paired_messages(self) -> Iterator[Conversation]:
        people, remarks = self.people, self.account.remarks
        sides = find_sides(people, self._responders, self._kinds, self._messages)
        remarks.append(f"team: {people.listed(sides.team) or 'every speaker'} ({sides.reason})")
        if sides.unknown:
            remarks.append(f"unsure, so not taken as the team: {people.listed(sides.unknown)}")
        heard = {alias for voice in sides.team for alias in people.aliases(*voice)}
        if unheard := [name for name in self._responders if folded(name) not in heard]:
            remarks.append(f"no reply is from --responder {', '.join(map(repr, unheard))}")
        staff = {speaker for speaker, _ in sides.team} | people.colleagues
        for messages in self._messages():
            yield from pair_up(messages, sides, staff, self.account.left_out)
        if doubts := self._clock.doubts:
            remarks.append(
                f"{doubts:,} conversations keep the file's order: their times are unclear"
            )
