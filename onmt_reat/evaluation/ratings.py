"""Writes a blind sheet for raters, and reads the sheets that they filled."""

import io
import random
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from openpyxl import Workbook
from openpyxl.styles import Alignment, Font
from openpyxl.worksheet.datavalidation import DataValidation

from onmt_reat.corpus.files import content_suffix
from onmt_reat.corpus.formats.delimited import choose_delimiter, delimited_rows
from onmt_reat.corpus.formats.options import ReadOptions
from onmt_reat.corpus.formats.tables import Row
from onmt_reat.corpus.formats.workbook import workbook_rows
from onmt_reat.corpus.text import folded, normalise
from onmt_reat.errors import ReatError
from onmt_reat.evaluation.rubrics import (
    PAPER,
    RUBRICS,
    Question,
    Rubric,
    paper_summary,
    ssa_summary,
)
from onmt_reat.storage.digests import digest_value
from onmt_reat.storage.formats import RATING_KEY
from onmt_reat.storage.outputs import new_files

_NOT_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def key_path(sheet: Path) -> Path:
    return sheet.with_suffix(".key.json")


def export_sheet(
    path: Path,
    messages: Sequence[str],
    replies: Mapping[str, Sequence[str]],
    count: int,
    seed: int,
    rubric: Rubric,
) -> None:
    """Write the sheet, and beside it the key, which raters must not see."""
    shuffler = random.Random(seed)
    rows, key = [], {}
    drawn = shuffler.sample(range(len(messages)), min(count, len(messages)))
    for number in drawn:
        systems_of: dict[str, list[str]] = {}  # A reply that two systems gave is rated once.
        for system, texts in replies.items():
            if texts[number] or rubric.rates_empty_replies:
                systems_of.setdefault(texts[number], []).append(system)
        for reply in shuffler.sample(sorted(systems_of), len(systems_of)):
            # The letters keep a spreadsheet from reading an id as a number or a date.
            item = f"id{digest_value([messages[number], reply])[:10]}"
            rows.append((item, messages[number], reply))
            key[item] = systems_of[reply]
    if not rows:
        raise ReatError("every reply is empty, so there is nothing to rate")
    header = {"rubric": rubric.name, "messages": len(drawn), "systems": list(replies), "items": key}
    with new_files(key_path(path), path) as (key_file, sheet_file):
        key_file.write_text(f"{RATING_KEY.dumps(header)}\n", "utf-8")
        sheet = io.BytesIO()  # A ZIP file that meets a full disk fails again when it is collected.
        _workbook(rows, rubric).save(sheet)
        sheet_file.write_bytes(sheet.getvalue())


def _workbook(rows: list[tuple[str, str, str]], rubric: Rubric) -> Workbook:
    columns = [question.column for question in rubric.questions]
    book = Workbook()
    sheet = book.active
    sheet.title, sheet.freeze_panes = "ratings", "A2"
    for number, row in enumerate([("id", "message", "reply", *columns), *rows], start=1):
        for column, text in enumerate(row, start=1):
            cell = sheet.cell(number, column, _NOT_XML.sub("", text))
            cell.data_type, cell.number_format = "s", "@"
            cell.quotePrefix = True  # Never a formula.
            cell.alignment = Alignment(wrap_text=True, vertical="top")
            cell.font = Font(bold=number == 1)
    for letter, width in zip("ABCDEF", (14, 60, 60, 18, 18, 18), strict=True):
        sheet.column_dimensions[letter].width = width
    for letter, question in zip("DEF", rubric.questions, strict=False):
        rule = DataValidation(
            "whole", "0", str(question.highest), showErrorMessage=True, showInputMessage=True
        )
        rule.prompt = rule.error = question.hint
        rule.add(f"{letter}2:{letter}{len(rows) + 1}")
        sheet.add_data_validation(rule)
    if rubric.instructions:
        guide = book.create_sheet("instructions")
        guide.column_dimensions["A"].width = 100
        for number, paragraph in enumerate(rubric.instructions, start=1):
            guide.cell(number, 1, paragraph).alignment = Alignment(wrap_text=True, vertical="top")
    return book


def summarise_sheets(
    key: Path, sheets: Sequence[Path], encoding: str | None
) -> tuple[Rubric, dict[str, Any]]:
    """The rubric that the key names, and its figures."""
    if len({sheet.resolve() for sheet in sheets}) < len(sheets):
        raise ReatError("a sheet is named twice, and would count as two raters")
    header = RATING_KEY.loads(key.read_bytes(), key)
    items, rubric = header["items"], RUBRICS[header["rubric"]]
    ratings = np.stack([_read_sheet(s, list(items), rubric, encoding) for s in sheets], axis=-1)
    rows = {
        system: np.array([system in systems for systems in items.values()])
        for system in header["systems"]
    }
    if rubric is PAPER:
        return rubric, paper_summary(ratings, rows)
    return rubric, ssa_summary(ratings, rows, header["messages"])


def _read_sheet(path: Path, items: list[str], rubric: Rubric, encoding: str | None) -> np.ndarray:
    """`(items, questions)`, in the order of the key."""
    columns = ["id", *(question.column for question in rubric.questions)]
    found: dict[str, list[int]] = {}
    known = set(items)
    for number, (item, *cells) in _filled_rows(path, columns, encoding):
        where = f"{path}, row {number}"
        if item not in known:
            raise ReatError(f"{where}: {item[:30]!r} is not an id in the key")
        levels = [_level(*pair, where) for pair in zip(cells, rubric.questions, strict=True)]
        if found.setdefault(item, levels) != levels:
            raise ReatError(f"{where}: {item} was rated differently in an earlier row")
    if missing := [item for item in items if item not in found]:
        raise ReatError(
            f"{path} lacks {len(missing)} of the {len(items)} rows, such as {missing[0]}"
        )
    return np.array([found[item] for item in items])


def _filled_rows(
    path: Path, columns: list[str], encoding: str | None
) -> Iterator[tuple[int, list[str]]]:
    """The id and the ratings of each row below the header."""
    places = None
    for number, cells, _ in _rows(path, columns, encoding):
        names = [folded(cell) for cell in cells]
        if _is_header(columns, cells):
            if any(names.count(name) > 1 for name in columns):
                raise ReatError(f"{path} has a column twice: give each rater a sheet of their own")
            places = [names.index(name) for name in columns]
        elif places:
            values = [normalise(cells[p]).lower() if p < len(cells) else "" for p in places]
            # Without an id, the row is empty or holds the rater's own totals.
            if values[0].startswith("id"):
                yield number, values
    if places is None:
        raise ReatError(f"{path} has no header row with {', '.join(columns)}")


def _is_header(columns: list[str], cells: Sequence[str]) -> bool:
    return set(columns) <= set(map(folded, cells))


def _rows(path: Path, columns: list[str], encoding: str | None) -> list[Row]:
    is_header = partial(_is_header, columns)
    try:
        if content_suffix(path) in (".xlsx", ".xlsm", ".xls", ".ods"):
            return list(workbook_rows(path, None, is_header))
        delimiter = choose_delimiter(path, ReadOptions(encoding=encoding), ",", is_header)
        return list(delimited_rows(path, delimiter, encoding))
    except ReatError as error:
        raise error.about(path) from None


def _level(cell: str, question: Question, where: str) -> int:
    if (level := question.level(cell)) is None:
        raise ReatError(f"{where}: {question.column} is {cell[:20]!r}, not {question.choices}")
    return level
