"""Streams the values of a JSON or JSON Lines file of any size.

A list or an object that is too large to decode at once comes as a series of smaller ones of the
same shape. Numbers stay as they are spelt.
"""

import json
from collections.abc import Iterator
from typing import IO, Any

import regex

from onmt_reat.errors import ReatError

MOST_NESTING = 64
MOST_RECORD_CHARACTERS = 16 << 20
_BLOCK = 1 << 18
_MOST_SHARED_MEMBERS = 32
_GAP = regex.compile(r"[\s\ufeff]*")
_DECODER = json.JSONDecoder(
    parse_int=str, parse_float=str, parse_constant=lambda _: None, strict=False
)
_TOO_LARGE = object()


class ListPart(list[Any]):
    whole: object  # The same for all parts of one value.


class ObjectPart(dict[str, Any]):
    """One member of a large object, with the plain members before it, such as its id."""

    whole: object


def too_deep() -> ReatError:
    return ReatError(f"it is nested deeper than the limit of {MOST_NESTING}")


def too_large() -> ReatError:
    return ReatError(f"a record is over the limit of {MOST_RECORD_CHARACTERS >> 20} MiB")


class JsonStream:
    def __init__(self, file: IO[str]) -> None:
        self._file = file
        self._text = ""
        self._place = 0
        self._passed = 0  # Characters before the text.
        self._line = 1  # On which the text starts.

    def __iter__(self) -> Iterator[Any]:
        while self._peek():
            value = self._decode(0)
            yield from self._parts(0) if value is _TOO_LARGE else [value]

    def _read_more(self, size: int) -> bool:
        if block := self._file.read(size):
            self._line += self._text.count("\n", 0, self._place)
            self._passed += self._place
            self._text, self._place = self._text[self._place :] + block, 0
        return bool(block)

    def _peek(self) -> str:
        """The next character that is not white space."""
        while True:
            self._place = _GAP.match(self._text, self._place).end()
            if self._place < len(self._text) or not self._read_more(_BLOCK):
                return self._text[self._place : self._place + 1]

    def _take(self, expected: str) -> str:
        character = self._peek()
        if not character or character not in expected:
            raise self._invalid(f"expected {' or '.join(expected)}", self._place)
        self._place += 1
        return character

    def _invalid(self, cause: str, place: int) -> ReatError:
        line = self._line + self._text.count("\n", 0, place)
        return ReatError(f"not valid JSON, line {line}: {cause.removesuffix(' starting at')}")

    def _decode(self, depth: int) -> Any:
        self._peek()
        while True:
            held = len(self._text) - self._place
            try:
                value, end = _DECODER.raw_decode(self._text, self._place)
            except RecursionError:
                raise too_deep() from None
            except json.JSONDecodeError as error:
                cut_short = error.pos > len(self._text) - 12 or error.msg.startswith("Unterminated")
                if cut_short and held >= MOST_RECORD_CHARACTERS:
                    return _TOO_LARGE
                size = min(max(_BLOCK, 3 * held), MOST_RECORD_CHARACTERS - held)
                if not cut_short or not self._read_more(size):
                    raise self._invalid(error.msg, error.pos) from None
                continue
            if end > len(self._text) - 3 and isinstance(value, str):  # A number may go on.
                if held >= MOST_RECORD_CHARACTERS:
                    return _TOO_LARGE
                if self._read_more(_BLOCK):
                    continue
            brackets = sum(self._text.count(mark, self._place, end) for mark in "[{")
            if depth + brackets > MOST_NESTING:
                _check_depth(value, depth)
            self._place = end
            return value

    def _parts(self, depth: int) -> Iterator[Any]:
        if depth >= MOST_NESTING:
            raise too_deep()
        if self._peek() not in "[{":
            raise too_large()
        whole = object()
        parts = self._items(depth + 1) if self._take("[{") == "[" else self._members(depth + 1)
        for part in parts:
            part.whole = whole
            yield part

    def _items(self, depth: int) -> Iterator[ListPart]:
        batch, start = ListPart(), self._passed + self._place
        while self._peek() != "]":
            item = self._decode(depth)
            if item is _TOO_LARGE:
                yield batch
                yield from (ListPart([part]) for part in self._parts(depth))
                batch = ListPart()
            elif isinstance(item, str):
                raise too_large()
            else:
                batch.append(item)
            if self._passed + self._place - start > _BLOCK:
                yield batch
                batch, start = ListPart(), self._passed + self._place
            if self._take(",]") == "]":
                break
        else:
            self._take("]")
        yield batch

    def _members(self, depth: int) -> Iterator[ObjectPart]:
        shared: dict[str, Any] = {}
        while True:
            if self._peek() != '"' or (key := self._decode(depth)) is _TOO_LARGE:
                raise self._invalid("expected a key", self._place)
            self._take(":")
            value = self._decode(depth)
            if value is _TOO_LARGE or isinstance(value, dict | list):
                for part in self._parts(depth) if value is _TOO_LARGE else [value]:
                    yield ObjectPart({**shared, key: part})
            if _is_plain(key, value) and len(shared) < _MOST_SHARED_MEMBERS:
                shared[key] = value
            if self._take(",}") == "}":
                return


def _is_plain(key: str, value: object) -> bool:
    if isinstance(value, dict):
        return key.isalpha() and not any(isinstance(v, dict | list) for v in value.values())
    return value is not _TOO_LARGE and not isinstance(value, list)


def _check_depth(value: Any, depth: int) -> None:
    level = [value]
    while level := [found for found in level if isinstance(found, dict | list)]:
        if (depth := depth + 1) > MOST_NESTING:
            raise too_deep()
        level = [v for found in level for v in (found.values() if type(found) is dict else found)]
