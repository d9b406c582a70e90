"""Finds the pairs, turns and conversations in nested records, as JSON, YAML and Parquet hold."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import regex

from onmt_reat.corpus.conversations import exchanges
from onmt_reat.corpus.formats.columns import Columns, Finder
from onmt_reat.corpus.formats.flags import usual_rules
from onmt_reat.corpus.formats.json_stream import ListPart, ObjectPart
from onmt_reat.corpus.formats.log import Log
from onmt_reat.corpus.formats.messages import DELETED, NEGATIVE, PRIVATE, REJECTED, Message
from onmt_reat.corpus.formats.options import Unrecognised
from onmt_reat.corpus.formats.reshaping import (
    REJECTED_KEYS,
    preferred_turns,
    shown_branch,
    without_snapshots,
)
from onmt_reat.corpus.formats.rows import Rows, are_texts, check_grouped, value_of
from onmt_reat.corpus.formats.sides import names
from onmt_reat.corpus.formats.tables import HOW_TO_NAME
from onmt_reat.corpus.formats.transcripts import add_transcript, is_transcript
from onmt_reat.corpus.formats.values import (
    canonical,
    flattened,
    identifier,
    key_of,
    plain,
    some,
    text_of,
)
from onmt_reat.corpus.text import normalise
from onmt_reat.errors import ReatError

_DIALOGUES = names(
    "messages conversations conversation turns dialog dialogue utterances chat transcript"
)
_TURN_LISTS = _DIALOGUES | names(
    "comments threads conversationparts replies chatmessages events posts contents"
)
_WRAPPERS = names(
    "data rows records items pairs examples dialogues dialogs tickets ticket payload embedded "
    "results chats list value values thread sessions childevents"
)
_PEOPLE = names("users members agents orgusers")
_NOTES = names("notes internalnotes privatenotes internalcomments privatecomments")
_TEXTLESS = "record with no message"


class _NoMessage(Unrecognised):
    pass


class Records:
    """Of one file. Messages that name no conversation belong to the list that holds them."""

    def __init__(self, finder: Finder, log: Log, folder: str, may_guess: bool) -> None:
        self._finder = finder
        self._log = log
        self._folder = folder
        self._may_guess = may_guess
        self._rows = Rows(log)
        self._own_lists = {key for layout in finder.own for key in layout.lists}
        self._lists = _TURN_LISTS | _WRAPPERS | self._own_lists
        self._found: dict[str, None] = {}
        self._number = 0
        self._entries = log.entries

    def read(self, values: Iterable[Any]) -> str:
        """Gives a description."""
        whole_file, first_keys = self._log.conversation(), None
        for value in values:
            if isinstance(value, dict):
                first_keys = first_keys or some(value)
            try:
                self._number += not isinstance(value, ListPart | ObjectPart)
                self._visit(value, _Holder(whole_file, is_file=True), is_top=True)
            except ReatError as error:
                raise self._placed(error) from None
        if first_keys and not self._found and not self._may_guess:
            raise Unrecognised("it holds no messages")
        return " and ".join(list(self._found)[:3]) or "no records"

    def read_people(self, values: Iterable[Any]) -> None:
        for value in values:
            lists = value.values() if isinstance(value, dict) and "id" not in value else [value]
            for people in lists:
                self._add_people(people if isinstance(people, list) else [people])

    def _placed(self, error: ReatError) -> ReatError:
        is_untouched = isinstance(error, Unrecognised) and self._log.entries == self._entries
        kind = Unrecognised if is_untouched else ReatError
        return kind(f"record {max(1, self._number)}: {error}")

    def _add_people(self, people: list[Any]) -> None:
        for person in people:
            if isinstance(person, dict) and (key := key_of(identifier(person.get("id")))):
                if name := plain(person.get("real_name") or person.get("name")):
                    self._log.people.names[key] = name
                if role := key_of(plain(person.get("role") or person.get("type"))):
                    self._log.people.roles[key] = role

    def _holder(self, value: object, record: Mapping[str, Any] | None = None) -> "_Holder":
        return _Holder(self._log.conversation(getattr(value, "whole", None)), record)

    def _visit(self, value: Any, holder: "_Holder", is_top: bool = False) -> None:
        if isinstance(value, list):
            holder = self._holder(value)
            holder.is_top = is_top
            self._visit_list(value, holder)
        elif isinstance(value, dict):
            self._visit_record(value, holder)
        elif value:
            raise Unrecognised(_unknown("a lone value"))

    def _visit_list(self, items: list[Any], holder: "_Holder") -> None:
        if items and not any(isinstance(item, dict | list) for item in items):
            if holder.is_top and not self._may_guess:
                raise Unrecognised("it is a list of texts")
            self._found["lists of turns"] = None
            texts = [normalise(text_of(item)) for item in items]
            if holder.left_out not in ("", NEGATIVE):
                self._log.account.left_out[holder.left_out] += 1
            elif not holder.left_out and ":" in texts[0][:40] and is_transcript(texts):
                add_transcript("\n".join(texts), self._log)
            else:
                self._log.add_pairs(exchanges(texts), negative=bool(holder.left_out))
            return
        is_first = holder.is_top and not isinstance(items, ListPart) and self._number == 1
        if not holder.is_top:
            for text in (item for item in items if item and isinstance(item, str)):
                raise ReatError(f"a turn beside {text[:30]!r} is not text: quote it")
        unknown = []  # Among turns, these are photos, tool calls and events.
        for place, item in enumerate(items):
            if is_first or (holder.is_top and isinstance(items, ListPart)):
                self._number = place + 1 if is_first else self._number + 1
            try:
                self._visit(item, holder)
            except _NoMessage as error:
                unknown.append((self._number, error))
        if unknown and not holder.has_turns:
            self._number, first = unknown[0]
            raise Unrecognised(str(first))
        self._log.account.left_out[_TEXTLESS] += len(unknown)

    def _visit_record(self, record: dict[str, Any], holder: "_Holder") -> None:
        nested = {key_of(str(k)): v for k, v in record.items() if isinstance(v, dict | list)}
        if nested and self._add_preference(record):
            return
        lists = {key: value for key, value in nested.items() if key in self._lists}
        flat = flattened(record) if nested else record
        has_turns = bool(lists) and any(map(self._is_turn_list, flat.items()))
        if "replies" in lists and not are_texts(lists["replies"]):  # Messages, not responses.
            flat = {name: value for name, value in flat.items() if value is not lists["replies"]}
        values = list(flat.values())
        try:
            columns = self._finder.find(tuple(flat))
        except ReatError:
            if not has_turns:
                raise
            columns = None
        if columns and not _is_plain(columns, values):
            columns = None
        if columns and not has_turns and columns.holds_turns:
            self._add_turn(columns, values, holder)
        elif columns and not has_turns:
            self._found[str(columns)] = None
            self._rows.add_pair(columns, values)
        elif columns and "thread" in columns.layout.fields:
            self._add_turn(columns, values, holder)  # Slack's `replies` only lists their ids.
        elif lists or isinstance(record, ObjectPart) or nested.keys() & {"train", "mapping"}:
            own = self._holder(record, record)
            if columns and columns.holds_turns and value_of(columns, values, "text"):
                # A ticket's or a post's own text. The replies to a note are private too.
                own.left_out = PRIVATE * (self._add_turn(columns, values, own) == PRIVATE)
                if holder.has_turns:
                    self._add_turn(columns, values, holder)
            self._visit_container(record, nested, own)
        elif nested and len(nested) == len(record) and all(map(_is_an_id, record)):
            for value in record.values():
                self._visit(value, self._holder(value))
        elif holder.record is not None and (text := _only_text(record)) is not None:
            self._found["lists of turns"] = None
            self._log.add(holder.number, Message(normalise(text), left_out=holder.left_out))
        elif holder.has_turns:
            self._log.account.left_out[_TEXTLESS] += 1
        elif record:
            raise _NoMessage(_unknown(f"the keys {some(record)}"))

    def _is_turn_list(self, member: tuple[str, Any]) -> bool:
        name, value = member
        if not (isinstance(value, list) and value):
            return False
        key = key_of(str(name).rpartition(".")[2])
        return key in (_DIALOGUES if are_texts(value) else _TURN_LISTS) or key in self._own_lists

    def _visit_container(
        self, record: dict[str, Any], nested: Mapping[str, Any], holder: "_Holder"
    ) -> None:
        if "train" in nested:
            raise ReatError("it holds several splits: save each list in a file of its own")
        holder.left_out = holder.left_out or self._verdict(record)
        if isinstance(source := nested.get("source"), dict) and "body" in source:
            self._visit_record({"delivered_as": "", **source}, holder)
        # Beside a conversation's messages, as in Front, comments are the team's own.
        notes = (_NOTES | {"comments"} if nested.get("messages") else _NOTES) - self._own_lists
        for key, value in nested.items():
            if key in _PEOPLE and isinstance(value, list):
                self._add_people(value)
            elif key in notes:
                self._log.account.left_out[PRIVATE] += len(value)
            elif key == "mapping" and isinstance(value, dict):
                self._visit_list(shown_branch(value, record.get("current_node")), holder)
            elif key in self._lists:
                self._visit_member(key, value, holder)
            elif isinstance(record, ObjectPart) and _is_an_id(key):
                self._visit(value, self._holder(value))

    def _visit_member(self, key: str, value: Any, holder: "_Holder") -> None:
        if isinstance(value, list):
            value = without_snapshots(value)
            if key in _DIALOGUES or key in self._own_lists or not are_texts(value):
                self._visit_list(value, holder)
            return
        inner = {key_of(str(k)): v for k, v in value.items() if isinstance(v, dict | list)}
        if (
            key in _DIALOGUES
            and len(inner) == len(value) > 1
            and all(map(are_texts, inner.values()))
        ):
            turns = zip(*inner.values(), strict=False)  # A hub stores a list of turns by column.
            self._visit_list([dict(zip(inner, turn, strict=True)) for turn in turns], holder)
        elif inner.keys() & self._lists and not value.keys() & {"id", "requester_id"}:
            for key in inner:  # Such as Help Scout's `_embedded`, which only wraps the list.
                if key in self._lists:
                    self._visit_member(key, inner[key], holder)
        elif inner.keys() & self._lists or (inner and all(map(_is_an_id, value))):
            self._visit_record(value, holder)

    def _add_turn(self, columns: Columns, values: list[Any], holder: "_Holder") -> str:
        if holder.is_file or holder.is_top:
            check_grouped(columns, needs_time=holder.is_file and not self._finder.named)
        if columns.places["text"]:
            self._found[str(columns)] = None
        holder.has_turns = True
        name = columns.layout.name
        if name and not holder.is_named:
            # A product splits a conversation over files and pages, so its own id must be kept.
            key = holder.key or (columns.kind == "channel" and self._folder)
            holder.number = self._log.conversation((name, key)) if key else holder.number
            holder.is_named = True
        return self._rows.add_turn(columns, values, holder.number, holder.left_out)

    def _add_preference(self, record: Mapping[str, Any]) -> bool:
        fields = {key_of(str(key)): value for key, value in record.items()}
        if self._finder.named or not (turns := preferred_turns(fields)):
            return False
        holder = self._holder(None, record)
        self._visit_list(turns[:-1], holder)
        holder.left_out = self._verdict(record)
        self._visit_list(turns[-1:], holder)
        self._log.account.left_out[REJECTED] += any(map(fields.get, REJECTED_KEYS))
        return True

    def _verdict(self, record: Mapping[str, Any]) -> str:
        """Why a whole record's replies are not to be learnt, if they are not."""
        for name, value in record.items():
            if isinstance(value, dict | list):
                continue
            key = key_of(str(name))
            if key in ("label", "labels") and self._rows.is_negative(value):
                return NEGATIVE
            for outcome, test in usual_rules(key, is_turn=False):
                if outcome in (REJECTED, DELETED) and test(canonical(value)):
                    return outcome
        return ""


