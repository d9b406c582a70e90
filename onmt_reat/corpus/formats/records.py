"""JSON and JSON Lines: pairs, turn lists, OpenAI `messages` and ShareGPT `conversations`."""

from collections.abc import Iterator, Mapping
from decimal import Decimal
from functools import lru_cache
from itertools import pairwise, takewhile
from pathlib import Path
from typing import IO, Any

import ijson

from onmt_reat.corpus.conversations import Conversation, Turn, pair_up
from onmt_reat.corpus.files import open_text
from onmt_reat.corpus.formats.columns import find_column, find_layout, has_usual_names
from onmt_reat.corpus.formats.options import ReadOptions
from onmt_reat.corpus.formats.tables import conversations_of
from onmt_reat.corpus.text import folded, normalise
from onmt_reat.errors import ReatError

MOST_NESTING = 64
MOST_RECORD_BYTES = 16 << 20
_TURN_LISTS = ("messages", "conversations", "conversation", "turns", "dialog", "dialogue")
_RECORD_LISTS = ("data", "rows", "records", "items", "pairs", "examples", "dialogues")
_STEP = {"start_map": 1, "start_array": 1, "end_map": -1, "end_array": -1}


def read_records(path: Path, options: ReadOptions) -> tuple[str, list[Conversation]]:
    layout_of = lru_cache(maxsize=64)(lambda keys: find_layout(keys, options.columns))
    dialogues, rows = [], []
    for number, record in enumerate(_records(path, options.encoding), start=1):
        try:
            if (turns := _turn_list(record)) is not None:
                dialogues.append([_turn(turn, options.columns) for turn in turns])
            elif isinstance(record, dict) and (layout := layout_of(tuple(record))):
                values = list(record.values())
                rows.append({role: _text(values[place]) for role, place in layout.items()})
            elif record:
                raise ReatError(_unknown(record))
        except (ReatError, IndexError) as error:
            raise ReatError(f"record {number}: {error}") from None
    kinds = ["lists of turns"] * bool(dialogues) + [
        f"records of {', '.join(row)}" for row in rows[:1]
    ]
    conversations = pair_up(dialogues, options.responders) + conversations_of(rows, options)
    return " and ".join(kinds) or "no records", conversations


def _unknown(record: object) -> str:
    found = f"the keys {list(record)[:8]}" if isinstance(record, dict) else "a lone value"
    return (
        f"expected a pair or a list of turns, but found {found}; "
        "keys can be named with --message-column and --response-column"
    )


def _turn_list(record: object) -> list[Any] | None:
    if isinstance(record, dict):
        lists = {folded(key): value for key, value in record.items() if isinstance(value, list)}
        return next((lists[key] for key in _TURN_LISTS if key in lists), None)
    return record if isinstance(record, list) else None


def _turn(turn: object, named: Mapping[str, str]) -> Turn:
    if not isinstance(turn, dict):
        return Turn(None, _text(turn))
    keys, values = list(turn), list(turn.values())
    speaker, text = (find_column(keys, role, named) for role in ("speaker", "text"))
    if not speaker and not text:
        raise ReatError(f"a turn has the keys {keys[:8]}: give --speaker-column and --text-column")
    return Turn(
        folded(_text(values[speaker[0]])) if speaker else None,
        _text(values[text[0]]) if text else "",  # A tool call has no text.
    )


def _text(value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, str | int | Decimal):
        return normalise(str(value))
    if isinstance(value, list) and all(isinstance(part, dict) and "type" in part for part in value):
        return normalise(" ".join(_text(part.get("text")) for part in value))  # OpenAI's parts.
    if value is not None:
        raise ReatError(f"expected text, but found a JSON {type(value).__name__}")
    return ""


class _Utf8:
    """The parser's view of a text file. It counts lines, and the bytes of the present record."""

    def __init__(self, file: IO[str]) -> None:
        self._file = file
        self.in_record = 0
        self.line = 1
        self._line_ended = False

    def read(self, size: int) -> bytes:
        block = self._file.readline(size).replace("\ufeff", " ").encode()
        self.line += self._line_ended and bool(block)
        self._line_ended = block.endswith(b"\n")
        self.in_record += len(block)
        if self.in_record > MOST_RECORD_BYTES:
            raise ReatError(f"a record is over the limit of {MOST_RECORD_BYTES >> 20} MiB")
        return block


def _records(path: Path, encoding: str | None) -> Iterator[Any]:
    """Streams the values of JSON Lines, or the items of the list that holds a file's records."""
    with open_text(path, encoding) as file:
        depth = _depth_of_records(_Utf8(file))
    with open_text(path, encoding) as file:
        source, builder, key = _Utf8(file), ijson.ObjectBuilder(), ""
        for before, after, event, value in _events(source):
            if before == 1 and event == "map_key":
                key = folded(value)
            if min(before, after) >= depth and (depth < 2 or key in _RECORD_LISTS):
                builder.event(event, value)
                if after == depth:
                    yield builder.value
                    source.in_record, builder = 0, ijson.ObjectBuilder()


def _depth_of_records(source: _Utf8) -> int:
    """0 for JSON Lines, 1 for `[record, ...]`, and 2 for `{"data": [record, ...]}`."""
    events = _events(source)
    _, _, opening, _ = next(events, (0, 0, "", None))
    if opening == "start_array":
        _, _, event, _ = next(events)
        if event == "start_map":
            # A list of turns is one record. Those of a chat log also name their conversation.
            first = takewhile(lambda found: found[1] > 1, events)
            keys = [value for depth, _, event, value in first if (depth, event) == (2, "map_key")]
            is_turn = all(find_column(keys, role, {}) for role in ("speaker", "text"))
            return int(not is_turn or find_layout(keys, {}) is not None)
        return int(event == "start_array")
    keys = []
    in_first_value = takewhile(lambda found: found[1] > 0, events)
    for (depth, _, event, key), (_, _, following, _) in pairwise(in_first_value):
        if (depth, event) != (1, "map_key"):
            continue
        keys.append(key)
        if folded(key) in _TURN_LISTS or has_usual_names(keys):
            return 0
        if following == "start_array" and folded(key) in _RECORD_LISTS:
            return 2
        if following == "start_array" and folded(key) == "train":
            raise ReatError("it holds several splits: save each list in a file of its own")
    return 0


def _events(source: _Utf8) -> Iterator[tuple[int, int, str, Any]]:
    """Each parser event, with the depth of nesting before and after it."""
    depth = 0
    try:
        for event, value in ijson.basic_parse(source, multiple_values=True, buf_size=1 << 18):
            before, depth = depth, depth + _STEP.get(event, 0)
            if depth > MOST_NESTING:
                raise ReatError(f"JSON is nested deeper than the limit of {MOST_NESTING}")
            yield before, depth, event, value
    except ijson.JSONError as error:
        said = error.args[0]
        said = said.decode(errors="replace") if isinstance(said, bytes) else str(said)
        raise ReatError(f"not valid JSON, line {source.line}: {said.splitlines()[0]}") from None
