"""Numbers in digits, in English words and in Chinese numerals."""

# ruff: noqa: SIM905

from decimal import Decimal

import regex

_SMALL = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen "
    "fifteen sixteen seventeen eighteen nineteen"
).split()
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety".split()
_NTH = (
    "first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth thirteenth "
    "fourteenth fifteenth sixteenth seventeenth eighteenth nineteenth twentieth"
).split()
_VALUES = (
    {word: value for value, word in enumerate(_SMALL)}
    | {word: 10 * value for value, word in enumerate(_TENS, 2)}
    | {word: value for value, word in enumerate(_NTH, 1)}
    | {"thirtieth": 30}
)
_SCALES = {"k": 10**3, "thousand": 10**3, "grand": 10**3, "million": 10**6, "billion": 10**9}
_CHINESE_SCALES = {"百": 100, "千": 10**3, "万": 10**4, "亿": 10**8}

NUMBER_WORDS = frozenset([*_VALUES, "hundred", "thousand", "million", "billion"])
UNDER_100 = (
    rf"(?:(?:{'|'.join(_TENS)})(?:[ -](?:{'|'.join(_SMALL[1:10])})\b)?|{'|'.join(_SMALL)})\b"
)
_UNDER_1000 = rf"(?:(?:{UNDER_100}|a) hundred\b(?:(?: and)? {UNDER_100})?|{UNDER_100})"
_SCALE = r" (?:thousand|million|billion)\b"
IN_WORDS = rf"(?:{_UNDER_1000}|a(?= thousand))(?:{_SCALE}(?:(?:,| and)? {_UNDER_1000})?){{0,3}}"
IN_DIGITS = (
    rf"(?:\d{{1,3}}(?: \d{{3}}(?!\d)){{1,4}}(?:,\d\d)?|\d+(?:[.,]\d+){{0,8}}+)"
    rf"(?:k\b|{_SCALE}|[百千万亿]+)?"
)
ORDINAL = rf"(?:\d\d?(?:st|nd|rd|th)|(?:(?:twenty|thirty)[ -])?(?:{'|'.join(_NTH)})|thirtieth)\b"
IN_CHINESE = r"[零〇一二两三四五六七八九十][零〇一二两三四五六七八九十百千万亿]{0,15}+"

_THOUSANDS = regex.compile(r"[ ,](?=\d{3}(?!\d))|\.(?=\d{3}[.,])|(?<=\.\d{3})\.")
_DIGITS = regex.compile(r"(\d[\d., ]*?) ?(\p{L}*)")


def value(spelt: str) -> Decimal | str:
    """What has no one value, such as version 2.14.1, stands for itself."""
    spelt = spelt.lower()
    try:
        if digits := _DIGITS.fullmatch(spelt):
            number = Decimal(_THOUSANDS.sub("", digits[1]).replace(",", "."))
            for sign in digits[2]:
                number *= _CHINESE_SCALES.get(sign, 1)
            return number * _SCALES[digits[2]] if digits[2] in _SCALES else number
        if spelt.isascii():
            return Decimal(_of_words(spelt))
        from cn2an import cn2an

        return Decimal(str(cn2an(spelt, "smart")))
    except (ArithmeticError, LookupError, ValueError):
        return spelt


def whole(spelt: str) -> int:
    """An hour, a day or the like; -1 for numerals that spell no number."""
    number = value(spelt)
    return int(number) if isinstance(number, Decimal) else -1


def _of_words(spelt: str) -> int:
    total = part = 0
    for word in regex.findall(r"[a-z]+", spelt):
        if word == "hundred":
            part = (part or 1) * 100
        elif word in _SCALES:
            total, part = total + (part or 1) * _SCALES[word], 0
        else:
            part += _VALUES.get(word, 0)
    return total + part
