"""Finds the details that patterns can: addresses, times, dates, prices, codes and numbers."""

import unicodedata
from collections.abc import Callable, Hashable
from decimal import Decimal

import regex

from onmt_reat.corpus.details import dates
from onmt_reat.corpus.details.detail import Detail, hide
from onmt_reat.corpus.details.lexicon import FUNCTION_WORDS, word_set
from onmt_reat.corpus.details.numerals import (
    IN_CHINESE,
    IN_DIGITS,
    IN_WORDS,
    NUMBER_WORDS,
    ORDINAL,
    value,
    whole,
)

_CURRENCIES = {
    "$": "dollars?|bucks?|usd|美元|美金",
    "€": "euros?|eur|欧元",
    "£": "pounds?|quid|gbp|英镑",
    "¥": "yuan|rmb|cny|yen|块钱|[元块]",
    "₹": "rupees?|inr",
    "¢": "cents?",
    "kr": "kr",
}
_UNIT = rf"(?P<currency>\p{{Sc}}|(?:{'|'.join(_CURRENCIES.values())})(?![a-z]))"
_AMOUNT = rf"(?P<amount>{IN_DIGITS}|{IN_WORDS}|{IN_CHINESE})"
_PRICE = (
    rf"(?:us)?(?P<currency>\p{{Sc}}|usd|eur|gbp|rmb|cny) ?(?P<amount>{IN_DIGITS})(?: dollars\b)?"
    rf"|(?!一块[^钱]){_AMOUNT} ?{_UNIT}(?!\d)"
)
_STREET = (
    r"street|st|avenue|ave|road|rd|boulevard|blvd|drive|lane|ln|way|court|place|plaza|square"
    r"|parkway|highway|expressway|terrace|circle|alley|close|crescent|real|broadway"
)
_NOT_IN_A_STREET = r"(?:minutes?|mins?|hours?|miles?|stars?|one|a|an|in|on|at|to|for|from|and|is)"
_ADDRESS = (
    rf"\d{{1,6}}[a-z]?(?:-\d+)?,? (?:(?!{_NOT_IN_A_STREET}\b)[\p{{L}}\d'’.-]{{1,20}} ){{1,4}}"
    rf"(?:(?=(?-i:\p{{Lu}}))|(?!way|place|real|close|drive|square|court))(?:{_STREET})\b"
    r"(?:,? (?:suite|unit|apt\.?|apartment|#) ?#?[a-z]?\d+[a-z]?\b)?"
    r"|\p{Han}{2}(?:路|街|大道|巷|弄)\d+号(?:\d+(?:号楼|[栋幢楼室]|单元))*"
)
_LINK = (
    r"(?:https?://|www\.)[!-~]*[a-z\d/]"
    r"|(?:[a-z\d][\w.+-]{0,63}@)?(?:[a-z\d-]{1,63}\.){1,5}(?:com|org|net|io|edu|gov|cn|uk|de)\b"
    r"(?:/[!-~]*[a-z\d/])?"
)
_MEASURE = r"(?:-?[a-z]{3,}|k|[kcm]m|[kmgt][gb]|ml|[mghlxs]|st|nd|rd|th|ft|oz|lb|hr)(?![a-z\d])"
_CODE = (
    r"\+\d[\d ()-]{5,20}\d|(?:\(\d{2,4}\) ?)?\d+(?:-\d+){2,}+|\(\d{2,4}\) ?\d[\d -]{4,12}\d"
    r"|\d{2,5}(?: \d{3,4}){0,2} \d{4}(?!\d)"
    rf"|#[a-z]?\d[a-z\d-]*+(?!\p{{Han}})|(?!\d++{_MEASURE}|\d++(?![a-z]))(?=[a-z_-]{{0,20}}\d)"
    r"(?![a-z]{5,}-\d)[a-z\d]++(?:[-_][a-z\d]++)*+"
    r"|(?:\d{6,}+|0\d{2,}+)(?![.,]\d)"
)
_NUMBER = rf"(?P<nth>{ORDINAL})|{_AMOUNT}|(?P<few>single|couple|pair|both)\b"

_UNITS = {
    "stars": "star",
    "percent": "percent|%",
    "degrees": "degree|°",
    "stops": "stop|stopover|layover|transfer",
    "minutes": "minute|min",
    "hours": "hour|hr",
    "days": "day|night",
    **{f"{unit}s": unit for unit in ("week", "month", "year", "mile")},
}
_UNIT_AFTER = regex.compile(
    r"(?i)[ -]?(?:(?:more|extra|business|working|full) )?(?:{})s?(?!\w)".format(
        "|".join(f"(?P<{name}>{spellings})" for name, spellings in _UNITS.items())
    )
)
_CHINESE_MEASURE = regex.compile(
    r"[个位人名张份件间台部辆只条本瓶杯套次天晚年岁周号楼折斤米倍]|小时|分钟|公[里斤]"
)
_WORD_BEFORE = regex.compile(r"(?r)(\p{L}+) ")
_WORD_AFTER = regex.compile(r"[ -](\p{L}+)")
_BEFORE_AN_HOUR = word_set("at by around until till about before after from to for")
_BEFORE_A_PRONOUN = word_set("which this that the another any no each every")
_AFTER_AN_IDLE_ONE = FUNCTION_WORDS | word_set(
    "moment second sec minute way more thing last called located near sounds works"
)
_FEW = {"single": 1, "couple": 2, "pair": 2, "both": 2}
_LARGEST_COUNT = 12  # "2 tickets" holds no price of $2, but "send 50" holds one of $50.


