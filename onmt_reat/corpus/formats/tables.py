"""Finds the header of a table, whether its rows came from text or from a workbook."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple

import regex

from onmt_reat.corpus.conversations import Pair
from onmt_reat.corpus.formats.columns import Columns, Finder
from onmt_reat.corpus.formats.flags import is_privacy_flag
from onmt_reat.corpus.formats.log import Log
from onmt_reat.corpus.formats.options import Unrecognised
from onmt_reat.corpus.formats.plain import IDENTIFIER
from onmt_reat.corpus.formats.rows import Rows, check_grouped, value_of
from onmt_reat.corpus.formats.sides import is_a_role
from onmt_reat.corpus.formats.transcripts import is_transcript
from onmt_reat.corpus.formats.values import some
from onmt_reat.corpus.text import folded, normalise
from onmt_reat.errors import ReatError

MOST_TITLE_ROWS = 10
HOW_TO_NAME = (
    "for pairs, give --message-column and --response-column; for a log of messages, declare "
    "its fields, and any that marks private notes, with --layout"
)


class Row(NamedTuple):
    number: int
    cells: Sequence[str]
    omits_empty_cells: bool = False  # At its end, as a workbook does.

    @property
    def width(self) -> int:
        """Up to the last cell that holds anything."""
        return max((n for n, cell in enumerate(self.cells, 1) if cell.strip()), default=0)


def read_table(rows: Iterable[Row], finder: Finder, log: Log, may_guess: bool) -> str:
    """Gives a description. Unless `may_guess`, the table must have a header."""
    filled = (row for row in rows if any(map(str.strip, row.cells)))
    head = list(islice(filled, 100))
    if not head:
        return "no rows"
    header: Row | None = None
    if found := _find_header(head, finder):
        start, columns, header = found
    elif not (may_guess or finder.named):
        raise Unrecognised("it has no known header")
    elif not finder.named and _is_labelled(head):
        return _read_labelled(chain(head, filled), log)
    else:
        start, columns = _without_header(head, finder)
    if columns.holds_turns:
        check_grouped(columns, needs_time=not finder.named)
        ids = [value_of(columns, row.cells, "id") for row in head[start:]]
        if not columns.is_grouped and any(ids) and len(set(ids)) < len(ids):
            raise ReatError("an id is on several rows: name it with --conversation-column")
    needed = [places[0] for role, places in columns.places.items() if places and role != "time"]
    needed += [place for _, place, _ in columns.exclusions if columns.layout.name]
    width = max(header.width if header else max(row.width for row in head[start:]), max(needed) + 1)
    most = width if header or finder.named else 2
    body = _checked(chain(head[start:], filled), header, max(needed) + 1, most)
    _add(body, columns, log)
    titles = start - bool(header)
    return f"{columns}" + f"; {titles} title rows skipped" * bool(titles)


def _add(body: Iterable[Row], columns: Columns, log: Log) -> None:
    rows, group = Rows(log), log.conversation()
    if columns.holds_turns:
        body = body if columns.layout.name else _unmerged(body, columns)
    for row in body:
        try:
            if columns.holds_turns:
                rows.add_turn(columns, row.cells, group)
            else:
                rows.add_pair(columns, row.cells)
        except ReatError as error:
            raise ReatError(f"line {row.number}: {error}") from None


def _unmerged(body: Iterable[Row], columns: Columns) -> Iterator[Row]:
    """Merged cells leave an id or a speaker on the first of their rows only."""
    grouping, naming = (
        [columns.places[role][0] for role in roles if role in columns.places]
        for roles in (["conversation"], ["speaker", "speaker_name", "role"])
    )
    above = [""] * (1 + max([0, *grouping, *naming]))
    for row in body:
        cells = [*row.cells, *[""] * (len(above) - len(row.cells))]
        # In a text file with no merged ids, a row with no speaker is a notice.
        merged = row.omits_empty_cells or not any(cells[place].strip() for place in grouping)
        for places in (grouping, naming) if merged else ():
            if not any(cells[place].strip() for place in places):
                for place in places:
                    cells[place] = above[place]
        above = cells[: len(above)]
        yield Row(row.number, cells)


def _find_header(head: list[Row], finder: Finder) -> tuple[int, Columns, Row] | None:
    """Where the data starts, the columns, and the row that names them."""
    numbers_only = bool(finder.named) and all(name.isdecimal() for name in finder.named.values())
    for place, row in enumerate(head[: MOST_TITLE_ROWS + 1]):
        flagged = not place and any(is_privacy_flag(folded(cell[:50])) for cell in row.cells)
        if numbers_only and not (flagged or finder.is_header(row.cells)):
            continue
        if not (columns := finder.find(tuple(row.cells))):
            continue
        if "transcript" in columns.places:
            below = (value_of(columns, row.cells, "transcript") for row in head[place + 1 :][:1])
            if not is_transcript(next(below, None) or ""):
                continue
        elif place and columns.holds_turns and row.width == 2 == head[0].width:
            continue  # A pair that happens to be two such words.
        return place + 1, columns, row
    return None


def _without_header(head: list[Row], finder: Finder) -> tuple[int, Columns]:
    named = finder.named
    start = next((place for place, row in enumerate(head) if len(row.cells) > 1), len(head))
    if start > min(MOST_TITLE_ROWS, len(head) - 1):
        raise Unrecognised("there is only one column: give line-aligned responses with --responses")
    columns = finder.find(()) if named else finder.by_position()
    widths = sorted(row.width for row in head[start:])
    has_other_header = folded(head[start].cells[0][:30]) == "id" or finder.own
    if columns is None or (not named and (has_other_header or widths[len(widths) // 2] > 2)):
        first = some(max(head[:MOST_TITLE_ROWS], key=lambda row: row.width).cells)
        raise Unrecognised(f"cannot tell the columns from {first}: {HOW_TO_NAME}")
    if not named and len(head) > 2 and all(IDENTIFIER.fullmatch(r.cells[0]) for r in head[start:]):
        raise Unrecognised("column 1 holds ids: give the line-aligned responses with --responses")
    speakers = sum(is_a_role(folded(row.cells[0][:30])) for row in head[start:])
    if not named and 2 * speakers > len(head) - start:
        raise Unrecognised("column 1 holds speakers: a chat log also needs a conversation column")
    return start, columns


def _is_labelled(head: list[Row]) -> bool:
    """The Ubuntu and Douban corpora: 1 or 0, the turns, and a true or a random response."""
    return (
        {row.cells[0] for row in head} == {"0", "1"}
        and all(row.width > 2 for row in head)
        and 2 * sum(bool(regex.search(r"\S \S+ \S", row.cells[1])) for row in head) > len(head)
    )


def _read_labelled(rows: Iterable[Row], log: Log) -> str:
    for row in rows:
        if row.cells[0] not in ("0", "1") or row.width < 3:
            raise ReatError(f"line {row.number}: expected 0 or 1, the turns, and a response")
        *earlier, message, response = map(normalise, row.cells[1 : row.width])
        log.add_pair(log.conversation(), Pair(message, response), earlier, row.cells[0] == "0")
    return "a label, turns and a response"


def _checked(rows: Iterable[Row], header: Row | None, fewest: int, width: int) -> Iterator[Row]:
    names = [folded(cell) for cell in header.cells[:width]] if header else []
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
        starts_alike = names and len(row.cells[0]) < 50 and folded(row.cells[0]) == names[0]
        if not (starts_alike and list(map(folded, row.cells[:width])) == names):
            yield row
