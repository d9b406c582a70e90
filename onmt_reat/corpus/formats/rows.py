"""Adds a table's row, or a record's values, to the log."""

from collections.abc import Hashable, Sequence
from typing import Any

import regex

from onmt_reat.corpus.conversations import Pair
from onmt_reat.corpus.formats.columns import Columns
from onmt_reat.corpus.formats.log import UNTHREADED, Log
from onmt_reat.corpus.formats.markup import MARKUPS
from onmt_reat.corpus.formats.messages import NEGATIVE, OPENING, REJECTED, SYSTEM, Kind, Message
from onmt_reat.corpus.formats.options import Unrecognised
from onmt_reat.corpus.formats.plain import END_OF_TURN, END_OF_UTTERANCE
from onmt_reat.corpus.formats.sides import NOT_SPEAKING
from onmt_reat.corpus.formats.transcripts import add_transcript
from onmt_reat.corpus.formats.values import NO, YES, canonical, identifier, key_of, plain, text_of
from onmt_reat.corpus.text import normalise, normalise_lines
from onmt_reat.errors import ReatError

_VERDICTS = {
    **dict.fromkeys(["negative", "neg", "bad", "rejected", "undesirable", "incorrect"], NO),
    **dict.fromkeys(["positive", "pos", "good", "chosen", "desirable", "correct"], YES),
}
_WATCHED_ENTRIES = 10_000
_REDDIT_PREFIX = regex.compile(r"^t[13]_")


def value_of(columns: Columns, values: Sequence[Any], role: str) -> Any:
    for place in columns.places.get(role, ()):
        if place < len(values) and values[place] not in (None, ""):
            return values[place]
    return None


def _outcome(rules: Sequence[tuple[str, int, Any]], values: Sequence[Any]) -> str:
    for outcome, place, test in rules:
        if test(canonical(values[place] if place < len(values) else None)):
            return outcome
    return ""


def are_texts(value: object) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(v, str) for v in value)


def _each(value: Any) -> list[str]:
    if are_texts(value):
        return list(value)
    if isinstance(value, list) and not all(isinstance(v, dict) and "type" in v for v in value):
        raise ReatError("expected text, but found a list")
    return [text_of(value)]


def _unmarked(text: str) -> str:
    """Normalised, and without the Ubuntu corpus's marks."""
    return normalise(text.replace(END_OF_UTTERANCE, " ").replace(END_OF_TURN, " "))


