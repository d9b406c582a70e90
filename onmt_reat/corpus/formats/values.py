"""One spelling for the values of cells and fields."""

from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any

import regex

from onmt_reat.corpus.text import folded, normalise
from onmt_reat.errors import ReatError

YES, NO = "1", "0"
_NUMBER = regex.compile(r"\s*'?([+-]?\d+(?:[.,]\d+)?(?:[eE][+-]?\d+)?)\s*")
_SPELLINGS = {
    **dict.fromkeys(
        [
            "true",
            "t",
            "yes",
            "y",
            "on",
            "wahr",
            "vrai",
            "verdadero",
            "verdadeiro",
            "vero",
            "waar",
            "ja",
            "是",
        ],
        YES,
    ),
    **dict.fromkeys(
        ["false", "f", "no", "n", "off", "falsch", "faux", "falso", "onwaar", "nein", "否"], NO
    ),
    **dict.fromkeys(["null", "none", "nan", "na", "nil"], ""),
}


def plain(value: object) -> str:
    """Of an id, a name or a time."""
    if value is None or isinstance(value, dict | list):
        return ""
    text = str(value)
    return text.strip() if text.isascii() else normalise(text)


def identifier(value: object) -> str:
    """A column of numbers with gaps is often saved as `12.0`."""
    text = plain(value).removesuffix(".0")
    return "" if text.lower() in ("null", "none", "nan", "\\n", "na", "n/a") else text


def canonical(value: object) -> str:
    """Of a flag or a category: `TRUE`, `yes` and `1.0` are all `1`."""
    if isinstance(value, dict | list):
        return YES if value else ""
    return "" if value is None else _canonical(str(value)[:80])


@lru_cache(maxsize=4096)
def _canonical(text: str) -> str:
    if number := _NUMBER.fullmatch(text):
        return (
            number[1]
            if len(number[1]) > 15 and number[1].isdecimal()
            else f"{float(number[1].replace(',', '.')) + 0:.15g}"
        )
    name = key_of(text)
    return _SPELLINGS.get(name, name)


@lru_cache(maxsize=4096)
def key_of(name: str) -> str:
    """Of a speaker or a field. A name that is all punctuation is still a name."""
    name = normalise(name)
    return folded(name) or name


def text_of(value: object) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, list):
        # Telegram's formatted runs stand edge to edge. OpenAI's parts are all of the type `text`.
        parts = [part.get("text") if isinstance(part, dict) else part for part in value]
        are_runs = any(isinstance(p, dict) and "text" in p and _is_a_run(p) for p in value)
        return ("" if are_runs else " ").join(map(text_of, parts))
    if isinstance(value, dict):
        raise ReatError("expected text, but found an object")
    return "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def _is_a_run(part: Mapping[str, Any]) -> bool:
    return not str(part.get("type", "text")).endswith("text")


def flattened(record: Mapping[Any, Any], prefix: str = "") -> dict[str, Any]:
    """`{"author": {"name": 1}}` becomes `{"author.name": 1}`, as in a table."""
    flat = {}
    for key, value in record.items():
        if isinstance(value, dict):
            flat.update(flattened(value, f"{prefix}{key}."))
        else:
            flat[f"{prefix}{key}"] = value
    return flat


def some(names: Iterable[str]) -> list[str]:
    return [name[:24] for name in names][:12]
