"""Table 3: a blind sheet for human raters, and what their filled sheets say."""

import io
import random
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from openpyxl import Workbook
from openpyxl.styles import Alignment, Font
from openpyxl.worksheet.datavalidation import DataValidation
from statsmodels.stats.inter_rater import aggregate_raters, fleiss_kappa

from onmt_reat.corpus.files import content_suffix
from onmt_reat.corpus.formats.delimited import choose_delimiter, delimited_rows
from onmt_reat.corpus.formats.options import ReadOptions
from onmt_reat.corpus.formats.tables import Row
from onmt_reat.corpus.formats.workbook import workbook_rows
from onmt_reat.corpus.text import folded, normalise
from onmt_reat.errors import ReatError
from onmt_reat.storage.digests import digest_value
from onmt_reat.storage.formats import RATING_KEY
from onmt_reat.storage.outputs import new_files

ASPECTS = {
    "appropriateness": "The reply is logical and appropriate to its message.",
    "informativeness": "The reply has meaningful information that is relevant to its message.",
    "grammaticality": "The reply is fluent and grammatical.",
}
LEVELS = (2, 1, 0)
_COLUMNS = ("id", *ASPECTS)
_NOT_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def key_path(sheet: Path) -> Path:
    return sheet.with_suffix(".key.json")


def export_sheet(
    path: Path, messages: Sequence[str], replies: Mapping[str, Sequence[str]], count: int, seed: int
) -> None:
    """Write the sheet, and beside it the key, which raters must not see."""
    shuffler = random.Random(seed)
    rows, key = [], {}
    for number in shuffler.sample(range(len(messages)), min(count, len(messages))):
        systems_of: dict[str, list[str]] = {}  # A reply that two systems gave is rated once.
        for system, texts in replies.items():
            systems_of.setdefault(texts[number], []).append(system)
        for reply in shuffler.sample(sorted(systems_of), len(systems_of)):
            # The letters keep a spreadsheet from reading an id as a number or a date.
            item = f"id{digest_value([messages[number], reply])[:10]}"
            rows.append((item, messages[number], reply))
            key[item] = systems_of[reply]
    with new_files(key_path(path), path) as (key_file, sheet_file):
        header = RATING_KEY.dumps({"systems": list(replies), "items": key})
        key_file.write_text(f"{header}\n", "utf-8")
        sheet = io.BytesIO()  # A ZIP file that meets a full disk fails again when it is collected.
        _workbook(rows).save(sheet)
        sheet_file.write_bytes(sheet.getvalue())


def _workbook(rows: list[tuple[str, str, str]]) -> Workbook:
    book = Workbook()
    sheet = book.active
    sheet.title, sheet.freeze_panes = "ratings", "A2"
    for number, row in enumerate([("id", "message", "reply", *ASPECTS), *rows], start=1):
        for column, text in enumerate(row, start=1):
            cell = sheet.cell(number, column, _NOT_XML.sub("", text))
            cell.data_type, cell.number_format, cell.quotePrefix = (
                "s",
                "@",
                True,
            )  # Never a formula.
            cell.alignment = Alignment(wrap_text=True, vertical="top")
            cell.font = Font(bold=number == 1)
    for letter, width in zip("ABCDEF", (14, 60, 60, 18, 18, 18), strict=True):
        sheet.column_dimensions[letter].width = width
    for letter, meaning in zip("DEF", ASPECTS.values(), strict=True):
        rule = DataValidation("whole", "0", "2", showErrorMessage=True, showInputMessage=True)
        rule.prompt = rule.error = f"{meaning} From 0 (bad) to 2 (excellent)."
        rule.add(f"{letter}2:{letter}{len(rows) + 1}")
        sheet.add_data_validation(rule)
    return book


def summarise_sheets(key: Path, sheets: Sequence[Path], encoding: str | None) -> dict[str, Any]:
    """For each system and aspect: the mean, the share of each level, and Fleiss' kappa."""
    if len({sheet.resolve() for sheet in sheets}) < len(sheets):
        raise ReatError("a sheet is named twice, and would count as two raters")
    header = RATING_KEY.loads(key.read_bytes(), key)
    items = header["items"]
    ratings = np.stack([_read_sheet(sheet, list(items), encoding) for sheet in sheets], axis=-1)
    summary = {}
    for system in header["systems"]:
        own = ratings[[system in systems for systems in items.values()]]
        summary[system] = {name: _summarise(own[:, place]) for place, name in enumerate(ASPECTS)}
    return summary


def _summarise(ratings: np.ndarray) -> dict[str, Any]:
    """`ratings` is `(replies, raters)`. Kappa needs two raters, and two levels in use."""
    defined = ratings.shape[1] > 1 and ratings.min() < ratings.max()
    return {
        "mean": float(ratings.mean()),
        "shares": {str(level): float((ratings == level).mean()) for level in LEVELS},
        "kappa": float(fleiss_kappa(aggregate_raters(ratings, len(LEVELS))[0]))
        if defined
        else None,
    }


def _read_sheet(path: Path, items: list[str], encoding: str | None) -> np.ndarray:
    """`(items, aspects)`, in the order of the key."""
    found: dict[str, list[int]] = {}
    known = set(items)
    for number, (item, *cells) in _filled_rows(path, encoding):
        where = f"{path}, row {number}"
        if item not in known:
            raise ReatError(f"{where}: {item[:30]!r} is not an id in the key")
        levels = [_level(cell, aspect, where) for cell, aspect in zip(cells, ASPECTS, strict=True)]
        if found.setdefault(item, levels) != levels:
            raise ReatError(f"{where}: {item} was rated differently in an earlier row")
    if missing := [item for item in items if item not in found]:
        raise ReatError(
            f"{path} lacks {len(missing)} of the {len(items)} rows, such as {missing[0]}"
        )
    return np.array([found[item] for item in items])


def _filled_rows(path: Path, encoding: str | None) -> Iterator[tuple[int, list[str]]]:
    """The id and the ratings of each row below the header."""
    places = None
    for number, cells, _ in _rows(path, encoding):
        names = [folded(cell) for cell in cells]
        if _is_header(cells):
            if any(names.count(name) > 1 for name in _COLUMNS):
                raise ReatError(f"{path} has a column twice: give each rater a sheet of their own")
            places = [names.index(name) for name in _COLUMNS]
        elif places:
            values = [normalise(cells[p]).lower() if p < len(cells) else "" for p in places]
            # Without an id, the row is empty or holds the rater's own totals.
            if values[0].startswith("id"):
                yield number, values
    if places is None:
        raise ReatError(f"{path} has no header row with {', '.join(_COLUMNS)}")


def _is_header(cells: Sequence[str]) -> bool:
    return set(_COLUMNS) <= set(map(folded, cells))


def _rows(path: Path, encoding: str | None) -> list[Row]:
    try:
        if content_suffix(path) in (".xlsx", ".xlsm", ".xls", ".ods"):
            return list(workbook_rows(path, None, _is_header))
        delimiter = choose_delimiter(path, ReadOptions(encoding=encoding), ",", _is_header)
        return list(delimited_rows(path, delimiter, encoding))
    except ReatError as error:
        raise error.about(path) from None


def _level(cell: str, aspect: str, where: str) -> int:
    try:
        return {float(level): level for level in LEVELS}[float(cell.lstrip("'").replace(",", "."))]
    except (ValueError, KeyError):
        raise ReatError(f"{where}: {aspect} is {cell[:20]!r}, not 0, 1 or 2") from None
