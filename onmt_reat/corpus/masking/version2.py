"""The second masking rules: more spellings of each contact, and IBANs, keys and passwords."""

from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from itertools import pairwise
from typing import Any

import regex

from onmt_reat.corpus.masking import escapes, secrets
from onmt_reat.corpus.masking.found import Finder, Found
from onmt_reat.corpus.masking.version1 import (
    SEPARATOR,
    TIMES_AND_AMOUNTS,
    Stretch,
    Version1,
    national_groups,
)

_DAY, _MONTH, _YEAR = r"(?:0?[1-9]|[12]\d|3[01])", r"(?:0?[1-9]|1[0-2])", r"(?:19|20)\d\d"
_ALONE = r"(?<![\d+]|\d[-./])"
_DATES = [
    rf"{_ALONE}{_YEAR}([-./]){_MONTH}\1{_DAY}(?!\d|[./]\d)",  # 2024-01-15
    rf"{_ALONE}{_DAY}([-./]){_DAY}\2{_YEAR}(?!\d|[./]\d)",  # 15.01.2024
    rf"{_ALONE}{_DAY}/{_DAY}/\d\d(?!\d|[./]\d)",  # 15/01/24
    rf"{_ALONE}(?<!\d ){_DAY}/{_DAY}(?!\d|[ ./]\d)",  # 15/01
    rf"{_ALONE}(?<!\d\)? ){_YEAR} ?[\p{{Pd}}/] ?{_YEAR}(?!\d|[-./]\d)",  # 2019-2020
]
_PRICE = (  # 21 500 000 kr
    r"(?<![\d+] ?)[1-9]\d{0,2}(?: \d{3}){1,3}(?:,\d\d)? ?"
    r"(?:\p{Sc}|(?:kr|zł|Kč|Ft|euros?|EUR|USD|CHF|[DNS][KOE]K)\b)(?! ?\d)"
)
_UUID = r"(?i:\b[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}\b)"
_IBAN_START = regex.compile(r"(?<![A-Za-z\d])[A-Za-z]{2} ?\d\d(?=(?:[ -]?[A-Za-z\d]){11})")
_IBAN_REST = regex.compile(r"(?:[ -]?([A-Za-z\d]{1,30}+)(?![A-Za-z\d])){1,12}")
_FOUR_DIGITS = regex.compile(r"\d(?:\D{0,4}\d){3}")  # No region has shorter phone numbers.
_FIGURES = regex.compile(
    r"(?<![\d+]|\d[ /])(?P<figure>\d{2,4}+)(?:[ /](?P<figure>\d{2,4}+)){2,}+(?!\d)"
)
_CLOSES_FIRST = regex.compile(r"[^(]*\)")
_LARGEST_SIZE_STEP = 5


