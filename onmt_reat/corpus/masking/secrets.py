"""Finds passwords by the words before them, and keys by those words, their issuer or their look."""

import re
from collections.abc import Iterator
from functools import cache

import regex

from onmt_reat.corpus.masking.found import Finder, Found, merged

_PASSWORD = (
    r"pass(?:word|wd|code|phrase|wort|ord)|pass word|pwd?|kennwort|contraseña|senha|wachtwoord"
    r"|mot de passe|adgangskode|lösenord|пароль|密码|密碼|口令|パスワード"
)
_PIN = r"pin(?: code| number)?|cv[vc]2?|otp|(?:security|verification|2fa) code|验证码|驗證碼"
_KEY = r"(?:api|access|secret|private|licen[sc]e)[ _-]?key|key|token|secret|bearer|密钥|令牌"
_FOR = r"(?: (?:for|to|on|of)(?: [^\s,;:]{1,40}){1,3}?)?"
_IS = (
    r"(?:['’]s| (?:is|was|should be|will be|ist|lautet|es|est|er|är|é))"
    r"(?: (?:now|still|just|simply|actually|currently|set to))?(?: ?[:=] ?| )"
    r"|[\"']? ?(?:[是为為は] ?[:：]?|[:：=]) ?"
)
_VALUE = (
    r"(?:[\"“「'‘`](?P<value>(?P<quoted>[^\"“”「」`\[\]]{1,100}?))[\"”」'’`](?![A-Za-z\d])"
    r"|(?P<value>[^\s\p{Han}\p{Hiragana}，。；！？、]{1,128}+))"
)
# A label may follow "_" or a Chinese word, so \b will not do.
_LABELLED = {
    name: regex.compile(
        rf"(?:(?<![A-Za-z])|(?=\P{{Latin}}))(?i:{label})"
        rf"(?i:(?P<stated>{_FOR}(?:{_IS}))| to | - | |(?<=\p{{Han}})){_VALUE}"
    )
    for name, label in {"password": _PASSWORD, "pin": _PIN, "key": _KEY}.items()
}
_LABEL = re.compile(f"{_PASSWORD}|{_PIN}|key|token|secret|bearer|密钥|令牌")
# What people say of a password, rather than what it is.
_REMARK = regex.compile(
    r"""(?ix) .{0,3} | \p{L}+(?:ed|ing|ly|n['’]t|[ai]ble) | (?:re|non|case|auto|one)-\p{L}+
    | about|above|after|again|almost|already|also|always|another|anything|back|before|being|below
    | best|better|between|blank|both|broken|case|click|correct|different|difficult|does|down|easy
    | either|empty|enough|enter|even|false|fine|forgot|forgotten|from|given|gone|good|great|hard
    | have|here|hidden|important|in(?:correct|secure|valid)|just|known|less|like|long|longer|lost
    | mandatory|mine|more|much|must|necessary|never|none|nothing|null|okay|once|only|optional|over
    | personal|please|pretty|private|quite|rather|ready|reset|right|safe|same|secure|sent|short
    | should|shown|simple|some|still|stolen|strong|such|sure|temporary|that|their|then|there|this
    | true|under|unique|unknown|useless|valid|very|weak|what|whatever|when|where|which|will|with
    | within|written|wrong|your|yours
    | falsch|nicht|abgelaufen|ungültig|incorrect[ae]|inválida|expiré|trop|errada|forkert|feil
    | \d\d?(?:\p{Pd}\d\d?|\p{Pd}\p{L}+) | https?://.* | [*•x.]+ | .*\[[a-z]+\].*"""
)
_CLOSING = ".,;:!?)\"'”’"

_LONG_WORD = re.compile(r"[!-~]{16,512}")  # The cut bounds the work of the issuers' patterns.
_LONGEST_KEY = 2048
_MAY_HOLD_KEY = re.compile(r"[\d@]|[a-z][A-Z]|[A-Z]{4}")
_KEY_CHARACTERS = regex.compile(r"[\w+/-]++(?:\.[\w+/-]{6,}+)*+={0,2}", regex.ASCII)
_UNBROKEN = regex.compile(r"[A-Za-z\d+_-]{20,}+|(?<![\w./:])[A-Za-z\d+/]{40,}+", regex.ASCII)
_PIECE = regex.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")
_PRIVATE_KEY = regex.compile(
    r"-{4,5} ?BEGIN [A-Z\d ]{0,30}PRIVATE KEY[A-Z ]{0,7}-{4,5}"
    r"(?:[^\[]{0,8000}?-{4,5} ?END [A-Z\d ]{1,50}-{4,5}|(?:\s?[A-Za-z\d+/=]{16,}+)*+)"
)


