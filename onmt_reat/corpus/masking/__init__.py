"""Replaces private details with placeholders, such as `[email]`.

A model must get its messages in the form that it was trained on. So released rules never change:
better ones are a new version, and a prepared folder records which version masked it.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from onmt_reat.corpus.masking.found import Finder
from onmt_reat.corpus.masking.version1 import Version1
from onmt_reat.corpus.masking.version2 import Version2
from onmt_reat.corpus.text import normalise
from onmt_reat.errors import ReatError

RULES = {1: Version1, 2: Version2}
LATEST_RULES = max(RULES)


class Masker:
    """`regions` are those whose national phone spellings count; `+` numbers always do."""

    def __init__(
        self, enabled: bool, regions: Sequence[str], keep: Sequence[str], rules: int = LATEST_RULES
    ) -> None:
        if rules not in RULES:
            raise ReatError(f"version {rules} of the masking rules is unknown: upgrade onmt-reat")
        self.counts: Counter[str] = Counter()
        self._enabled = enabled
        self._rules = RULES[rules](regions)
        self._kept = {self._rules.identify(normalise(contact)) for contact in keep}

    @classmethod
    def of(cls, settings: Mapping[str, Any]) -> "Masker":
        return cls(
            settings["mask"],
            settings["phone_regions"],
            settings["keep_contacts"],
            settings["masking_rules"],
        )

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
        for kind, find in self._rules.finders(text):
            text = self._replace(text, find, kind)
        return text

    def _replace(self, text: str, find: Finder, kind: str) -> str:
        spans = [(start, end) for start, end, contact in find(text) if contact not in self._kept]
        self.counts.update([kind] * len(spans))
        edges = [0, *(edge for span in spans for edge in span), len(text)]
        return f"[{kind}]".join(text[a:b] for a, b in zip(edges[::2], edges[1::2], strict=True))


def check_regions(regions: Sequence[str]) -> None:
    from phonenumbers import SUPPORTED_REGIONS

    if unknown := sorted(set(regions) - SUPPORTED_REGIONS):
        raise ReatError(f"--phone-regions: {unknown[0]!r} is not a region code such as US or GB")