class Version2(Version1):
    _run = regex.compile(rf"(\d++)(?:(?: ?[/／] ?|[·．_]|{SEPARATOR})(\d++))*+")
    _not_a_phone = regex.compile("|".join([*_DATES, _PRICE, _UUID, *TIMES_AND_AMOUNTS]))

    def finders(self, text: str) -> list[tuple[str, Finder]]:
        finders = self._plain_finders(text)
        if (plain := escapes.unescape(text)) == text:
            return finders
        # The text as it stands is searched too, since the %20 of "5%202 555 0143" is no escape.
        return [
            *((kind, partial(escapes.find, find)) for kind, find in self._plain_finders(plain)),
            *finders,
        ]

    def _plain_finders(self, text: str) -> list[tuple[str, Finder]]:
        contacts = super().finders(text)
        # These come first: a key or an IBAN may hold what looks like a contact.
        return [*[("iban", _find_ibans)] * bool(contacts), *secrets.finders(text), *contacts]

    def _has_enough_digits(self, text: str) -> bool:
        if super()._has_enough_digits(text):
            return True
        return _FOUR_DIGITS.search(text) is not None and ("+" in text or self._shortest < 7)

    def _is_email(self, address: str) -> bool:
        return True  # An address that no mail server would accept still names a person.

    def _stretches(self, text: str, fewest: int, most: int) -> Iterator[Stretch]:
        return super()._stretches(_FIGURES.sub(_hide_series, text), fewest, most)

    def _find_phones(self, text: str) -> Iterator[Found]:
        for start, end, number in super()._find_phones(text):
            # The bracket of "(06 1) 234 5678" closes after the second group.
            opened = text[start - 1 : start] == "(" and _CLOSES_FIRST.match(text, start, end)
            yield Found(start - bool(opened), end, number)

    def _may_be_card(self, stretch: Stretch) -> bool:
        return not stretch.international

    @cached_property
    def _metadata(self) -> list[Any]:
        from phonenumbers import PhoneMetadata

        return list(filter(None, map(PhoneMetadata.metadata_for_region, self._regions)))

    @cached_property
    def _most_groups(self) -> int:
        """In a national spelling of any of the regions, with a trunk prefix or a country code."""
        from phonenumbers import PhoneMetadata, region_code_for_country_code

        # Regions that share a country code are formatted as its main one is.
        mains = [region_code_for_country_code(each.country_code) for each in self._metadata]
        found = filter(None, map(PhoneMetadata.metadata_for_region, mains))
        formats = [each for main in found for each in main.number_format]
        return 1 + max((str(each.pattern).count("(") for each in formats), default=0)

    @cached_property
    def _shortest(self) -> int:
        return min([7, *(min(each.general_desc.possible_length) for each in self._metadata)])

    @cached_property
    def _phone_lengths(self) -> tuple[int, int]:
        return min(self._shortest, 6), 19  # +98 9601

    def _phone(self, stretch: Stretch) -> str | None:
        if number := super()._phone(stretch):
            return number
        # Most of the world dials 00 for +, whichever regions were named.
        digits = stretch.digits
        if digits.startswith("00") and len(digits) >= 11 and len(stretch.groups) > 1:
            abroad = Stretch(f"+{digits[2:]}", 1, len(digits) - 1, [digits[2:]], [len(digits) - 2])
            return super()._phone(abroad)
        return None

    def _is_list_of_figures(self, stretch: Stretch) -> bool:
        if stretch.international:
            return False
        return super()._is_list_of_figures(stretch) and (
            len(stretch.sizes) > self._most_groups or 1 in stretch.sizes[2:]
        )

    def _is_spelt_as(self, number: Any, stretch: Stretch) -> bool:
        from phonenumbers import is_valid_number

        if not is_valid_number(number):
            # Small figures fall into the usual groups by chance too often.
            plain = Version1._is_list_of_figures(self, stretch) or sum(stretch.sizes) < 7
            return not plain and super()._is_spelt_as(number, stretch)
        usual = national_groups(number)
        # So short a figure counts only just as its region writes it.
        if sum(stretch.sizes) < 7 and not stretch.international:
            return stretch.groups == usual
        code = str(number.country_code)
        if stretch.groups[0].endswith(code) and stretch.groups[1:] == usual:  # The + is left out.
            return True
        return super()._is_spelt_as(number, stretch) or _ends_in_pairs(stretch.sizes, usual)

    def _is_range(self, stretch: Stretch) -> bool:
        spaced = stretch.text[stretch.start : stretch.end] == " ".join(stretch.groups)
        return super()._is_range(stretch) and not spaced


def _ends_in_pairs(sizes: Sequence[int], usual: Sequence[str]) -> bool:
    """Where numbers have small groups, people choose their own: 912 34 567, or 91 23 45 67."""
    return len(usual[-1]) <= 3 and len(sizes) >= 3 and min(sizes[1:]) >= 2


def _hide_series(figures: regex.Match[str]) -> str:
    """Sizes or years, such as 38 40 42 44."""
    steps = {right - left for left, right in pairwise(map(int, figures.captures("figure")))}
    is_series = len(steps) == 1 and 0 < steps.pop() <= _LARGEST_SIZE_STEP
    return "|" * len(figures[0]) if is_series else figures[0]


def _find_ibans(text: str) -> Iterator[Found]:
    from stdnum import iban

    done = 0
    for start in _IBAN_START.finditer(text):
        if start.start() >= done and (rest := _IBAN_REST.match(text, start.end())):
            # The words that follow an IBAN look like more of its groups.
            for end in rest.ends(1):
                if iban.is_valid(text[start.start() : end], check_country=False):
                    yield Found(start.start(), end)
                    done = end
                    break
