"""Names in text that has no capitals to tell them by, from a trained recogniser's chances."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import NamedTuple

import regex

from onmt_reat.corpus.details.lexicon import (
    FUNCTION_WORDS,
    NO_NAMES,
    OPENERS,
    is_common,
    is_listed_name,
)
from onmt_reat.corpus.details.names import WORD, Recognised, stem

# The least chance for a name by itself, for a word beside a name, and for a word that the team
# seldom uses. A recogniser that learnt from news barely suspects the title of a song or a shop.
_ALONE, _BESIDE, _UNUSUAL = 0.1, 0.003, 0.0005
_MOST_EVERYDAY_WORDS, _FEWEST_CONVERSATIONS = 800, 3
_LEAST_CASELESS_SHARE, _LEAST_CARELESS_SHARE, _FEWEST_WORDS = 0.05, 0.08, 4

_SMALL_WORD = regex.compile(r"(?<!\S)\p{Ll}+(?=['’]|[,.!?]*(?!\S))")


class Recogniser(NamedTuple):
    chances: Callable[[str], Sequence[float]]  # For each character, that it is in a name.
    everyday: Collection[str]

    def read(self, text: str) -> Recognised:
        """Text with capitals is read too: one capital says nothing of the other words."""
        found = Recognised(set(), set())
        words = list(WORD.finditer(text))
        if not words:
            return found
        chances = self.chances(text)
        # The fewer the everyday words, the less it says that a word is not among them.
        unusual = min(_UNUSUAL * max(_MOST_EVERYDAY_WORDS / (len(self.everyday) or 1), 1), _ALONE)
        for word in words:
            spelt, chance = stem(word[0]), max(chances[word.start() : word.end()])
            if spelt in OPENERS or len(spelt) < 2:
                continue
            # What the dictionary lacks is a name already, or else a typing error.
            is_unusual = spelt not in self.everyday and is_common(spelt)
            if chance > (unusual if is_unusual else _ALONE) and spelt not in NO_NAMES:
                found.names.add(word.start())
            if chance > _BESIDE:
                found.parts.add(word.start())
        return found


def needs_recogniser(replies: Iterable[str]) -> bool:
    """Whether more than a few show that their writers do not mark names with capitals."""
    long = [text for text in replies if len(text.split()) >= _FEWEST_WORDS]
    caseless = sum(text.isupper() or text.islower() for text in long)
    if caseless > _LEAST_CASELESS_SHARE * len(long):
        return True
    return sum(map(_omits_a_capital, long)) > _LEAST_CARELESS_SHARE * len(long)


def _omits_a_capital(text: str) -> bool:
    """A capital at a sentence's start shows nothing, as a phone puts it there."""
    small = _SMALL_WORD.findall(text)
    is_english = any(len(word) > 2 and word in FUNCTION_WORDS for word in small)
    return is_english and any(
        word == "i" or (not is_common(word) and is_listed_name(word)) for word in small
    )


def everyday_words(conversations: Iterable[str]) -> set[str]:
    """Those that the most conversations hold. A name recurs within one, and seldom across them."""
    counts = Counter(
        word for text in conversations for word in dict.fromkeys(map(stem, WORD.findall(text)))
    )
    commonest = counts.most_common(_MOST_EVERYDAY_WORDS)
    return {word for word, count in commonest if count >= _FEWEST_CONVERSATIONS}
