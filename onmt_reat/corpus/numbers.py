"""Finds card and phone numbers among other figures.

People write "555 2671 9am", so each stretch of a run of digit groups is proposed, and
python-stdnum or libphonenumber decides. They load on first use, which most text never reaches.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import regex

_MOST_GROUPS = 7
_ENOUGH_DIGITS = regex.compile(r"\d(?:\D{0,4}\d){6}")
_RUN = regex.compile(r"(\d++)(?:(?: ?\p{Pd} ?|\.| ?[(（]|[)）] ?\p{Pd}?| )(\d++))*+")
_CURRENCY = r"(?:USD|EUR|GBP|CNY|RMB)"
_NOT_A_PHONE = regex.compile(
    "|".join(
        [
            r"(?<![\d+]|\d[-./])(?:19|20)\d\d([-./])\d\d?\1\d\d?(?!\d|[./]\d)",  # 2024-01-15
            r"(?<![\d+]|\d[-./])\d\d?([-./])\d\d?\2(?:19|20)\d\d(?!\d|[./]\d)",  # 15.01.2024
            r"(?<!\d)\d\d?:\d\d(?::\d\d)?(?!\d)",  # 10:30
            rf"(?<!\d)(?:\p{{Sc}}|\b{_CURRENCY}) ?\d[\d,]*+(?:\.\d++)?(?!-\d+-)",  # $1,299.99
            r"(?<![\d.+])\d++\.\d\d?(?!\d|\.\d)",  # 299.99
            r"(?<![\d.+])\d{1,3}(?:\.\d{3}){2,}+(?!\d)",  # 3.500.000
        ]
    )
)
_TIMESTAMP = regex.compile(r"20\d\d(?:0[1-9]|1[0-2])[0-3]\d[0-2]\d[0-5]\d[0-5]\d")

Span = tuple[int, int]


def has_enough_digits(text: str) -> bool:
    return _ENOUGH_DIGITS.search(text) is not None


def _stretches(text: str) -> Iterator[list[Span]]:
    """The digit groups of every stretch: from the left, and the longest from each start first."""
    for run in _RUN.finditer(text):
        groups = run.spans(1) + run.spans(2)
        for first in range(len(groups)):
            for end in range(min(len(groups), first + _MOST_GROUPS), first, -1):
                if _can_part(text, groups, first) and _can_part(text, groups, end):
                    yield groups[first:end]


def _can_part(text: str, groups: list[Span], place: int) -> bool:
    """A dash or a dot binds two groups, unless one is long enough to be a number alone."""
    if place in (0, len(groups)):
        return True
    (start, left_end), (right_start, end) = groups[place - 1 : place + 1]
    return (
        text[left_end:right_start] not in ("-", ".")
        or max(left_end - start, end - right_start) >= 10
    )


def find_cards(text: str) -> list[Span]:
    from stdnum import luhn

    spans: list[Span] = []
    for groups in _stretches(text):
        *leading, last = sizes = [end - start for start, end in groups]
        if 14 <= sum(sizes) <= 19 and last >= 2 and min(leading, default=4) >= 4:
            digits = "".join(str(int(digit)) for start, end in groups for digit in text[start:end])
            if digits[0] in "23456" and luhn.is_valid(digits) and not _TIMESTAMP.fullmatch(digits):
                start, end = groups[0][0], groups[-1][1]
                # One in ten stretches passes by chance, so those that overlap all go.
                if spans and start < spans[-1][1]:
                    start, end = spans[-1][0], max(end, spans.pop()[1])
                spans.append((start, end))
    return spans


def find_phones(text: str, regions: Sequence[str]) -> Iterator[tuple[int, int, str]]:
    """Spans that do not overlap, each with its number in E.164."""
    text = _NOT_A_PHONE.sub(lambda match: "|" * len(match[0]), text)
    done = 0
    for groups in _stretches(text):
        (start, first_end), end = groups[0], groups[-1][1]
        sizes = [end - start for start, end in groups]
        if start < done or not 7 <= sum(sizes) <= 17:
            continue
        international = text[start - 1 : start] in ("+", "＋")
        digits = "".join(text[start:end] for start, end in groups)
        # A list of small figures is no phone number, and asking the library is slow.
        if max(sizes) < 4 and len(sizes) > 3 and not (international or digits.startswith("0")):
            continue
        if number := _phone(digits, sizes, international, regions):
            start -= international
            start -= (
                first_end < end
                and text[first_end] in ")）"
                and text[start - 1 : start] in ("(", "（")
            )
            yield start, end, number
            done = end


def _phone(
    digits: str, sizes: list[int], international: bool, regions: Sequence[str]
) -> str | None:
    import phonenumbers

    for region in [None] if international else regions:
        try:
            number = phonenumbers.parse("+" * international + digits, region)
        except phonenumbers.NumberParseException:
            continue
        if phonenumbers.is_possible_number(number) and _is_spelt_as(
            number, digits, sizes, international
        ):
            return phonenumbers.format_number(number, phonenumbers.PhoneNumberFormat.E164)
    return None


def _is_spelt_as(number: Any, digits: str, sizes: list[int], international: bool) -> bool:
    """Many figures are valid phone numbers somewhere: 10000-20000 is one in Beijing."""
    from phonenumbers import PhoneNumberFormat, format_number, is_valid_number

    national = format_number(number, PhoneNumberFormat.NATIONAL)
    usual = [len(group) for group in regex.findall(r"\d+", national)]
    if not is_valid_number(number):  # It is not in service, as 555-123-4567 is not.
        if international:
            return len(str(number.national_number)) >= 7 and sizes[-1] >= 3
        return len(usual) >= 3 and sizes[-len(usual) :] == usual and len(sizes) <= len(usual) + 1
    if international or sizes == usual or digits.startswith("0"):
        return True
    is_range = len(sizes) == 2 and abs(sizes[0] - sizes[1]) <= 1
    return not is_range and len(sizes) <= 4 and min(sizes[-2:]) >= 3