class _Holder:
    """The list or the record that holds a conversation's messages."""

    def __init__(
        self, number: int, record: Mapping[str, Any] | None = None, is_file: bool = False
    ) -> None:
        self.number = number
        self.record = record
        self.is_file = is_file
        self.is_top = False
        self.is_named = False
        self.has_turns = False
        self.left_out = ""

    @property
    def key(self) -> Hashable:
        record = self.record or {}
        channel = record.get("channel")
        channel = channel.get("id") if isinstance(channel, dict) else channel
        return identifier(record.get("id") or channel or record.get("thread_path"))


def _unknown(found: str) -> str:
    return f"expected a pair or messages, but found {found}: {HOW_TO_NAME}"


def _is_plain(columns: Columns, values: list[Any]) -> bool:
    """Whether the columns hold what their names suggest."""
    if "transcript" in columns.places:
        text = value_of(columns, values, "transcript")
        return isinstance(text, str) and is_transcript(text)
    return True


def _is_an_id(key: object) -> bool:
    return bool(regex.search(r"\d", str(key)))


def _only_text(record: Mapping[str, Any]) -> str | None:
    """Of a turn that names no speaker."""
    texts = (record.get(key) for key in ("text", "utterance", "content", "message"))
    is_anonymous = record.keys() <= {"text", "utterance", "content", "message", "id", "metadata"}
    return next((text for text in texts if isinstance(text, str) and is_anonymous), None)
