"""WhatsApp's exported text, from Android and from iPhones."""

from collections.abc import Iterable, Sequence

import regex

from onmt_reat.corpus.formats.log import Log
from onmt_reat.corpus.formats.messages import DELETED, NO_TEXT, SYSTEM, Kind, Message
from onmt_reat.corpus.formats.values import key_of
from onmt_reat.corpus.text import normalise

_MARK = "\u200e"  # An iPhone puts it before the words that no one typed.
_DIRECTION_MARKS = regex.compile(r"[\u200e\u200f\u202a-\u202e\u2066-\u2069]")
_DATE = r"\d{1,4}[./-]\s?\d\d?[./-]\s?\d{1,4}\.?"
_HALF = r"(?:[^\s\d\]-]{1,12}(?:\s[mM]\.?)?)"  # AM, p. m., 下午, nachm.
_TIME = rf"(?:{_HALF}\s?)?\d\d?[:.]\d\d(?:[:.]\d\d)?(?:\s?{_HALF})?"
_WHEN = rf"(?:{_DATE}[,،]?\s(?:à\s|um\s)?{_TIME}|{_TIME},\s{_DATE})"
_START = regex.compile(rf"[\u200e\u200f]*(?:\[{_WHEN}\]\s|{_WHEN}\s[-–]\s)")
_AUTHOR = regex.compile(r'([^:"“„«]{1,60}):(?: |$)')
_ACTION = regex.compile(r" (?:changed|added|removed|created|pinned) ")
_MEDIA = regex.compile(
    r"<[^<>]{2,40}>|null|<\p{L}+: [^<>]+>|\S.{0,200}\.\w{2,5} \([\p{L} ]{4,30}\)"
    r"|(?:image|video|audio|sticker|GIF|document|Contact card) omitted"
    r"|location: https://\S+|live location shared|Missed (?:voice|video) call"
)
_DELETED = regex.compile(
    r"(?:This message was deleted|You deleted this message|Waiting for this message"
    r"|Diese Nachricht wurde gelöscht|Du hast diese Nachricht gelöscht"
    r"|Se eliminó este mensaje|Eliminaste este mensaje|Ce message a été supprimé"
    r"|Vous avez supprimé ce message|Mensagem apagada|Esta mensagem foi apagada"
    r"|Você apagou esta mensagem|Questo messaggio è stato eliminato|Dit bericht is verwijderd)\.?"
)
_NOTICE = regex.compile(r"Messages (?:and calls|to this \w+) are .*end-to-end encrypt.*|POLL:.*")
_EDITED = regex.compile(r"\s*(?:\u200e<[^<>]{5,40}>|<This message was edited>)\s*$")


def is_whatsapp(lines: Sequence[str]) -> bool:
    starts = [start for line in lines if (start := _START.match(line))]
    spoken = [start for start in starts if _AUTHOR.match(start.string, start.end())]
    return bool(spoken) and any(map(_START.match, lines[:3]))


def read_whatsapp(lines: Iterable[str], log: Log) -> str:
    """The file is in order, so its dates, whose form depends on the phone, are not read."""
    conversation = log.conversation()
    entry: list[str] = []
    for line in lines:
        if start := _START.match(line):
            _add(entry, conversation, log)
            entry = [line[start.end() :]]
        elif entry:
            entry.append(line)
    _add(entry, conversation, log)
    return "WhatsApp chat"


def _add(entry: list[str], conversation: int, log: Log) -> None:
    if not entry:
        return
    author = _AUTHOR.match(entry[0])
    if not author or _ACTION.search(author[1]):
        log.account.left_out[SYSTEM] += 1
        return
    name = _visible(author[1]).removeprefix("~").strip()
    first, *rest = entry[0][author.end() :], *entry[1:]
    reason = ""
    if _DELETED.fullmatch(_visible(first)):
        reason = DELETED
    elif _MEDIA.fullmatch(_visible(first)):
        first = ""  # Any further lines are its caption.
    elif first.startswith(_MARK) or _NOTICE.fullmatch(_visible(first)):
        reason = SYSTEM
    elif _MARK in first and regex.search(r"\u200e(?:<\p{L}+: .*>|\w+ omitted)$", first):
        first = "" if " • " in first else first.partition(_MARK)[0]
    text = _visible(_EDITED.sub("", "\n".join([first, *rest])))
    log.people.names[key_of(name)] = name
    reason = reason or NO_TEXT * (not text)
    log.add(conversation, Message(text, key_of(name), left_out=reason, kind=Kind.CHANNEL.value))


def _visible(text: str) -> str:
    return normalise(_DIRECTION_MARKS.sub("", text))
