"""Keeps what few conversations hold, such as customers' names, from a tokenizer's vocabulary."""

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise

from onmt_reat.corpus.text import words

LEAST_CONVERSATIONS = 3
GAP = "\t"  # No token holds it, or reaches across it.


def without_rare_words(conversations: Sequence[Sequence[str]]) -> tuple[list[str], set[str]]:
    """All the texts, with a gap for each word that too few conversations hold; and those words.

    Words that touch must be common together too, or a piece could join them into a Chinese name.
    """
    holders: Counter[str] = Counter()
    units = lru_cache(maxsize=1 << 16)(_units)
    for texts in conversations:
        holders.update({unit for text in texts for run in text.split() for unit in units(run)})
    rare: set[str] = set()

    def is_common(unit: str) -> bool:
        return holders[unit.casefold()] >= LEAST_CONVERSATIONS

    @lru_cache(maxsize=1 << 16)
    def kept(run: str) -> str:
        parts = []
        for before, word in pairwise(["", *words(run)]):
            if not is_common(word):
                rare.add(word)
                parts.append(GAP)
            else:
                parts.append(word if is_common(before + word) else GAP + word)
        return "".join(parts)

    return [" ".join(map(kept, text.split())) for texts in conversations for text in texts], rare


def _units(run: str) -> list[str]:
    """The words of a run without spaces, and each two that touch, case-folded."""
    found = [word.casefold() for word in words(run)]
    return [*found, *map("".join, pairwise(found))]
