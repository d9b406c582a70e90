"""The rows of TSV and CSV files."""

import csv
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import islice

import regex

from onmt_reat.corpus.files import MOST_LINE_CHARACTERS, File, typed_lines
from onmt_reat.corpus.formats.options import ReadOptions, Unrecognised
from onmt_reat.corpus.formats.tables import MOST_TITLE_ROWS, Row
from onmt_reat.errors import ReatError

DELIMITERS = {"\t": "tab", ",": "comma", ";": "semicolon", "|": "bar"}
_DECLARATION = regex.compile(r'"?sep=(.)"?[,;\t]*', regex.IGNORECASE)
_NEVER_QUOTED = regex.compile(r"[\d\s.:/+TZ-]*|NA|TRUE|FALSE|True|False")
_TSV_FIELD = r'("(?:[^"\t]|"")*+"|[^"\t\n]*+)'
_QUOTED_TSV_ROW = regex.compile(rf"{_TSV_FIELD}(?:\t{_TSV_FIELD})*+")


def choose_delimiter(
    path: File,
    options: ReadOptions,
    usual: str,
    is_header: Callable[[list[str]], bool],
) -> str:
    """The one that gives a header or, failing that, the most even columns."""
    if options.delimiter:
        return options.delimiter
    head = list(islice(typed_lines(path, options.encoding), 200))
    if head and (declared := _DECLARATION.fullmatch(head[0])):
        return declared[1]
    tables = {delimiter: _sample_rows(head, delimiter) for delimiter in (usual, *DELIMITERS)}
    tables["\t"] = [line.split("\t") for line in head if line.strip()]
    for delimiter, rows in tables.items():
        if any(map(is_header, rows[: MOST_TITLE_ROWS + 1])):
            return delimiter
    evenness = {delimiter: _evenness(rows) for delimiter, rows in tables.items()}
    # Text is full of commas, but holds no tabs.
    if evenness["\t"] > 0.5:
        return "\t"
    best, second = sorted(evenness, key=lambda delimiter: -evenness[delimiter])[:2]
    if evenness[best] == evenness[second] > 0.5:
        raise Unrecognised(f"columns may end at {best!r} or at {second!r}: choose with --delimiter")
    return best if evenness[best] > 0.5 else usual


def _sample_rows(lines: list[str], delimiter: str) -> list[list[str]]:
    rows = []
    with suppress(csv.Error):  # A quote that never closes: the real reading will say where.
        for cells in filter(any, _reader(lines, delimiter, strict=False)):
            rows.append(cells)
    return rows


def _evenness(rows: list[list[str]]) -> float:
    """The share of rows that have the most usual number of columns, if that is two or more."""
    widths = Counter(len(cells) for cells in rows if len(cells) > 1)
    return max(widths.values(), default=0) / max(1, len(rows))


def delimited_rows(path: File, delimiter: str, encoding: str | None) -> Iterator[Row]:
    lines = typed_lines(path, encoding)
    if delimiter == "\t" and not _is_quoted(typed_lines(path, encoding)):
        yield from (Row(number, line.split("\t")) for number, line in enumerate(lines, 1))
        return
    reader, start = _reader(lines, delimiter, strict=True), 1
    try:
        for cells in reader:
            if start > 1 or not _DECLARATION.fullmatch(delimiter.join(cells)):
                yield Row(start, cells)
            start = reader.line_num + 1
    except csv.Error as error:
        raise ReatError(
            f"line {start} has a quote that does not close its cell ({error})"
        ) from None


def _reader(lines: Iterable[str], delimiter: str, strict: bool) -> "csv._reader":  # type: ignore[name-defined]
    csv.field_size_limit(MOST_LINE_CHARACTERS + 1)
    ended = (f"{line}\n" for line in lines)
    return csv.reader(ended, delimiter=delimiter, skipinitialspace=True, strict=strict)


def _is_quoted(lines: Iterator[str]) -> bool:
    """Whether a program that quotes wrote this TSV. If not, a `"` is text.

    Such a program leaves no bare quote. It quotes every cell, or those that hold a quote or a
    line break, or (Excel) those and the ones that hold a comma.
    """
    seen: set[tuple[bool, str]] = set()  # Whether a cell is quoted, and what it holds.
    for line in filter(None, lines):
        match = _QUOTED_TSV_ROW.fullmatch(_whole_record(line, lines))
        if match is None:
            return False
        for cell in match.captures(1) + match.captures(2):
            quoted = cell.startswith('"')
            text = cell[1:-1] if quoted else cell
            if '"' in text or "\n" in text:
                holds = "special"
            else:
                holds = "comma" if "," in text else "plain"
            if not _NEVER_QUOTED.fullmatch(text):
                seen.add((quoted, holds))
    if (True, "special") in seen:
        return True
    if (True, "plain") in seen:
        return all(quoted for quoted, _ in seen)
    return (True, "comma") in seen and (False, "comma") not in seen


def _whole_record(first: str, following: Iterator[str]) -> str:
    """A line and, while a quote is open, those after it."""
    parts, quotes, size = [first], first.count('"'), 0
    while (
        quotes % 2 and size <= MOST_LINE_CHARACTERS and (line := next(following, None)) is not None
    ):
        parts.append(line)
        quotes += line.count('"')
        size += len(line) + 1
    return "\n".join(parts)
