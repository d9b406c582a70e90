"""Text in which a label such as `Customer:` or `[10:02] Ada:` starts each turn."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import regex

from onmt_reat.corpus.formats.log import Log
from onmt_reat.corpus.formats.messages import PRIVATE, SYSTEM, Message
from onmt_reat.corpus.formats.sides import (
    ANSWERING,
    ASKING,
    NOT_SPEAKING,
    NOTES,
    is_a_role,
    names,
    plain_role,
)
from onmt_reat.corpus.formats.values import key_of
from onmt_reat.corpus.text import normalise

_TIME = r"(?:\d{1,4}[./-]\d\d?[./-]\d{1,4},?[ T])?\d\d?:\d\d(?::\d\d)?(?: ?[AaPp]\.?[Mm]\.?|Z)?"
_STAMP = rf"(?P<time>[\[(]{_TIME}[\])]|{_TIME})"
_NAME = r"(?P<name>\p{L}[\w.'’@#-]*+(?: [\w.'’@#-]++){0,3}?)"
_ASIDE = r"\((?P<aside>\p{L}[^()]{0,30})\)"
_LABEL = regex.compile(
    rf"(?:#{{1,3}} |\*\*)?(?:{_STAMP} (?:- )?)?(?:<{_NAME}> "
    rf"|\[?{_NAME}\]?(?: ?{_ASIDE})?(?: {_STAMP})?"
    r"(?:\*\*)? ?(?::(?:\*\*)?(?!//|\d|\))|：) ?)"
)
# Without a colon, only a role is taken for a label.
_ROLE_LABEL = regex.compile(
    rf"(?:{_STAMP} (?:- )?)?(?:\[{_NAME}\] ?|{_NAME}(?: ?{_ASIDE})?(?:> ?| [-–—] ))"
)
_NOTICE = regex.compile(
    rf"{_STAMP} .*|\*{{2,}}.*\*{{2,}}|\[[^\]]*\]|-{{2,}} .* -{{2,}}"
    r"|.{0,50}\b(?:joined|left|ended) the (?:chat|conversation)\.?"
)
_DIVIDER = regex.compile(
    r"[-=_*#~]{3,}|[-=_*#~\[ ]*(?:chat|conversation|transcript|ticket|call|session|dialogue?)"
    r"(?: (?:id|no\.?|number))?[:# ]+[\w-]*\d.{0,60}",
    regex.IGNORECASE,
)
_FIELDS = names(
    "date time subject topic title id duration status channel department url link email phone "
    "address name order price total step option tip ps example error code reference warning "
    "summary tags rating started ended"
)


class _Label(NamedTuple):
    name: str
    role: str
    is_sure: bool  # Else it may be a word before a colon.
    text: str


def _label(line: str) -> _Label | None:
    if (match := _LABEL.match(line)) and (label := _labelled(match)):
        return label
    match = _ROLE_LABEL.match(line)
    label = _labelled(match) if match else None
    return label if label and label.role else None


def _labelled(match: regex.Match[str]) -> _Label | None:
    line = match.string
    name, aside = match["name"], key_of(match["aside"] or "")
    first = key_of(name.partition(" ")[0])
    is_titled = all(not word[0].islower() for word in name.split())
    role = next((key for key in (aside, key_of(name)) if is_a_role(key)), "")
    if not role and is_titled and is_a_role(first) and first not in NOT_SPEAKING:
        role = "" if key_of(name.split()[-1]) in _FIELDS | {"number"} else first  # `Agent Ada`.
    if role in ("in", "out", "sent", "received", "model", "contact") and not match["time"]:
        return None
    is_sure = bool(role or match["time"] or line.startswith("<"))
    if not is_sure and (first.rstrip("0123456789") in _FIELDS or (" " in name and not is_titled)):
        return None
    return _Label(name, role, is_sure, line[match.end() :])


def has_roles(lines: Sequence[str]) -> bool:
    """Whether one side is labelled as asking, and one as answering."""
    roles = {plain_role(label.role) for line in lines if (label := _label(normalise(line)))}
    return bool(roles & ASKING and roles & ANSWERING)


def is_transcript(lines: str | Sequence[str]) -> bool:
    lines = _lines(lines) if isinstance(lines, str) else lines
    filled = [line for line in map(normalise, lines) if line and not _DIVIDER.fullmatch(line)]
    labels = [label for label in map(_label, filled) if label]
    speakers = Counter(key_of(label.name) for label in labels)
    if len(speakers) < 2:
        return False
    roles = {plain_role(label.role) for label in labels if label.role} - NOT_SPEAKING
    if len(roles) > 1 and 10 * sum(label.is_sure for label in labels) >= len(filled):
        return True
    recurring = sum(count for count in speakers.values() if count > 1)
    if roles and 2 * len(labels) >= len(filled):
        return True
    return len(labels) >= 0.6 * len(filled) and 3 * recurring >= len(labels)


def _lines(text: str) -> list[str]:
    return regex.sub(r"(?<!^|\n)(?=### (?:Human|Assistant):)", "\n", text).splitlines()


def add_transcript(text: str, log: Log) -> None:
    """One conversation, from a cell or a record."""
    _add(_lines(text), log, gap=None)


def read_transcripts(lines: Callable[[], Iterable[str]], log: Log) -> str:
    # A blank line ends a conversation, unless there is one after nearly every turn.
    turns = spaced = 0
    after_blank = False
    for line in lines():
        if line.strip() and _label(normalise(line[:200])):
            turns += 1
            spaced += after_blank
        after_blank = not line.strip()
    _add(lines(), log, gap=2 if spaced > 0.6 * turns else 1)
    return "transcript with speakers' labels"


def _add(lines: Iterable[str], log: Log, gap: int | None) -> None:
    """`gap` blank lines before a label start a new conversation."""
    conversation, blanks = log.conversation(), 0
    turn: _Label | None = None
    texts: list[str] = []

    def end_turn() -> None:
        if turn:
            speaker = key_of(turn.name)
            log.people.names[speaker] = turn.name
            reason = PRIVATE if turn.role in NOTES else ""
            log.add(
                conversation, Message(" ".join(texts).strip(), speaker, turn.role, left_out=reason)
            )

    for line in map(normalise, lines):
        if not line:
            blanks += 1
            continue
        divides = bool(gap and _DIVIDER.fullmatch(line))
        label = None if divides else _label(line)
        if label and gap is None and not label.is_sure and turn and turn.role:
            label = None
        parted = bool(gap and blanks >= gap)
        is_heading = parted and not label and line[-1] not in ".?!。？！"
        if label or divides or is_heading:
            end_turn()
            turn, texts = label, [label.text] if label else []
            if divides or parted:
                conversation = log.conversation()
        elif turn and not (gap and _NOTICE.fullmatch(line)):
            texts.append(line)
        else:
            log.account.left_out[SYSTEM] += 1
        blanks = 0
    end_turn()