class Rows:
    """Of one file."""

    def __init__(self, log: Log) -> None:
        self._log = log
        # A message often has many responses, and is normalised once.
        self._last: tuple[list[str], list[str]] = ([], [])

    def is_negative(self, label: object) -> bool:
        """Also if it cannot be read. The log decides whether its column holds verdicts at all."""
        label = canonical(label)
        label = _VERDICTS.get(label, label)
        if label:
            self._log.labels[label in (YES, NO, "-1")] += 1
        return label not in (YES, "")

    def _watch_unknown(self, columns: Columns, values: Sequence[Any]) -> None:
        """No list of names holds every product's word for a note, so the account names the rest."""
        for place in columns.unknown if self._log.entries < _WATCHED_ENTRIES else ():
            if place < len(values):
                value = values[place]
                value = "other" if isinstance(value, list) and value else canonical(value)
                seen = self._log.unknown_fields[columns.header[place]]
                seen.add(value if value in (YES, NO, "") else "other")

    def add_pair(self, columns: Columns, values: Sequence[Any]) -> None:
        log = self._log
        self._watch_unknown(columns, values)
        log.account.left_out[REJECTED] += bool(value_of(columns, values, "rejected"))
        if reason := _outcome(columns.exclusions, values):
            log.account.left_out[reason] += 1
            return
        if "transcript" in columns.places:
            add_transcript(text_of(value_of(columns, values, "transcript")), log)
            return
        *earlier, message = self._turns(columns, values)
        key = identifier(value_of(columns, values, "conversation"))
        conversation = log.conversation((self, "pairs", key) if key else None)
        history = value_of(columns, values, "earlier")
        for exchange in history if isinstance(history, list) and not key else ():
            if isinstance(exchange, list) and len(exchange) == 2:
                log.add_pair(conversation, Pair(*(normalise(text_of(text)) for text in exchange)))
        negative = "label" in columns.places and self.is_negative(
            value_of(columns, values, "label")
        )
        for response in _each(value_of(columns, values, "response")):
            text = (
                normalise_lines(response)
                if log.verbatim
                else _unmarked(MARKUPS[columns.markup](response))
            )
            log.add_pair(conversation, Pair(message, text), earlier, negative)

    def _turns(self, columns: Columns, values: Sequence[Any]) -> list[str]:
        """A pair's message, after any turns that led to it."""
        texts = _each(value_of(columns, values, "message"))
        if "detail" in columns.places:
            detail = text_of(value_of(columns, values, "detail"))
            texts[-1] += f" {detail.replace('<noinput>', '')}"
        if texts != self._last[0]:
            turns = (turn for text in texts for turn in text.split(END_OF_TURN))
            cleaned = (_unmarked(MARKUPS[columns.markup](turn)) for turn in turns)
            self._last = (texts, [turn for turn in cleaned if turn] or [""])
        return self._last[1]

    def add_turn(
        self, columns: Columns, values: Sequence[Any], group: int, left_out: str = ""
    ) -> str:
        """It is in the conversation `group`, unless it names another. Gives why it is left out."""
        self._watch_unknown(columns, values)
        layout, clean = columns.layout, MARKUPS[columns.markup]
        found = {role: value_of(columns, values, role) for role in columns.places}
        get = found.get
        text = normalise(clean(text_of(get("text"))))
        name = identifier(get("speaker")) or plain(get("speaker_name"))
        shown = plain(get("speaker_name")) or name
        if columns.markup == "meta":
            name = shown = normalise(clean(str(get("speaker") or "")))
        speaker, own_role = key_of(name), key_of(plain(get("role")))
        role = _outcome(columns.sides, values)
        role = own_role if own_role in NOT_SPEAKING or not role else role
        role = "" if speaker == "system" and not layout.name else role
        if speaker and (
            shown != name or (speaker != name and speaker not in self._log.people.names)
        ):
            self._log.people.names[speaker] = shown
        reason = _outcome(columns.exclusions, values) or left_out
        if not reason and "label" in found and self.is_negative(found["label"]):
            reason = NEGATIVE
        is_unsigned = not (speaker or role) and ("speaker" in found or "role" in found)
        if not reason and (is_unsigned or (layout.notices and layout.notices.fullmatch(text))):
            reason = SYSTEM
        own_id, parent = identifier(get("id")), identifier(get("parent"))
        if parent:
            parent = "" if parent in ("0", "-1", own_id) else _REDDIT_PREFIX.sub("", parent)
        time = plain(get("time"))
        if "hour" in found:
            time = f"{time} {plain(found['hour'])}".strip()
        key: Hashable = identifier(get("conversation"))
        if not key and "parent" not in found and (recipient := key_of(plain(get("recipient")))):
            key = frozenset([speaker, recipient])
        if key:  # A product's ids hold from file to file.
            group = self._log.conversation((layout.name or self, key))
        elif columns.kind == Kind.FORUM and "conversation" not in found:
            if not layout.name:  # Another file may use the same ids.
                own_id, parent = (one and f"{group}:{one}" for one in (own_id, parent))
            group = UNTHREADED
        message = Message(
            text,
            speaker,
            role,
            OPENING if layout.opening else time,
            own_id,
            parent,
            identifier(get("thread")),
            "",
            reason,
            columns.kind,
        )
        self._log.add(group, message)
        return reason


def check_grouped(columns: Columns, needs_time: bool) -> None:
    """Turns of several conversations must not be read as one."""
    if columns.is_grouped:
        return
    if columns.may_group:
        raise Unrecognised(
            f"cannot tell the conversations apart: if one of {list(columns.may_group[:8])} does, "
            "name it with --conversation-column"
        )
    if needs_time and "time" not in columns.places:
        raise Unrecognised("it holds speakers, but a chat log also needs a conversation column")
