"""The words that people wrote, to tell them from those that a model makes of subwords."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from onmt_reat.corpus.text import spelt_words


@dataclass(frozen=True)
class Lexicon:
    words: frozenset[str]

    @classmethod
    def of(cls, texts: Iterable[str]) -> "Lexicon":
        """A word that was written only once is often a slip."""
        counts = Counter(word for text in texts for word in spelt_words(text))
        return cls(frozenset(word for word, count in counts.items() if count > 1))

    def invented(self, reply: str, message: str) -> bool:
        """Whether a word of the reply is neither here nor in its message."""
        return not set(spelt_words(reply)) - self.words <= set(spelt_words(message))
