"""Declared layouts: those of known products, and a user's own."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any

import regex

from onmt_reat.corpus.formats import messages
from onmt_reat.corpus.formats.documents import load_yaml
from onmt_reat.corpus.formats.markup import MARKUPS
from onmt_reat.corpus.formats.sides import CUSTOMER, TEAM
from onmt_reat.corpus.formats.values import NO, canonical, key_of
from onmt_reat.errors import ReatError

Test = Callable[[str], bool]  # Of a canonical value.

FIELDS = (
    *("conversation", "speaker", "speaker_name", "role", "text", "time", "id", "parent", "thread"),
    *("recipient", "message", "response"),
)
_OUTCOMES = {
    "private": messages.PRIVATE,
    "system": messages.SYSTEM,
    "automatic": messages.AUTOMATIC,
    "deleted": messages.DELETED,
    "forwarded": messages.FORWARDED,
    "rejected": messages.REJECTED,
    "team": TEAM,
    "customer": CUSTOMER,
}
_KEYS = ("name", "has", "messages", "kind", "markup", "opening", "notices", *FIELDS, *_OUTCOMES)


@dataclass(frozen=True, eq=False)
class Layout:
    name: str = ""
    has: frozenset[str] = frozenset()
    lists: frozenset[str] = frozenset()  # The keys that hold messages, beside the usual ones.
    fields: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    rules: tuple[tuple[str, str, Test], ...] = ()  # An outcome, if a field passes a test.
    kind: str = ""
    markup: str = ""
    opening: bool = False
    notices: regex.Pattern[str] | None = None
    is_own: bool = False  # A user's.


@cache
def products() -> tuple[Layout, ...]:
    return tuple(map(_layout, load_yaml(Path(__file__).with_name("layouts.yaml"), trusted=True)))


def declared(path: Path) -> tuple[Layout, ...]:
    """A user's layout, or list of them."""
    try:
        found = load_yaml(path)
        return tuple(
            replace(_layout({"name": path.name, **_mapping(entry, "a layout")}), is_own=True)
            for entry in (found if isinstance(found, list) else [found])
        )
    except ReatError as error:
        raise error.about(path) from None


def _layout(entry: Mapping[str, Any]) -> Layout:
    for key in entry.keys() - set(_KEYS):
        raise ReatError(f"{key!r} is not a key of a layout: {', '.join(_KEYS)}")
    fields = {role: _keys(entry[role], role) for role in FIELDS if role in entry}
    rules = tuple(
        (outcome, key_of(name), _test(values, key))
        for key, outcome in _OUTCOMES.items()
        for name, values in _mapping(entry.get(key, {}), key).items()
    )
    has = _keys(entry.get("has", []), "has") or fields.get("text", fields.get("response", ()))[:1]
    try:
        notices = "|".join(f"(?:{one})" for one in _texts(entry.get("notices", []), "notices"))
        pattern = regex.compile(notices) if notices else None
    except regex.error as error:
        raise ReatError(f"notices is not a regular expression: {error}") from None
    return Layout(
        str(entry["name"]),
        frozenset(has),
        frozenset(
            key_of(part)
            for path in _texts(entry.get("messages", []), "messages")
            for part in path.split(".")
        ),
        fields,
        rules,
        _choice(entry, "kind", [kind.value for kind in messages.Kind]),
        _choice(entry, "markup", list(MARKUPS)),
        canonical(entry.get("opening")) not in ("", NO),
        pattern,
    )


def _choice(entry: Mapping[str, Any], key: str, choices: list[str]) -> str:
    if key in entry and entry[key] not in choices:
        raise ReatError(f"{key} must be one of {', '.join(choices)}")
    return str(entry.get(key, ""))


def _mapping(value: object, what: str) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise ReatError(f"{what} must be a mapping, such as {{type: [note]}}")
    return value


def _texts(value: object, what: str) -> list[str]:
    values: list[Any] = value if isinstance(value, list) else [value]
    if not all(isinstance(text, str) for text in values):
        raise ReatError(f"{what} needs a value or a list of values")
    return values


def _keys(value: object, what: str) -> tuple[str, ...]:
    return tuple(map(key_of, _texts(value, what)))


def _test(values: object, what: str) -> Test:
    if values == "any":
        return bool
    if isinstance(values, dict) and list(values) == ["not"]:
        holds = _test(values["not"], what)
        return lambda value: not holds(value)
    return frozenset(map(canonical, _texts(values, what))).__contains__
