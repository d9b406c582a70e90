"""Turns users' files into lines of text, within stated limits."""

import bz2
import gzip
import io
import lzma
import sys
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from onmt_reat.corpus.text import normalise
from onmt_reat.errors import ReatError

MOST_LINE_CHARACTERS = 1_000_000
MOST_UNPACKED_BYTES = 8 << 30
MOST_EXPANSION = 200  # Real conversations compress about 4 to 30 times.
MOST_BLANK_LINES = 1 << 20  # In a row. A spreadsheet has no more rows than this.
MOST_LINES_PER_PACKED_BYTE = 10  # A real line takes several bytes, however it is packed.
_ALWAYS_ALLOWED_BYTES = 32 << 20

File = Path | zipfile.Path

_DECOMPRESSORS: dict[str, Callable[..., Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
}
_ZSTD_ERRORS = []
if sys.version_info >= (3, 14):  # Training also runs on 3.12.
    from compression import zstd

    _DECOMPRESSORS[".zst"] = zstd.open
    _ZSTD_ERRORS.append(zstd.ZstdError)
_ARCHIVES = (".zip", ".7z", ".rar", ".tar", ".tgz")


def content_suffix(path: File) -> str:
    """`.csv` for `pairs.CSV.gz`."""
    name = path.name.lower()
    return Path(Path(name).stem if Path(name).suffix in _DECOMPRESSORS else name).suffix


def check_expansion(path: File, packed: int, unpacked: int, lines: int = 0) -> None:
    if lines > max(MOST_BLANK_LINES, MOST_LINES_PER_PACKED_BYTE * packed):
        raise ReatError(
            f"{path} unpacks to more than the limit of {MOST_LINES_PER_PACKED_BYTE} lines for "
            "each of its bytes: nearly all must be blank or alike"
        )
    if unpacked > min(MOST_UNPACKED_BYTES, max(_ALWAYS_ALLOWED_BYTES, MOST_EXPANSION * packed)):
        raise ReatError(
            f"{path} unpacks to more than the limit, {MOST_EXPANSION} times its size or "
            f"{MOST_UNPACKED_BYTES >> 30} GiB: unpack it yourself if it is a real corpus"
        )


def size_of(path: File) -> int:
    """The bytes that it takes where it is stored."""
    if isinstance(path, Path):
        return path.stat().st_size
    return path.root.getinfo(path.at).compress_size


def check_unpacked_size(path: File) -> None:
    """Unpack once without keeping anything, so that a refusal costs no memory."""
    if decompress := _DECOMPRESSORS.get(path.suffix.lower()):
        with path.open("rb") as packed, _explaining(path, None), decompress(packed) as file:
            lines = 0
            while block := file.read(1 << 20):
                lines += block.count(b"\n")
                check_expansion(path, packed.tell(), file.tell(), lines)


@contextmanager
def open_bytes(path: File) -> Iterator[IO[bytes]]:
    if content_suffix(path) in _ARCHIVES:
        raise ReatError(f"{path} is an archive: unpack it, or use gzip, bzip2, xz or zstd")
    decompress = _DECOMPRESSORS.get(path.suffix.lower(), lambda file: file)
    with path.open("rb") as raw, _explaining(path, None), decompress(raw) as file:
        yield file


@contextmanager
def open_text(path: File, encoding: str | None = None) -> Iterator[IO[str]]:
    """UTF-8 unless told otherwise. Only a line feed ends a line."""
    with (
        open_bytes(path) as raw,
        _explaining(path, encoding),
        io.TextIOWrapper(raw, encoding or "utf-8", newline="\n") as file,
    ):
        yield file


@contextmanager
def _explaining(path: File, encoding: str | None) -> Iterator[None]:
    try:
        yield
    except UnicodeError:
        raise ReatError(_wrong_encoding(path, encoding)) from None
    except (OSError, EOFError, zlib.error, lzma.LZMAError, *_ZSTD_ERRORS) as error:
        if getattr(error, "errno", None):
            raise
        raise ReatError(f"{path} is truncated, or is not a {path.suffix} file") from None


def _wrong_encoding(path: File, encoding: str | None) -> str:
    return (
        f"{path} is not {encoding or 'UTF-8'} text: save it as UTF-8, or name its encoding "
        "with --encoding (-reat_encoding in onmt_translate), such as cp1252, gb18030 or utf-16"
    )


def typed_lines(path: File, encoding: str | None = None) -> Iterator[str]:
    """A user's lines as typed, without their endings. A lone CR is a space."""
    with open_text(path, encoding) as file:
        last_filled = 0
        for number, line in enumerate(iter(lambda: file.readline(MOST_LINE_CHARACTERS + 3), ""), 1):
            if number == 1 and not line.endswith("\n") and line.count("\r") > 1:
                raise ReatError(f"{path} ends its lines with CR alone: save it with LF or CRLF")
            if "\0" in line and line.count("\0") > len(line) // 4:  # UTF-16, or not text at all.
                raise ReatError(_wrong_encoding(path, encoding))
            line = line.removeprefix("\ufeff").rstrip("\r\n")
            if len(line) > MOST_LINE_CHARACTERS:
                raise ReatError(
                    f"{path}, line {number}: over the limit of {MOST_LINE_CHARACTERS:,} characters"
                )
            if line and not line.isspace():
                last_filled = number
            elif number - last_filled > MOST_BLANK_LINES:
                raise ReatError(
                    f"{path} is over the limit of {MOST_BLANK_LINES:,} blank lines in a row"
                )
            yield line.replace("\r", " ")


def read_lines(
    path: Path, encoding: str | None = None, clean: Callable[[str], str] = normalise
) -> list[str]:
    """Every line, blank ones included."""
    check_unpacked_size(path)
    return [clean(line) for line in typed_lines(path, encoding)]


def align(files: Sequence[tuple[Path, list[str]]]) -> None:
    """Drop surplus blank lines from the ends of line-aligned files, which must then be equal."""
    shortest = min(len(lines) for _, lines in files)
    for _, lines in files:
        while len(lines) > shortest and not lines[-1].strip():
            lines.pop()
    (first, first_lines), *others = files
    for path, lines in others:
        if len(lines) != len(first_lines):
            raise ReatError(
                f"{first} has {len(first_lines)} lines but {path} has {len(lines)}: "
                "they must match line by line"
            )
