"""Finds the names of people, places, businesses and titles.

Capitals and a dictionary tell them in alphabets, and Jieba's tags in Chinese.
"""

import unicodedata
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import regex

from onmt_reat.corpus.details.detail import HIDDEN, Detail
from onmt_reat.corpus.details.lexicon import (
    FUNCTION_WORDS,
    NO_CHINESE_NAMES,
    NO_NAMES,
    OPENERS,
    SURNAMES,
    is_common,
    is_listed_name,
    is_misspelt,
)

WORD = regex.compile(r"[\p{Lu}\p{Ll}][\p{Lu}\p{Ll}\p{M}]*(?:['’][\p{Lu}\p{Ll}]+)*")
_ENDING = regex.compile(r"['’](?:s|d|m|ll|re|ve)$")
_TITLES = r"mr|mrs|ms|miss|dr|prof|st|mt"
_IN_A_SENTENCE = regex.compile(
    rf"(?r)(?:[\w,&{HIDDEN}%]|\b(?:(?i:{_TITLES}|vs)|\p{{Lu}})\.)[ (\"“'‘/-]{{0,3}}"
)
_INTRODUCTION = regex.compile(
    r"(?ri)\b(?:(?:mr|mrs|ms|dr)\.?|name is|name['’]s|named|dear|hi|hello|hey|thanks|thank you),? "
)
_DESCRIBED = regex.compile(r" is (?:an?|located) ")
_WITHIN_A_NAME = regex.compile(
    r"[ /-]|[ ]?& ?|(?<=\b(?:\p{Lu}|Mrs?|Ms|Dr|St|Mt|Vs))\. ?|['’] "
    r"| (?:of|of the|the|de|del|de la|la|du|da|di|van|von|der|vs\.?|n) "
)
_CHINESE = regex.compile(r"\p{Han}+")
_CHINESE_PHRASE = regex.compile(r".|(.)\1.*|太[^原湖仓平].*")  # 谢谢, 太棒了
_CHINESE_TAGS = {"nr", "nrt", "nrfg", "ns", "nt"}


class Recognised(NamedTuple):
    """The starts of the words that a trained recogniser has marked."""

    names: set[int]
    parts: set[int]  # Of a name, if one is beside them.


@lru_cache(maxsize=1 << 16)
def stem(word: str) -> str:
    """One spelling for "Émile's" and "emile"."""
    letters = unicodedata.normalize("NFKD", _ENDING.sub("", word.casefold()))
    return "".join(filter(str.isalpha, letters))


def find_names(text: str, recognised: Recognised | None = None) -> list[Detail]:
    names = list(_alphabetic_names(text, recognised or Recognised(set(), set())))
    if not text.isascii():
        names += _chinese_names(text)
    return names


def _alphabetic_names(text: str, recognised: Recognised) -> Iterator[Detail]:
    words = list(WORD.finditer(text))
    stems = [stem(word[0]) for word in words]
    long = [each for each in stems if len(each) > 2]
    # In another language no word is in the dictionary, so only capitals tell.
    english = 2 * sum(map(is_common, long)) >= len(long) or not OPENERS.isdisjoint(long)
    shouted = text.isupper() and len(words) > 2
    named = [
        word.start() in recognised.names or _is_name(word, each, english, shouted)
        for word, each in zip(words, stems, strict=True)
    ]
    joined = [
        place > 0
        and _WITHIN_A_NAME.fullmatch(text, words[place - 1].end(), word.start()) is not None
        for place, word in enumerate(words)
    ]
    # A word beside a name is part of it with less evidence: "Modern Classics", "mary brown".
    for place in [*range(len(words) - 1, 0, -1), *range(1, len(words))]:
        if joined[place] and named[place] != named[place - 1]:
            other, name = (place - 1, place) if named[place] else (place, place - 1)
            is_part = words[other].start() in recognised.parts
            named[other] = is_part or _may_join(words[other], stems[other], words[name], shouted)
    span: tuple[int, int] | None = None
    for word in (word for word, is_name in zip(words, named, strict=True) if is_name):
        if span and not _WITHIN_A_NAME.fullmatch(text, span[1], word.start()):
            yield Detail(span[0], span[1], "name")
            span = None
        span = (span[0] if span else word.start(), word.end())
    if span:
        yield Detail(span[0], span[1], "name")


def _is_name(word: regex.Match[str], spelt: str, english: bool, shouted: bool) -> bool:
    text, capital = word.string, word[0][0].isupper() and not shouted
    if spelt in NO_NAMES or len(spelt) < 2 or word[0].lower().endswith(("n't", "n’t")):
        return False
    if capital and _IN_A_SENTENCE.match(text, 0, word.start()):
        # A stray capital, or one after a missing full stop, is likelier than a film called "The".
        return spelt not in OPENERS or spelt in ("after", "us")
    if not english:
        return capital and not is_common(spelt) and is_listed_name(spelt)
    if spelt in OPENERS:
        return False
    if is_common(spelt):
        if capital:
            return _DESCRIBED.match(text, word.end()) is not None
        return is_listed_name(spelt) and _INTRODUCTION.match(text, 0, word.start()) is not None
    if _INTRODUCTION.match(text, 0, word.start()):
        return True
    if capital and (len(spelt) < 6 or _DESCRIBED.match(text, word.end())):
        return True
    return not is_misspelt(spelt)


def _may_join(word: regex.Match[str], spelt: str, name: regex.Match[str], shouted: bool) -> bool:
    if word[0].islower() or shouted:
        ordinary = spelt in OPENERS or spelt in NO_NAMES or spelt in ("nice", "open")
        alike = shouted or name[0].islower()
        return alike and len(spelt) > 2 and not ordinary and is_listed_name(spelt)
    if spelt in ("i", "im", "ok", "okay"):
        return False
    if word.start() > name.start() or _IN_A_SENTENCE.match(word.string, 0, word.start()):
        return True
    return spelt not in OPENERS and not spelt.endswith("ing")


def _chinese_names(text: str) -> Iterator[Detail]:
    for run in _CHINESE.finditer(text):
        import rjieba  # Its dictionary is slow to load, and other languages never need it.

        start = run.start()
        for word, tag in rjieba.tag(run[0]):
            if _is_chinese_name(word, tag):
                yield Detail(start, start + len(word), "name")
            start += len(word)


def _is_chinese_name(word: str, tag: str) -> bool:
    if tag not in _CHINESE_TAGS or word in NO_CHINESE_NAMES or _CHINESE_PHRASE.fullmatch(word):
        return False
    # Many two-character words are tagged as people, but few begin with a surname.
    return tag in ("ns", "nt") or len(word) > 2 or word[0] in SURNAMES


def content_stems(name: str) -> list[str]:
    stems = [stem(word) for word in WORD.findall(name)]
    return [each for each in stems if each not in FUNCTION_WORDS] or stems
