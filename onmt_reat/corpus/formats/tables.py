"""Conversations from rows, whether these came from text, a workbook or JSON records."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from functools import lru_cache
from itertools import chain, islice
from operator import itemgetter
from typing import Any, NamedTuple

import dateutil.parser
import regex

from onmt_reat.corpus.conversations import Conversation, Pair, Turn, is_a_role, pair_up
from onmt_reat.corpus.formats.columns import find_column, find_layout, has_usual_names
from onmt_reat.corpus.formats.options import ReadOptions
from onmt_reat.corpus.text import folded, normalise
from onmt_reat.errors import ReatError

MOST_TITLE_ROWS = 10
IDENTIFIER = regex.compile(r"[A-Za-z][\w-]*[-_]\d+")
_HOW_TO_NAME = (
    "give --message-column and --response-column or, for a chat log, --conversation-column, "
    "--speaker-column and --text-column, each as a name or a number"
)


class Row(NamedTuple):
    number: int
    cells: Sequence[str]
    omits_empty_cells: bool = False  # At its end, as a workbook does.

    @property
    def width(self) -> int:
        """Up to the last cell that holds anything."""
        return max((n for n, cell in enumerate(self.cells, 1) if cell.strip()), default=0)


def read_table(rows: Iterable[Row], options: ReadOptions) -> tuple[str, list[Conversation]]:
    """A description of the table, and its conversations."""
    filled = (row for row in rows if any(map(str.strip, row.cells)))
    head = list(islice(filled, 100))
    if not head:
        return "no rows", []
    start, layout, header = _find_header(head, options.columns)
    width = header.width if header else max(row.width for row in head[start:])
    width = max(width, max(layout.values()) + 1)
    most = width if header or options.columns else 2
    fewest = 1 + max(place for role, place in layout.items() if role != "order")
    body = _checked(chain(head[start:], filled), header, fewest, most)
    records = ({role: _cell(row, place) for role, place in layout.items()} for row in body)
    columns = ", ".join(
        f"{role} in column {repr(_cell(header, place)) if header else place + 1}"
        for role, place in layout.items()
    )
    titles = start - bool(header)
    description = columns + f"; {titles} title rows skipped" * bool(titles)
    return description, conversations_of(records, options)


def _find_header(
    head: list[Row], named: Mapping[str, str]
) -> tuple[int, dict[str, int], Row | None]:
    """Where the data starts, the place of each role, and the header if there is one."""
    numbers_only = bool(named) and all(name.isdecimal() for name in named.values())
    for place, row in enumerate(head[: MOST_TITLE_ROWS + 1]):
        if numbers_only and not has_usual_names(row.cells):
            continue
        if layout := find_layout(row.cells, named):
            return place + 1, layout, row
    start = next((place for place, row in enumerate(head) if len(row.cells) > 1), len(head))
    if start > min(MOST_TITLE_ROWS, len(head) - 1):
        raise ReatError("there is only one column: give line-aligned responses with --responses")
    layout = find_layout([], named) if named else {"message": 0, "response": 1}
    widths = sorted(row.width for row in head[start:])
    if layout is None or (not named and widths[len(widths) // 2] > 2):
        first = [cell[:20] for cell in max(head[:MOST_TITLE_ROWS], key=lambda r: r.width).cells[:8]]
        raise ReatError(f"cannot tell the columns from {first}: {_HOW_TO_NAME}")
    if not named and len(head) > 2 and all(IDENTIFIER.fullmatch(r.cells[0]) for r in head[start:]):
        raise ReatError("column 1 holds ids: give the line-aligned responses with --responses")
    speakers = sum(is_a_role(folded(row.cells[0][:30])) for row in head[start:])
    if not named and (
        2 * speakers > len(head) - start or find_column(head[start].cells[:1], "speaker", {})
    ):
        raise ReatError("column 1 holds speakers: a chat log also needs a conversation column")
    return start, layout, None


def _checked(rows: Iterable[Row], header: Row | None, fewest: int, width: int) -> Iterator[Row]:
    names = [folded(cell) for cell in header.cells[:width]] if header else None
    for row in rows:
        if len(row.cells) < fewest and not row.omits_empty_cells:
            raise ReatError(
                f"line {row.number} has too few columns: is a line break in a text unquoted?"
            )
        if len(row.cells) > width and row.width > width:
            raise ReatError(
                f"line {row.number} has {row.width} columns, not {width}: "
                "is a separator in a text unquoted?"
            )
        # Files that were joined end to end repeat their header.
        if not (names and len(row.cells[0]) < 50 and list(map(folded, row.cells[:width])) == names):
            yield row


# A message often has many responses. Then it is normalised once, and stored once.
_normalised = lru_cache(maxsize=4096)(normalise)


def _cell(row: Row, place: int) -> str:
    return _normalised(row.cells[place]) if place < len(row.cells) else ""


def conversations_of(
    records: Iterable[Mapping[str, str]], options: ReadOptions
) -> list[Conversation]:
    """From records that each hold a pair or a turn, keyed by role."""
    alone: list[Conversation] = []
    pairs: dict[str, Conversation] = {}
    turns: dict[str, list[Mapping[str, str]]] = {}
    conversation = speaker = ""
    for record in records:
        if "response" not in record:
            # Merged cells leave an id or a speaker on the first of their rows only.
            conversation = record["conversation"] or conversation
            speaker = record["speaker"] or speaker
            turns.setdefault(conversation, []).append({**record, "speaker": speaker})
        elif record.get("conversation"):
            pairs.setdefault(record["conversation"], []).append(_pair(record))
        else:
            alone.append([_pair(record)])
    dialogues = [
        [Turn(folded(record["speaker"]), record["text"]) for record in _in_order(group)]
        for group in turns.values()
    ]
    return [*alone, *pairs.values(), *pair_up(dialogues, options.responders)]


def _pair(record: Mapping[str, str]) -> Pair:
    return Pair(record["message"], record["response"])


def _in_order(turns: list[Mapping[str, str]]) -> list[Mapping[str, str]]:
    """By turn number or by date and time, if every turn has one. Else as in the file."""
    parsers: tuple[Any, ...] = (float, datetime.fromisoformat, _dated)
    for parse in parsers:
        try:
            keyed = [(parse(turn["order"]), turn) for turn in turns]
            if keyed[0][0] > keyed[-1][0]:  # Newest first: turns within one minute are too.
                keyed.reverse()
            return [turn for _, turn in sorted(keyed, key=itemgetter(0))]
        except (KeyError, ValueError, TypeError, OverflowError):
            continue
    return turns


def _dated(text: str) -> datetime:
    """1/2/2024 is taken as January. A conversation within one month sorts alike either way."""
    if len(regex.findall(r"\d+", text)) < 4:
        raise ValueError("a time without a date would put 00:05 before 23:55")
    return dateutil.parser.parse(text, ignoretz=True)
