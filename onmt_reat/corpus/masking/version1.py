"""The first masking rules: e-mail addresses, and card and phone numbers.

Stored models were trained on what these rules give, so change them only in a subclass.

People write "555 2671 9am", so each stretch of a run of digit groups is proposed, and
python-stdnum or libphonenumber decides. They load on first use, which most text never reaches.
"""

import unicodedata
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import regex

from onmt_reat.corpus.masking.found import Finder, Found, merged
from onmt_reat.errors import ReatError

# Scripts without spaces are left out, or an address would take in the sentence around it.
_LETTER = r"[\w--[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}]]"
_LOCAL_PART = rf"(?<!{_LETTER}){_LETTER}(?:[{_LETTER}%+'-]|\.(?!\.)){{0,63}}"
_LABEL = rf"[{_LETTER}-]{{1,63}}"
_EMAIL = regex.compile(
    rf"(?:{_LOCAL_PART}|\p{{Han}}{{1,3}})[@＠](?:{_LABEL}[.。]){{1,8}}[{_LETTER}--[\d_]]{{2,24}}"
    rf"|{_LOCAL_PART} @ (?:{_LABEL} ?\. ?){{1,3}}(?:com|org|net|edu|gov|cn)\b",  # Tokenised.
    regex.V1,
)

_MOST_GROUPS = 7
_SEVEN_DIGITS = regex.compile(r"\d(?:\D{0,4}\d){6}")
_CURRENCY = r"(?:USD|EUR|GBP|CNY|RMB)"
_TIMESTAMP = regex.compile(r"20\d\d(?:0[1-9]|1[0-2])[0-3]\d[0-2]\d[0-5]\d[0-5]\d")
SEPARATOR = r" ?\p{Pd} ?|\.| ?[(（]|[)）] ?\p{Pd}?| "
TIMES_AND_AMOUNTS = [
    r"(?<!\d)\d\d?:\d\d(?::\d\d)?(?!\d)",  # 10:30
    rf"(?<!\d)(?:\p{{Sc}}|\b{_CURRENCY}) ?\d[\d,]*+(?:\.\d++)?(?!-\d+-)",  # $1,299.99
    r"(?<![\d.+])\d++\.\d\d?(?!\d|\.\d)",  # 299.99
    r"(?<![\d.+])\d{1,3}(?:\.\d{3}){2,}+(?!\d)",  # 3.500.000
]
_DATES = [
    r"(?<![\d+]|\d[-./])(?:19|20)\d\d([-./])\d\d?\1\d\d?(?!\d|[./]\d)",  # 2024-01-15
    r"(?<![\d+]|\d[-./])\d\d?([-./])\d\d?\2(?:19|20)\d\d(?!\d|[./]\d)",  # 15.01.2024
]


class Stretch(NamedTuple):
    """Digit groups that follow each other."""

    text: str
    start: int
    end: int
    groups: list[str]
    sizes: list[int]

    @property
    def digits(self) -> str:
        return "".join(self.groups)

    @property
    def international(self) -> bool:
        return self.text[self.start - 1 : self.start] in ("+", "＋")


