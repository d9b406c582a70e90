"""Puts a conversation's messages in order."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

import dateutil.parser
import regex

from onmt_reat.corpus.formats.messages import OPENING, QUOTED, Message

_DAY_AND_MONTH = regex.compile(r"(?<![\d:./-])(\d\d?)([./-]) ?(\d\d?)\2 ?(?:\d\d){1,2}(?!\d)")
_HAS_DATE = regex.compile(
    r"\d([./-]) ?\w+\1 ?\d|\d{4}|\d \p{L}{3,}\.? \d|\p{L}{3,}\.? \d\d?\b(?!:)"
)
_NUMBER = regex.compile(r"'?-?\d+([.,]\d+)?([eE]\+?\d+)?")
_INTERNET_TIME = regex.compile(
    r"\w{3}, \d\d? \w{3} \d{4} [\d:]{8} [+-]\d{4}|\w{3} \w{3} \d\d [\d:]{8} [+-]\d{4} \d{4}"
)
_NUMERIC_TIME = regex.compile(r"(\d\d?)[./-](\d\d?)[./-](\d{4}),? (\d\d?):(\d\d)(?::(\d\d))?")
_SPELLINGS = [
    # dateutil reads GMT+2 as POSIX does, two hours behind.
    (regex.compile(r"\(?(?:UTC|GMT) ?([+-][\d:]+)\)?( \(.*)?"), r" \1"),
    (regex.compile(r"(?<=\d)[年月년월] ?"), "-"),
    (regex.compile(r"(?<=\d)[日일]|^'"), " "),
]
_ZONES = {
    name: hours * 3600
    for hours, names in {
        **{-8: "PST", -7: "PDT MST", -6: "MDT CST", -5: "CDT EST", -4: "EDT", 0: "UTC GMT Z WET"},
        **{1: "BST CET WEST", 2: "CEST EET", 3: "EEST MSK", 9: "JST KST", 10: "AEST", 11: "AEDT"},
    }.items()
    for name in names.split()
}


class Clock:
    """Sees a whole column of times, to learn whether its dates have the day first."""

    def __init__(self) -> None:
        self.doubts = 0  # Conversations whose times did not tell their order.
        self._day_first: set[bool] = set()

    def see(self, time: str) -> None:
        if not time.isdecimal() and (date := _DAY_AND_MONTH.search(time)):
            first, second = int(date[1]), int(date[3])
            if (first > 12) != (second > 12):
                self._day_first.add(first > 12)

    def in_order(self, messages: list[Message]) -> list[Message]:
        """By time or turn number, if all have one and it reads one way. Else as in the file."""
        first = [message for message in messages if message.time in (OPENING, QUOTED)]
        rest = [message for message in messages if message.time not in (OPENING, QUOTED)]
        times = [message.time for message in rest]
        if len(times) < 2 or not any(times):
            return first + rest
        readings = self._day_first or {False, True}
        if not any(map(_DAY_AND_MONTH.search, times)):
            readings = {False}
        orders = set()
        for day_first in readings:
            with suppress(ValueError, OverflowError):
                orders.add(_order([_moment(time, day_first) for time in times]))
        if len(orders) != 1:
            self.doubts += 1
            return first + rest
        return first + [rest[place] for place in orders.pop()]


def _order(moments: Sequence[float]) -> tuple[int, ...]:
    places = range(len(moments))
    newest_first = moments[0] > moments[-1]  # Then the turns within one minute are too.
    return tuple(sorted(places[::-1] if newest_first else places, key=moments.__getitem__))


def _moment(time: str, day_first: bool) -> float:
    if _NUMBER.fullmatch(time):
        return float(time.lstrip("'").replace(",", "."))
    try:
        moment = datetime.fromisoformat(time)
    except ValueError:
        moment = _spelt_moment(time, day_first)
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def _spelt_moment(time: str, day_first: bool) -> datetime:
    """The commonest spellings come first, as dateutil takes longer than all the rest of reading."""
    if _INTERNET_TIME.fullmatch(time):
        weekday, first, second, *rest = time.split()
        if first.isalpha():  # Twitter's.
            time = " ".join([weekday, second, first, rest[2], *rest[:2]])
        return parsedate_to_datetime(time)
    if match := _NUMERIC_TIME.fullmatch(time):
        one, other, year, hour, minute, seconds = (int(part or 0) for part in match.groups())
        return datetime(year, *((other, one) if day_first else (one, other)), hour, minute, seconds)
    for spelling, plain in _SPELLINGS:
        time = spelling.sub(plain, time)
    if not _HAS_DATE.search(time):
        raise ValueError("a time without a date would put 00:05 before 23:55")
    return dateutil.parser.parse(
        time,
        dayfirst=day_first and bool(_DAY_AND_MONTH.search(time)),
        tzinfos=lambda name, offset: _ZONES.get(name, 0) if offset is None else offset,
    )
