"""The rows of an Excel workbook."""

import warnings
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import closing
from datetime import datetime, time
from pathlib import Path

from openpyxl import load_workbook
from openpyxl.utils.escape import unescape

from onmt_reat.corpus.files import check_expansion
from onmt_reat.corpus.formats.tables import Row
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
    path: Path, sheet_name: str | None, usual_sheet: str | None = None
) -> Iterator[Row]:
    warnings.filterwarnings("ignore", module="openpyxl")  # About styles, which are not read.
    try:
        with zipfile.ZipFile(path) as archive:
            unpacked = sum(member.file_size for member in archive.infolist())
        check_expansion(path, path.stat().st_size, unpacked)
        with (
            path.open("rb") as file,
            closing(load_workbook(file, read_only=True, data_only=True)) as book,
        ):
            sheets = {}
            for sheet in book.worksheets:
                sheet.reset_dimensions()  # Some programs store wrong ones, which would hide rows.
                if any(value is not None for row in sheet.values for value in row):
                    sheets[sheet.title] = sheet
            if usual_sheet in sheets:
                sheet_name = usual_sheet
            if (sheet_name or len(sheets) > 1) and sheet_name not in sheets:
                raise ReatError(f"choose one of the sheets {list(sheets)} with --sheet")
            for title, sheet in sheets.items():
                if sheet_name in (None, title):
                    for number, values in enumerate(sheet.values, start=1):
                        yield Row(number, [*map(_as_shown, values), "", ""])
    except (FileNotFoundError, PermissionError):
        raise
    except _DAMAGE:
        raise ReatError(f"{path} is damaged, or is not an .xlsx workbook") from None


def _as_shown(value: object) -> str:
    if isinstance(value, str):
        return unescape(value)
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, datetime) and value.time() == time():
        return str(value.date())
    return "" if value is None else str(value)
