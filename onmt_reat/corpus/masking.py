"""Replaces e-mail addresses, and card and phone numbers, with placeholders."""

import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import regex

from onmt_reat.corpus.numbers import find_cards, find_phones, has_enough_digits
from onmt_reat.corpus.text import normalise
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


class Masker:
    """`regions` are those whose national phone spellings count; `+` numbers always do."""

    def __init__(self, enabled: bool, regions: Sequence[str], keep: Sequence[str]) -> None:
        self.counts: Counter[str] = Counter()
        self._enabled = enabled
        self._regions = regions
        self._kept = {self._identify(normalise(contact)) for contact in keep}

    @classmethod
    def of(cls, settings: Mapping[str, Any]) -> "Masker":
        return cls(settings["mask"], settings["phone_regions"], settings["keep_contacts"])

    def clean(self, text: str) -> str:
        """Normalise and mask."""
        return self(normalise(text))

    def __call__(self, text: str) -> str:
        if not self._enabled:
            return text
        # Masking one detail can set the next one apart, and masking twice must change nothing.
        while (masked := self._mask_once(text)) != text:
            text = masked
        return text

    def _mask_once(self, text: str) -> str:
        if "@" in text or "＠" in text:
            text = _EMAIL.sub(self._mask_email, text)
        if has_enough_digits(text):
            text = self._replace(text, find_cards(text), "card")
            phones = find_phones(text, self._regions)
            spans = [(start, end) for start, end, number in phones if number not in self._kept]
            text = self._replace(text, spans, "phone")
        return text

    def _replace(self, text: str, spans: list[tuple[int, int]], kind: str) -> str:
        self.counts.update([kind] * len(spans))
        edges = [0, *(edge for span in spans for edge in span), len(text)]
        return f"[{kind}]".join(text[a:b] for a, b in zip(edges[::2], edges[1::2], strict=True))

    def _identify(self, contact: str) -> str:
        """One spelling for all the ways to write a contact."""
        if _EMAIL.fullmatch(contact):
            return contact.casefold()
        for _, _, number in find_phones(contact, self._regions):
            return number
        if contact.isdecimal() and not has_enough_digits(contact):
            return contact  # A short code, which is never masked.
        raise ReatError(f"--keep-contact {contact!r} is not an e-mail address or a phone number")

    def _mask_email(self, match: regex.Match[str]) -> str:
        from email_validator import EmailNotValidError, validate_email  # Most text never needs it.

        address = unicodedata.normalize("NFKC", match[0]).replace("。", ".").replace(" ", "")
        try:
            # The library refuses .local and .test, but people's addresses there are private too.
            validate_email(f"{address.rpartition('.')[0]}.com", check_deliverability=False)
        except EmailNotValidError:
            return match[0]
        if address.casefold() in self._kept:
            return match[0]
        self.counts["email"] += 1
        return "[email]"


def check_regions(regions: Sequence[str]) -> None:
    from phonenumbers import SUPPORTED_REGIONS

    if unknown := sorted(set(regions) - SUPPORTED_REGIONS):
        raise ReatError(f"--phone-regions: {unknown[0]!r} is not a region code such as US or GB")