def finders(text: str) -> list[tuple[str, Finder]]:
    labelled = _LABEL.search(text.lower()) is not None
    found: list[tuple[str, Finder]] = []
    if labelled:
        found.append(("password", _find_passwords))
    if labelled or _LONG_WORD.search(text):
        found.append(("secret", _find_keys))
    return found


def _values(name: str, text: str) -> Iterator[tuple[regex.Match[str], str]]:
    """What follows each label, also without the punctuation that may close the sentence."""
    for match in _LABELLED[name].finditer(text, overlapped=True):
        yield match, match["value"].rstrip(_CLOSING)


def _find_passwords(text: str) -> list[Found]:
    spans = []
    for match, value in _values("password", text):
        unlike_a_word = regex.search(r"[\d@#$%^&*_+!]|\p{Ll}\p{Lu}", value)
        if (match["stated"] or unlike_a_word) and not _REMARK.fullmatch(value):
            # Passwords often end in "!", and seldom in a full stop.
            whole = match["value"] if match["quoted"] else match["value"].rstrip(".,;")
            spans.append((match.start("value"), match.start("value") + len(whole)))
    for match, value in _values("pin", text):
        if value.isdecimal() and len(value) >= (3 if match["stated"] else 4) - ("cv" in match[0]):
            spans.append((match.start("value"), match.start("value") + len(value)))
    return merged(spans)


def _find_keys(text: str) -> list[Found]:
    spans = [match.span() for match in _PRIVATE_KEY.finditer(text)]
    for match, _ in _values("key", text):
        key = _KEY_CHARACTERS.match(text, match.start("value"), match.end() + _LONGEST_KEY)
        if key and len(key[0]) >= 12 and len(regex.findall(r"\d+", key[0])) >= 2:
            spans.append(key.span())
    for word in _LONG_WORD.finditer(text):
        if _MAY_HOLD_KEY.search(word[0]):
            spans += _keys_in(word)
    return merged(spans)


def _keys_in(word: re.Match[str]) -> Iterator[tuple[int, int]]:
    text, within = word.string, word.span()
    cores = [run.span() for run in _UNBROKEN.finditer(text, *within) if _looks_random(run[0])]
    for pattern in _issuers_patterns():
        for found in pattern.finditer(text, *within):
            if found[0].startswith("://"):  # The password in a link.
                yield found.span(1)
            elif not (found[0].isalpha() and found[0].startswith("AP")):  # APARTMENTS is a word.
                cores.append(found.span())
    # A pattern may match only a key's first part.
    for start, end in cores:
        rest = _KEY_CHARACTERS.match(text, end - 1, end + _LONGEST_KEY)
        yield start, rest.end() if rest else end


def _looks_random(run: str) -> bool:
    """In words, names and order numbers, letters and digits come in longer pieces."""
    pieces = _PIECE.findall(run)
    if run.islower() or run.isupper():
        longest = max(regex.split(r"[-_+/]", run), key=len)
        return len(longest) >= 32 and len(_PIECE.findall(longest)) >= 6
    letters = sum(map(str.isalpha, run))
    return letters >= 12 and len(set(run)) >= 13 and sum(map(len, pieces)) <= 2.5 * len(pieces)


@cache
def _issuers_patterns() -> list[re.Pattern[str]]:
    """Only the patterns of detect-secrets are used: its scanner can send a key to its issuer."""
    from detect_secrets.core.plugins.util import get_mapping_from_secret_type_to_class
    from detect_secrets.plugins.base import RegexBasedDetector
    from detect_secrets.plugins.ip_public import IPPublicDetector

    detectors: dict[str, type] = get_mapping_from_secret_type_to_class()
    return [
        pattern
        for detector in detectors.values()
        if issubclass(detector, RegexBasedDetector) and detector is not IPPublicDetector
        for pattern in detector().denylist
    ]
