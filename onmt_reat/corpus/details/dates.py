"""Times and dates, in English and Chinese. Each pattern comes with what its matches mean."""

from collections.abc import Hashable
from typing import NamedTuple

import regex

from onmt_reat.corpus.details.detail import Detail
from onmt_reat.corpus.details.numerals import IN_CHINESE, ORDINAL, UNDER_100, whole

MONTHS = "january february march april may june july august september october november december"
WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday"
_MONTH_NUMBERS = {name[:3]: number for number, name in enumerate(MONTHS.split(), 1)}
_RELATIVE_DAYS = {
    **{"tomorrow": 1, "明天": 1, "day after tomorrow": 2, "后天": 2},
    **{"yesterday": -1, "昨天": -1, "前天": -2},
}
_MINUTES = {"half": 30, "quarter": 15, "半": 30, "一刻": 15, "三刻": 45}
_BEFORE_NOON = regex.compile(r"(?i)a\.? ?m|morning|[早晨]|上午")
_HALF_DAY = 12 * 60

_HOUR = rf"(?P<hour>[01]?\d(?!\d)|2[0-4](?!\d)|{UNDER_100})"
_PART = r"(?P<part>morning|afternoon|evening|night)"
_AFTER = rf"(?: ?(?P<part>[ap]\.m\b\.?(?= \p{{Ll}}|,)|[ap]\.? ?m\b)| (?:in the|at|this) {_PART})"
_OCLOCK = r" o['’\" ]?clock\b"
_MINUTE = r"[:：](?P<minute>[0-5]\d)(?::[0-5]\d)?(?!\d)"
_NO_NOUN = r"(?![.,]\d|\p{L}| (?:of|people|person|ticket|seat|room|star|\p{L}{3,}s\b))"
_CHINESE_PART = r"(?P<part>凌晨|早上|早晨|上午|中午|下午|傍晚|晚上|今晚)"
_FIGURE = rf"(?:\d\d?(?!\d)|{IN_CHINESE})"
_CHINESE_MINUTE = rf"(?:(?P<minute>半|[一三]刻)|(?P<minute>{_FIGURE})分?|钟|整)"
TIME = "|".join(
    [
        rf"(?:a )?(?P<minute>half|quarter|{UNDER_100}|\d\d?)(?: minutes)? (?:past|after) {_HOUR}"
        rf"(?:{_OCLOCK})?{_AFTER}?",
        rf"(?:a )?(?P<to>quarter) (?:to|till) {_HOUR}(?:{_OCLOCK})?{_AFTER}?",
        rf"(?<!good ){_PART} {_HOUR}(?:{_MINUTE}|{_OCLOCK}|{_NO_NOUN}){_AFTER}?",
        rf"{_HOUR}(?:{_MINUTE}|{_OCLOCK}){_AFTER}?",
        rf"{_HOUR}(?:\.(?P<minute>[0-5]\d)|[ -](?P<minute>{UNDER_100}))?{_AFTER}",
        r"(?:12 )?(?P<named>noon|midday|midnight)\b",
        rf"{_CHINESE_PART}(?P<hour>{_FIGURE})(?:{_MINUTE}|[点时]{_CHINESE_MINUTE}?)",
        rf"(?P<hour>{_FIGURE})点{_CHINESE_MINUTE}|(?!一点)(?P<hour>{_FIGURE})点",
    ]
)

