"""The rows of an Excel workbook."""

import warnings
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import closing
from datetime import datetime, time
from itertools import islice
from typing import Any

from openpyxl import load_workbook
from openpyxl.utils.escape import unescape

from onmt_reat.corpus.files import File, check_expansion, size_of
from onmt_reat.corpus.formats.tables import MOST_TITLE_ROWS, Row
from onmt_reat.errors import ReatError

# zipfile and the XML parser have no common exception.
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    OSError,
    LookupError,
    RuntimeError,
    SyntaxError,
    ValueError,
)


def workbook_rows(
    path: File, sheet_name: str | None, is_header: Callable[[list[str]], bool]
) -> Iterator[Row]:
    """Of the named sheet, or else of the only one that has a header, or that has anything."""
    warnings.filterwarnings("ignore", module="openpyxl")  # About styles, which are not read.
    try:
        with path.open("rb") as packed, zipfile.ZipFile(packed) as archive:
            unpacked = sum(member.file_size for member in archive.infolist())
        check_expansion(path, size_of(path), unpacked)
        with (
            path.open("rb") as file,
            closing(load_workbook(file, read_only=True, data_only=True)) as book,
        ):
            yield from _rows(_choose_sheet(book.worksheets, sheet_name, is_header))
    except (FileNotFoundError, PermissionError):
        raise
    except _DAMAGE:
        raise ReatError(f"{path} is damaged, or is not an .xlsx workbook") from None


def _choose_sheet(
    sheets: list[Any], name: str | None, is_header: Callable[[list[str]], bool]
) -> Any:
    if name is None:
        heads = {sheet: list(islice(_rows(sheet), MOST_TITLE_ROWS + 1)) for sheet in sheets}
        filled = [sheet for sheet in sheets if heads[sheet] and sheet.sheet_state == "visible"]
        headed = [s for s in filled if any(is_header(list(row.cells)) for row in heads[s])]
        chosen = headed or filled or sheets[:1]
    else:
        chosen = [sheet for sheet in sheets if sheet.title == name]
    if len(chosen) != 1:
        raise ReatError(
            f"choose one of the sheets {[sheet.title for sheet in sheets]} with --sheet"
        )
    return chosen[0]


def _rows(sheet: Any) -> Iterator[Row]:
    sheet.reset_dimensions()  # Some programs store wrong ones, which would hide rows.
    for number, values in enumerate(sheet.values, start=1):
        if any(value is not None for value in values):
            yield Row(number, [*map(_as_shown, values), ""], omits_empty_cells=True)


def _as_shown(value: object) -> str:
    if isinstance(value, str):
        return unescape(value)
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, datetime) and value.time() == time():
        return str(value.date())
    return "" if value is None else str(value)
