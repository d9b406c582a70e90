"""The one normal form of text, and the one word segmenter."""

import unicodedata

import regex

# Controls that are not white space, the soft hyphen, the zero-width space and the BOM.
_INVISIBLE = regex.compile(r"[\x00-\x08\x0e-\x1b\x7f-\x84\x86-\x9f\xad\u200b\ufeff]")
_WORD = regex.compile(r"(\p{Han}+)|([\w--\p{Han}]+(?:['’][\w--\p{Han}]+)*|(?=\S)\X)", regex.V1)


def normalise(text: str) -> str:
    """NFC, with single spaces and no invisible characters. Case and punctuation stay."""
    visible = text if text.isprintable() else _INVISIBLE.sub("", text)
    return " ".join(unicodedata.normalize("NFC", visible).split())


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
