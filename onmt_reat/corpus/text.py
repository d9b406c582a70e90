"""The one normal form of text, and the one word segmenter."""

import unicodedata
from collections.abc import Sequence

import regex

# Terminal colour codes, controls that are not white space, soft hyphens, zero-width spaces, BOMs,
# and the halves of surrogate pairs that JSON can spell.
_INVISIBLE = regex.compile(
    r"\x1b\[[\d;]*m|[\x00-\x08\x0e-\x1b\x7f-\x84\x86-\x9f\xad\u200b\ufeff\p{Cs}]"
)
_NOT_A_LETTER = regex.compile(r"[\p{P}\s\ufeff]")
_LETTERS = regex.compile(r"[[\p{L}\p{M}]--[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]]+", regex.V1)
_WORD = regex.compile(r"(\p{Han}+)|([\w--\p{Han}]+(?:['’][\w--\p{Han}]+)*|(?=\S)\X)", regex.V1)
_QUESTION = regex.compile(r"(?<![^.!?。！？])[^.!?。！？]+[?？]")
_ENGLISH_SHARE = 0.75  # Of the words.
_UNSPACED = regex.compile(r"[\p{Line_Break=Complex_Context}\p{Hiragana}\p{Katakana}]")


def normalise(text: str) -> str:
    """NFC, with single spaces and no invisible characters. Case and punctuation stay."""
    visible = text if text.isprintable() else _INVISIBLE.sub("", text)
    return " ".join(unicodedata.normalize("NFC", visible).split())


def normalise_lines(text: str) -> str:
    """The same, but line breaks stay."""
    return "\n".join(map(normalise, text.splitlines())).strip()


def is_english(texts: Sequence[str]) -> bool:
    from simplemma import in_target_language

    sample = texts[:: max(1, len(texts) // 200)]
    return in_target_language(" ".join(sample), "en") >= _ENGLISH_SHARE


def words(text: str) -> list[str]:
    """Split normalised text. A punctuation mark or an emoji is a word; Jieba splits Chinese."""
    found = []
    for chinese, other in _WORD.findall(text):
        if chinese:
            import rjieba  # Its dictionary is slow to load, and other languages never need it.

            found += rjieba.cut(chinese)
        else:
            found += other.split()  # A grapheme cluster can take in a space.
    return found


def words_without_marks(text: str) -> list[str]:
    return [word for word in words(text) if word[0].isalnum()]


def questions_in(text: str) -> list[str]:
    return _QUESTION.findall(text)


def word_set(text: str) -> set[str]:
    """Without case and punctuation, unless punctuation is all there is."""
    folded = text.casefold()
    return set(words_without_marks(folded) or words(folded))


def overlap(one: str, other: str) -> float:
    """The Jaccard index of their words."""
    first, second = word_set(one), word_set(other)
    return len(first & second) / max(1, len(first | second))


def count_words(text: str) -> int:
    """As `words`, but ICU's dictionaries split Thai, Lao, Khmer, Burmese and Japanese.

    Stored indexes and vocabularies hold the output of `words`, so that one cannot use them.
    """
    if not _UNSPACED.search(text):
        return len(words(text))
    from icu4py.breakers import WordBreaker

    return sum(not piece.isspace() for piece in WordBreaker(text, ""))


def spelt_words(text: str) -> list[str]:
    """The runs of letters, case-folded. Scripts without spaces are left out."""
    return _LETTERS.findall(text.casefold())


def folded(name: str) -> str:
    """One spelling for the name of a column or a speaker: `Ticket ID:` is `ticketid`."""
    return _NOT_A_LETTER.sub("", unicodedata.normalize("NFKC", name).casefold())
