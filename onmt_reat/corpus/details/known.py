"""What the known texts hold, and whether a detail is among it."""

from collections.abc import Hashable, Sequence
from functools import cached_property, lru_cache

import regex

from onmt_reat.corpus.details.dates import Day
from onmt_reat.corpus.details.detail import Detail
from onmt_reat.corpus.details.figures import find_figures
from onmt_reat.corpus.details.lexicon import is_common, word_set
from onmt_reat.corpus.details.names import WORD, content_stems, stem

CACHED_TEXTS = 1 << 15
_BLANK = regex.compile(r"\[[a-z]+\]")
_CHINESE_SUFFIX = regex.compile(r"(?<=..)(?:[省市区县]|先生|女士|小姐)$")
_TITLES = word_set("mr mrs ms miss dr prof")


@lru_cache(maxsize=CACHED_TEXTS)
def _meanings(text: str) -> frozenset[Hashable]:
    details, _ = find_figures(text)
    # The meanings of a price include a bare sum, which would let $5 hold €5.
    held = (d.implied if d.kind == "price" else d.meanings | d.implied for d in details)
    return frozenset().union(*held)


@lru_cache(maxsize=CACHED_TEXTS)
def _stems(text: str) -> frozenset[str]:
    """With the initials that it may hold in capitals: NYC gives NY too."""
    words = WORD.findall(_BLANK.sub(" ", text))
    initials = (word[:end] for word in words if word.isupper() for end in (2, 3))
    return frozenset([*map(stem, words), *initials])


class Known:
    """Each text is read only when a detail calls for it."""

    def __init__(self, texts: Sequence[str]) -> None:
        self._texts = texts

    @cached_property
    def _meanings(self) -> frozenset[Hashable]:
        return frozenset().union(*map(_meanings, self._texts))

    def holds(self, detail: Detail, spelt: str) -> bool:
        if detail.kind == "name":
            return self._holds_name(spelt)
        if not detail.meanings.isdisjoint(self._meanings):
            return True
        # "March 3rd" and then "or the 5th" hold March 5th.
        day = self.day_alone(detail)
        return bool(day and not day.year and Day(None, day.month, None) in self._meanings)

    def day_alone(self, detail: Detail) -> Day | None:
        """The detail's date, if its day was given with no month."""
        if len(detail.meanings) == 1 and isinstance(day := next(iter(detail.meanings)), Day):
            return day if ("day of no month", day.day) in self._meanings else None
        return None

    def _holds_name(self, name: str) -> bool:
        stems = content_stems(name)
        if not stems:
            return any(_CHINESE_SUFFIX.sub("", name) in text for text in self._texts)
        texts = list(map(_stems, self._texts))
        initials = "".join(each[:1] for each in stems).upper()
        if len(initials) > 1 and any(initials in text for text in texts):
            return True
        stems = [each for each in stems if each not in _TITLES] or stems
        # Its telling words must come together, or two people's names would make a third.
        telling = [each for each in stems if not is_common(each)] or stems
        return any(all(_has(text, each) for each in telling) for text in texts) and all(
            any(_has(text, each) for text in texts) for each in stems
        )


def _has(stems: frozenset[str], word: str) -> bool:
    return word in stems or f"{word}s" in stems or word.removesuffix("s") in stems
