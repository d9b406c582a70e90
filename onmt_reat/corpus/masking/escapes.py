"""Finds details through the escapes of HTML, links and Markdown, and leaves those as they are."""

import html
from collections.abc import Iterator
from urllib.parse import unquote

import regex

from onmt_reat.corpus.masking.found import Finder, Found

_ESCAPE = regex.compile(
    r"&(?:amp;)?(?:[a-zA-Z]{2,8}|#\d{1,5}|#[xX][\da-fA-F]{1,4});"
    r"|%(?:25)?(?:40|[23][a-fA-F]|2[0-9]|5[fF]|[cC]2%[aA]0)"
    r"|\\[-_.+@()]"
    r"| ?[(\[](?i:at|dot)[)\]] ?"
)
_SIGN = regex.compile(r"[&%\\(\[]")  # Far quicker to rule out.
_DISGUISED = {"at": "@", "dot": "."}


def unescape(text: str) -> str:
    return _ESCAPE.sub(_character, text) if _SIGN.search(text) else text


def find(finder: Finder, text: str) -> Iterator[Found]:
    """What the finder finds in the unescaped text, by its place in the text itself."""
    places: list[int] = []
    done = 0
    for escape in _ESCAPE.finditer(text):
        places += range(done, escape.start() + 1)
        done = escape.end()
    places += range(done, len(text) + 1)
    for start, end, contact in finder(unescape(text)):
        yield Found(places[start], places[end], contact)


def _character(escape: regex.Match[str]) -> str:
    """Always one, which is a space for white space and for an unknown entity."""
    spelt = escape[0]
    if spelt[0] == "&":
        plain = html.unescape(html.unescape(spelt))
    elif spelt[0] == "%":
        plain = unquote(unquote(spelt))
    else:
        plain = _DISGUISED.get(spelt.strip(" ()[]").lower(), spelt[-1])
    return plain if len(plain) == 1 and not plain.isspace() else " "
