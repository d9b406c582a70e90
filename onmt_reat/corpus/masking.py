"""Replaces e-mail addresses, and card and phone numbers, with placeholders."""

import sys
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import regex

from onmt_reat.corpus.text import normalise
from onmt_reat.errors import ReatError

# The patterns only propose. email-validator, python-stdnum and libphonenumber decide; they are
# imported when first needed, as most text never needs them.
_LETTER = r"[\w--[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}]]"
_EMAIL = regex.compile(
    rf"(?<!{_LETTER})[{_LETTER}](?:[{_LETTER}%+'-]|\.(?!\.)){{0,63}}[@＠]"
    rf"(?:[{_LETTER}-]{{1,63}}\.){{1,8}}\p{{Latin}}{{2,24}}",
    regex.V1,
)
_CARDS = [
    regex.compile(rf"(?<![\d+]|\d[.,]){grouping}(?!\d|[.,]\d)".replace("~", r"(?: ?[-–] ?|[ .])"))
    for grouping in (
        r"\d{4}(?:~\d{4}){3}~\d{1,3}",
        r"\d{4}(?:~\d{4}){3}",
        r"\d{4}~\d{6}~\d{4,5}",
        r"\d{6}~\d{13}",
        r"\d{14,19}",
    )
]
_ENOUGH_DIGITS = regex.compile(r"\d(?:\D{0,4}\d){6}")
_DATE_OR_TIME = regex.compile(
    r"(?<![\d+]|\d[-./])(?:(?:19|20)\d\d([-./])\d\d?\1\d\d?|\d\d?([-./])\d\d?\2(?:19|20)\d\d"
    r"|\d\d?:\d\d(?::\d\d)?)(?!\d|[./]\d)"
)
_PRICE = regex.compile(
    r"(?:\p{Sc}|\b(?:USD|EUR|GBP|CNY|RMB)) ?\d[\d,]*+(?:\.\d++)?(?!-\d+-)"
    r"|(?<![\d,.-])\d[\d,]*+(?:\.\d++)?"
    r"(?= ?(?:[元块万亿€]|美元|(?:USD|EUR|GBP|CNY|RMB|dollars|euros|yuan)\b))"
    r"|(?<![\d,.+-])\d{5,}+\.\d\d?(?![\d-]|\.\d)"
)


class Masker:
    """`regions` are those whose national phone spellings count; `+` numbers always do."""

    def __init__(self, enabled: bool, regions: Sequence[str], keep: Sequence[str]) -> None:
        self.counts: Counter[str] = Counter()
        self._enabled = enabled
        self._regions = regions
        self._kept = {self._identify(normalise(contact)) for contact in keep}

    @classmethod
    def of(cls, settings: dict[str, Any]) -> "Masker":
        return cls(settings["mask"], settings["phone_regions"], settings["keep_contacts"])

    def clean(self, text: str) -> str:
        """Normalise and mask."""
        return self(normalise(text))

    def __call__(self, text: str) -> str:
        if not self._enabled:
            return text
        if "@" in text or "＠" in text:
            text = _EMAIL.sub(self._mask_email, text)
        if _ENOUGH_DIGITS.search(text):
            for pattern in _CARDS:
                text = pattern.sub(self._mask_card, text)
            for start, end, number in sorted(self._phones(text), reverse=True):
                if number not in self._kept:
                    text = text[:start] + self._placeholder("phone") + text[end:]
        return text

    def _placeholder(self, kind: str) -> str:
        self.counts[kind] += 1
        return f"[{kind}]"

    def _identify(self, contact: str) -> str:
        """One spelling for all the ways to write a contact."""
        if _EMAIL.fullmatch(contact):
            return contact.casefold()
        for _, _, number in self._phones(contact):
            return number
        raise ReatError(f"--keep-contact {contact!r} is not an e-mail address or a phone number")

    def _mask_email(self, match: regex.Match[str]) -> str:
        from email_validator import EmailNotValidError, validate_email

        address = unicodedata.normalize("NFKC", match[0])
        try:
            # The library refuses .local and .test, but people's addresses there are private too.
            validate_email(f"{address.rpartition('.')[0]}.com", check_deliverability=False)
        except EmailNotValidError:
            return match[0]
        return match[0] if address.casefold() in self._kept else self._placeholder("email")

    def _mask_card(self, match: regex.Match[str]) -> str:
        from stdnum import luhn

        digits = "".join(str(int(digit)) for digit in regex.findall(r"\d", match[0]))
        is_card = digits[0] in "23456" and luhn.is_valid(digits)
        return self._placeholder("card") if is_card and not _is_timestamp(digits) else match[0]

    def _phones(self, text: str) -> Iterator[tuple[int, int, str]]:
        """Spans that do not overlap, each with its number in E.164."""
        from phonenumbers import Leniency, PhoneNumberFormat, PhoneNumberMatcher, format_number

        for pattern in (_DATE_OR_TIME, _PRICE):
            text = pattern.sub(_blanked, text)
        for leniency in (Leniency.VALID, Leniency.POSSIBLE):
            for region in self._regions or ["ZZ"]:
                if not _ENOUGH_DIGITS.search(text):
                    return
                for match in list(PhoneNumberMatcher(text, region, leniency, sys.maxsize)):
                    if _is_spelt_as_a_phone(match):
                        # The library's match takes in a bracket that opens before the number.
                        spelt = match.raw_string
                        start = match.start + (
                            spelt.count("(") > spelt.count(")") and spelt[0] == "("
                        )
                        yield start, match.end, format_number(match.number, PhoneNumberFormat.E164)
                        text = text[:start] + "|" * (match.end - start) + text[match.end :]


def _blanked(match: regex.Match[str]) -> str:
    return "|" * len(match[0])


def _is_timestamp(digits: str) -> bool:
    return bool(regex.fullmatch(r"20\d\d(?:0[1-9]|1[0-2])[0-3]\d[0-2]\d[0-5]\d[0-5]\d", digits))


def _is_spelt_as_a_phone(match: Any) -> bool:
    """Many figures are possible phone numbers somewhere: 10000-20000 is one in Beijing."""
    from phonenumbers import PhoneNumberFormat, format_number, is_valid_number

    if match.raw_string.lstrip("(（").startswith(("+", "＋")):
        return len(str(match.number.national_number)) >= 7
    groups = [len(digits) for digits in regex.findall(r"\d+", match.raw_string)]
    national = format_number(match.number, PhoneNumberFormat.NATIONAL)
    usual = [len(digits) for digits in regex.findall(r"\d+", national)]
    if not is_valid_number(match.number):  # A number that is not in service, such as 555-123-4567.
        return len(usual) >= 3 and groups[-len(usual) :] == usual
    is_range = len(groups) == 2 and abs(groups[0] - groups[1]) <= 1
    return not is_range or groups == usual or match.raw_string.startswith("0")


def check_regions(regions: Sequence[str]) -> None:
    from phonenumbers import SUPPORTED_REGIONS

    if unknown := sorted(set(regions) - SUPPORTED_REGIONS):
        raise ReatError(
            f"--phone-regions: {unknown[0]!r} is not a region code such as US, CN or GB"
        )