_FULL_MONTH = "|".join(MONTHS.split())
_MONTH = rf"(?P<month>{_FULL_MONTH}|(?:jan|feb|mar|apr|jun|jul|aug|sept?|oct|nov|dec)\b)\b"
_DAY = rf"(?P<day>{ORDINAL}|(?:[0-2]?\d|3[01])\b(?![:.,]\d))"
_YEAR = r"(?:,? (?P<year>(?:19|20)\d\d)\b)?"
_WEEK = r"(?:next|this|last|coming)"
DATE = "|".join(
    [
        r"(?P<year>\d{4})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)(?![-.]?\d)",
        r"(?P<either>\d\d?)(?P<mark>[-/.])(?P<either>\d\d?)(?P=mark)(?P<year>(?:19|20)?\d\d)"
        r"(?![-.]?\d)",
        r"(?P<either>[0-3]?\d)/(?P<either>[0-3]?\d)(?![\d/])",
        rf"{_MONTH}\.? (?:the )?{_DAY}{_YEAR}",
        rf"(?:the )?{_DAY} (?:of )?(?!may (?:be|have|not)\b){_MONTH}{_YEAR}",
        rf"(?:the )?(?P<day>{ORDINAL}) of (?:{_WEEK}|the) month\b",
        rf"the (?P<day>(?=\d){ORDINAL})(?! (?:floor|row|street|st|ave|avenue|time|one)\b)",
        rf"(?!may|march|jan\b|mar\b){_MONTH}{_YEAR}(?! (?-i:\p{{Lu}}\p{{Ll}}))",  # Not August Hall.
        rf"(?<=\b(?:in|of|since|until|by|for|{_WEEK}) ){_MONTH}{_YEAR}(?! (?-i:\p{{Lu}}\p{{Ll}}))",
        rf"(?:{_WEEK} )?(?P<weekday>{'|'.join(WEEKDAYS.split())})s?\b(?: {_WEEK} week\b)?",
        rf"(?:the (?=day))?(?P<relative>{'|'.join(_RELATIVE_DAYS)})",
        rf"(?:(?P<year>\d{{4}}|[〇零一二三四五六七八九]{{4}})年)?(?P<month>{_FIGURE})月份?"
        rf"(?:(?P<day>{_FIGURE})[日号])?",
        rf"(?P<day>{_FIGURE})日",
        r"[上下本这]?(?:周|星期|礼拜)(?P<weekday>[一二三四五六日天])",
    ]
)


class Day(NamedTuple):
    """The meaning of a date. What it leaves unsaid is None."""

    year: int | None
    month: int | None
    day: int | None


def time(match: regex.Match[str]) -> Detail:
    if named := match["named"]:
        minutes = [0 if named.lower() == "midnight" else _HALF_DAY]
    else:
        minute = (match["minute"] or "0").lower()
        past = -15 if match["to"] else _MINUTES.get(minute) or whole(minute)
        minutes = [each + past for each in _hours(match["hour"], match["part"])]
        if match["to"] and whole(match["hour"]) == 12:  # "In the morning" is then said of 11:45.
            minutes = [_HALF_DAY - 15, -15]
    meanings = frozenset(("time", each % (2 * _HALF_DAY)) for each in minutes)
    return Detail(match.start(), match.end(), "time", meanings)


def on_the_hour(spelt: str) -> set[Hashable]:
    """What the 5 of "at 5" may mean."""
    return {("time", each) for each in _hours(spelt, None)}


def _hours(spelt: str, part: str | None) -> list[int]:
    """In minutes since midnight. With no part of the day, 5:30 may be either."""
    hour = whole(spelt)
    if hour > 12 or hour == 0 or (spelt.startswith("0") and not part):
        return [60 * hour]
    morning = 60 * (hour % 12)
    if part is None or (part.lower() in ("night", "晚上", "中午") and hour % 12 in (0, 1, 11)):
        return [morning, morning + _HALF_DAY]
    return [morning if _BEFORE_NOON.search(part) else morning + _HALF_DAY]


def date(match: regex.Match[str]) -> Detail:
    meanings: set[Hashable]
    implied: set[Hashable] = set()
    if weekday := match["weekday"]:
        names = [*WEEKDAYS.split(), *"一二三四五六日"]
        meanings = {("weekday", names.index(weekday.casefold().replace("天", "日")) % 7)}
    elif relative := match["relative"]:
        meanings = {("days from now", _RELATIVE_DAYS[relative.casefold()])}
    else:
        days = _days(match)
        meanings = set(days)
        for year, month, day in days:
            implied |= {Day(None, month, day), Day(None, None, day), Day(None, month, None)}
            implied |= {Day(year, month, None), ("number", year)}
            if month is None:
                implied.add(("day of no month", day))
    return Detail(match.start(), match.end(), "date", frozenset(meanings), frozenset(implied))


def _days(match: regex.Match[str]) -> list[Day]:
    year = whole(match["year"]) if match["year"] else None
    if year is not None and year < 100:
        year += 2000
    if either := list(map(int, match.captures("either"))):
        return [Day(year, either[0], either[1]), Day(year, either[1], either[0])]
    month, day = match["month"], match["day"]
    number = (_MONTH_NUMBERS.get(month.casefold()[:3]) or whole(month)) if month else None
    return [Day(year, number, whole(day) if day else None)]
