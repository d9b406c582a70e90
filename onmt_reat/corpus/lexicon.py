"""The words that people wrote, to tell their use of them from a model's."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import regex

from onmt_reat.corpus.text import spelt_words

COMMON_SHARE = 0.01  # A common word is written at least this often for each text.
_DOUBLED = regex.compile(r"(?<![\w'’])(\p{L}+) \1(?![\w'’])", regex.IGNORECASE)


@dataclass(frozen=True)
class Lexicon:
    words: frozenset[str]
    common: frozenset[str]

    @classmethod
    def of(cls, texts: Sequence[str]) -> "Lexicon":
        """A word that was written only once is often a slip."""
        counts = Counter(word for text in texts for word in spelt_words(text))
        known = frozenset(word for word, count in counts.items() if count > 1)
        return cls(known, frozenset(w for w in known if counts[w] >= COMMON_SHARE * len(texts)))

    def invented(self, reply: str, message: str) -> bool:
        """Whether a word of the reply is neither here nor in its message."""
        return not set(spelt_words(reply)) - self.words <= set(spelt_words(message))

    def stammers(self, reply: str) -> bool:
        """Whether it has a word twice running, or an uncommon one twice anywhere."""
        uncommon = [word for word in spelt_words(reply) if word not in self.common]
        return len(set(uncommon)) < len(uncommon) or bool(_DOUBLED.search(reply))