def _spelt(kind: str) -> Callable[[regex.Match[str]], Detail]:
    """For details that are matched by their letters and digits."""

    def read(match: regex.Match[str]) -> Detail:
        spelling = unicodedata.normalize("NFKC", match[0]).casefold()
        plain = regex.sub(r"^https?://|www\.|\W", "", spelling)
        meanings: set[Hashable] = {("spelt", plain)}
        if plain.isdecimal():
            meanings.add(("number", value(plain)))
        return Detail(match.start(), match.end(), kind, frozenset(meanings))

    return read


def _address(match: regex.Match[str]) -> Detail:
    """Its number and the first letters of its street, so that "12 Elm St" is "12 Elm Street"."""
    number, *street = regex.findall(r"[^\W_]+", match[0].casefold())
    named = [word for word in street if not regex.fullmatch(_STREET, word)]
    meaning = ("address", number, *named)
    shorter = frozenset(meaning[:end] for end in range(3, len(meaning)))
    return Detail(match.start(), match.end(), "address", frozenset([meaning]), shorter)


def _price(match: regex.Match[str]) -> Detail:
    amount, unit = value(match["amount"]), match["currency"].lower().replace("￥", "¥")
    signs = (sign for sign, names in _CURRENCIES.items() if regex.fullmatch(names, unit))
    meaning = ("price", next(signs, unit), amount)
    meanings = frozenset([meaning, ("sum", amount)])
    implied = frozenset([meaning, ("number", amount)])
    return Detail(match.start(), match.end(), "price", meanings, implied)


def _number(match: regex.Match[str]) -> Detail:
    text, (start, end), spelt = match.string, match.span(), match[0].casefold()
    implied: set[Hashable] = set()
    meanings: set[Hashable]
    if match["few"]:
        meanings, states_fact = {("number", _FEW[spelt])}, False
    elif match["nth"]:
        day = whole(spelt)
        meanings, states_fact = {dates.Day(None, None, day)}, spelt[0].isdigit()
        if states_fact or _word(_WORD_BEFORE.match(text, 0, start)) == "the":
            implied.add(("day of no month", day))
    else:
        number, before = value(spelt), _word(_WORD_BEFORE.match(text, 0, start))
        after = _word(_WORD_AFTER.match(text, end))
        meanings = {("number", number)}
        if isinstance(number, Decimal) and (number > _LARGEST_COUNT or "." in spelt):
            implied.add(("sum", number))
        counts_nothing = not after or after in FUNCTION_WORDS
        # "Three rooms" holds no "3 stars", but a bare "three" may be of anything.
        unit = _UNIT_AFTER.match(text, end)
        if unit:
            implied |= meanings
            meanings = {("measure", number, unit.lastgroup)}
        elif counts_nothing:
            implied |= {("measure", number, name) for name in _UNITS}
        if before in _BEFORE_AN_HOUR and counts_nothing and number in range(1, 13):
            implied |= dates.on_the_hour(spelt)
        if spelt == "one":
            idle = not after or after in _AFTER_AN_IDLE_ONE or before in _BEFORE_A_PRONOUN
            states_fact = not idle
        elif spelt[0].isdecimal() or spelt.isascii():
            states_fact = True
        else:  # Chinese numerals are in many words and idioms, and 一个 is "a".
            states_fact = spelt != "一" and _CHINESE_MEASURE.match(text, end) is not None
    return Detail(
        start, end, "number", frozenset(meanings), frozenset(meanings | implied), states_fact
    )


def _word(match: regex.Match[str] | None) -> str:
    return match[1].lower() if match else ""


def _pattern(source: str) -> regex.Pattern[str]:
    # Not \b, since Chinese sets a figure right beside a word.
    return regex.compile(rf"(?:(?<![\p{{Latin}}\d])|(?=[\p{{Han}}\p{{Sc}}]))(?:{source})", regex.I)


_NUMERAL = [*NUMBER_WORDS, "#digit", "#chinese"]
_CALENDAR = [*dates.MONTHS.split(), *dates.WEEKDAYS.split(), "tomorrow", "yesterday"]
# In order of precedence. Each has signs, one of which a text must show to be worth searching.
_READERS = [
    (_pattern(_LINK), _spelt("address"), {"#link"}),
    (_pattern(_ADDRESS), _address, {"#digit"}),
    (_pattern(_PRICE), _price, {*_NUMERAL}),
    (_pattern(dates.TIME), dates.time, {*_NUMERAL, "noon", "midday", "midnight"}),
    (_pattern(dates.DATE), dates.date, {*_NUMERAL, *_CALENDAR, *(f"{day}s" for day in _CALENDAR)}),
    (_pattern(_CODE), _spelt("code"), {"#digit"}),
    (_pattern(_NUMBER), _number, {*_NUMERAL, *_FEW}),
]
_SIGNS = {
    "#digit": regex.compile(r"\d"),
    "#chinese": regex.compile(r"\p{Han}"),
    "#link": regex.compile(r"[a-z\d]\.[a-z]|://"),
}
_LETTERS = regex.compile(r"[a-z]+")


def find_figures(text: str) -> tuple[list[Detail], str]:
    """The details, and the text with those that state a fact hidden."""
    # Patterns that ignore case match these, but our tables of words would not.
    text = text.replace("İ", "I").replace("ı", "i").replace("ſ", "s")
    lower = text.lower()
    signs = {*_LETTERS.findall(lower), *(s for s, sign in _SIGNS.items() if sign.search(lower))}
    details = []
    for pattern, read, needed in _READERS:
        if not needed.isdisjoint(signs):
            for detail in list(map(read, pattern.finditer(text))):
                details.append(detail)
                if detail.states_fact:
                    text = hide(text, detail.start, detail.end)
    return details, text