class Version1:
    _run = regex.compile(rf"(\d++)(?:(?:{SEPARATOR})(\d++))*+")
    _not_a_phone = regex.compile("|".join(_DATES + TIMES_AND_AMOUNTS))

    def __init__(self, regions: Sequence[str]) -> None:
        self._regions = regions

    def finders(self, text: str) -> list[tuple[str, Finder]]:
        """The kinds of detail that the text may hold, in the order in which they are masked."""
        finders: list[tuple[str, Finder]] = []
        if "@" in text or "＠" in text:
            finders.append(("email", self._find_emails))
        if self._has_enough_digits(text):
            finders += [("card", self._find_cards), ("phone", self._find_phones)]
        return finders

    def identify(self, contact: str) -> str:
        """One spelling for all the ways to write a contact."""
        if _EMAIL.fullmatch(contact):
            return contact.casefold()
        for found in self._find_phones(contact):
            return found.contact or contact
        if contact.isdecimal() and not _SEVEN_DIGITS.search(contact):
            return contact  # A short code, which is never masked.
        raise ReatError(f"--keep-contact {contact!r} is not an e-mail address or a phone number")

    def _has_enough_digits(self, text: str) -> bool:
        return _SEVEN_DIGITS.search(text) is not None

    def _find_emails(self, text: str) -> Iterator[Found]:
        for match in _EMAIL.finditer(text):
            address = unicodedata.normalize("NFKC", match[0]).replace("。", ".").replace(" ", "")
            if self._is_email(address):
                yield Found(match.start(), match.end(), address.casefold())

    def _is_email(self, address: str) -> bool:
        from email_validator import EmailNotValidError, validate_email

        try:
            # The library refuses .local and .test, but people's addresses there are private too.
            validate_email(f"{address.rpartition('.')[0]}.com", check_deliverability=False)
        except EmailNotValidError:
            return False
        return True

    def _stretches(self, text: str, fewest: int, most: int) -> Iterator[Stretch]:
        """Those with so many digits: from the left, and the longest from each start first."""
        for run in self._run.finditer(text):
            spans = run.spans(1) + run.spans(2)
            groups = [text[start:end] for start, end in spans]
            sizes = list(map(len, groups))
            can_part = [_can_part(text, spans, place) for place in range(len(spans) + 1)]
            for first in filter(can_part.__getitem__, range(len(spans))):
                for last in range(min(len(spans), first + _MOST_GROUPS), first, -1):
                    if can_part[last] and fewest <= sum(sizes[first:last]) <= most:
                        start, end = spans[first][0], spans[last - 1][1]
                        yield Stretch(text, start, end, groups[first:last], sizes[first:last])

    def _find_cards(self, text: str) -> list[Found]:
        from stdnum import luhn

        spans = []
        for stretch in self._stretches(text, 14, 19):
            *leading, last = stretch.sizes
            if last >= 2 and min(leading, default=4) >= 4 and self._may_be_card(stretch):
                digits = "".join(str(int(digit)) for digit in stretch.digits)
                if luhn.is_valid(digits) and not _TIMESTAMP.fullmatch(digits):
                    spans.append((stretch.start, stretch.end))
        return merged(spans)  # One in ten stretches passes by chance, so those that overlap all go.

    def _may_be_card(self, stretch: Stretch) -> bool:
        return 2 <= int(stretch.groups[0][0]) <= 6

    def _find_phones(self, text: str) -> Iterator[Found]:
        text = self._not_a_phone.sub(lambda match: "|" * len(match[0]), text)
        done = 0
        for stretch in self._stretches(text, *self._phone_lengths):
            if stretch.start >= done and (number := self._phone(stretch)):
                start = stretch.start - stretch.international
                first_end = stretch.start + stretch.sizes[0]
                start -= (
                    first_end < stretch.end
                    and text[first_end] in ")）"
                    and text[start - 1 : start] in ("(", "（")
                )
                yield Found(start, stretch.end, number)
                done = stretch.end

    @cached_property
    def _phone_lengths(self) -> tuple[int, int]:
        return 7, 17

    def _phone(self, stretch: Stretch) -> str | None:
        """The number in E.164, if the stretch is one."""
        import phonenumbers

        if self._is_list_of_figures(stretch):  # Asking the library is slow.
            return None
        for region in [None] if stretch.international else self._regions:
            try:
                number = phonenumbers.parse("+" * stretch.international + stretch.digits, region)
            except phonenumbers.NumberParseException:
                continue
            if phonenumbers.is_possible_number(number) and self._is_spelt_as(number, stretch):
                return phonenumbers.format_number(number, phonenumbers.PhoneNumberFormat.E164)
        return None

    def _is_list_of_figures(self, stretch: Stretch) -> bool:
        dialled = stretch.international or stretch.groups[0].startswith("0")
        return max(stretch.sizes) < 4 and len(stretch.sizes) > 3 and not dialled

    def _is_spelt_as(self, number: Any, stretch: Stretch) -> bool:
        """Many figures are valid phone numbers somewhere: 10000-20000 is one in Beijing."""
        from phonenumbers import is_valid_number

        sizes, usual = stretch.sizes, list(map(len, national_groups(number)))
        if not is_valid_number(number):  # It is not in service, as 555-123-4567 is not.
            if stretch.international:
                return len(str(number.national_number)) >= 7 and sizes[-1] >= 3
            ends_as_usual = sizes[-len(usual) :] == usual
            return len(usual) >= 3 and ends_as_usual and len(sizes) <= len(usual) + 1
        if stretch.international or sizes == usual or stretch.groups[0].startswith("0"):
            return True
        return not self._is_range(stretch) and len(sizes) <= 4 and min(sizes[-2:]) >= 3

    def _is_range(self, stretch: Stretch) -> bool:
        return len(stretch.sizes) == 2 and abs(stretch.sizes[0] - stretch.sizes[1]) <= 1


def national_groups(number: Any) -> list[str]:
    """The digit groups in which the number's own region writes it."""
    from phonenumbers import PhoneNumberFormat, format_number

    return regex.findall(r"\d+", format_number(number, PhoneNumberFormat.NATIONAL))


def _can_part(text: str, groups: list[tuple[int, int]], place: int) -> bool:
    """A dash or a dot binds two groups, unless one is long enough to be a number alone."""
    if place in (0, len(groups)):
        return True
    (start, left_end), (right_start, end) = groups[place - 1 : place + 1]
    return (
        text[left_end:right_start] not in ("-", ".")
        or max(left_end - start, end - right_start) >= 10
    )
