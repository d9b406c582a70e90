"""Names in text that has no capitals to tell them by, from a trained recogniser's chances."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import NamedTuple

import regex

from onmt_reat.corpus.details.lexicon import NO_NAMES, OPENERS, is_common
from onmt_reat.corpus.details.names import WORD, Recognised, stem

# The least chance for a name by itself, for a word beside a name, and for a word that the team
# seldom uses. A recogniser that learnt from news barely suspects the title of a song or a shop.
_ALONE, _BESIDE, _UNUSUAL = 0.1, 0.003, 0.0005
_MOST_EVERYDAY_WORDS, _FEWEST_CONVERSATIONS = 800, 3
_LEAST_CASELESS_SHARE, _FEWEST_WORDS = 0.05, 4

_CAPITAL = regex.compile(r"(?!\bI\b)\p{Lu}")
_SMALL_START = regex.compile(r"(?:^|(?:\p{L}{3}\.|[!?]) )\p{Ll}")


class Recogniser(NamedTuple):
    chances: Callable[[str], Sequence[float]]  # For each character, that it is in a name.
    everyday: Collection[str]

    def read(self, text: str) -> Recognised:
        """Text with capitals is not read: they tell more, and cost nothing."""
        found = Recognised(set(), set())
        words = list(WORD.finditer(text))
        if not (words and _lacks_capitals(text)):
            return found
        chances = self.chances(text)
        for word in words:
            spelt, chance = stem(word[0]), max(chances[word.start() : word.end()])
            if spelt in OPENERS or len(spelt) < 2:
                continue
            # What the dictionary lacks is a name already, or else a typing error.
            is_unusual = spelt not in self.everyday and is_common(spelt)
            if chance > (_UNUSUAL if is_unusual else _ALONE) and spelt not in NO_NAMES:
                found.names.add(word.start())
            if chance > _BESIDE:
                found.parts.add(word.start())
        return found


def _lacks_capitals(text: str) -> bool:
    return text.isupper() or not _CAPITAL.search(text) or bool(_SMALL_START.search(text))


def needs_recogniser(replies: Iterable[str]) -> bool:
    """Whether more than a few are all in lower case, or all in capitals."""
    long = [text for text in replies if len(text.split()) >= _FEWEST_WORDS]
    caseless = sum(text.isupper() or text.islower() for text in long)
    return caseless > _LEAST_CASELESS_SHARE * len(long)


def everyday_words(conversations: Iterable[str]) -> set[str]:
    """Those that the most conversations hold. A name recurs within one, and seldom across them."""
    counts = Counter(
        word for text in conversations for word in dict.fromkeys(map(stem, WORD.findall(text)))
    )
    commonest = counts.most_common(_MOST_EVERYDAY_WORDS)
    return {word for word, count in commonest if count >= _FEWEST_CONVERSATIONS}
