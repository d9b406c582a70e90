"""Writes that a reader sees whole or not at all."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

_DESCRIPTOR_FOLDERS = (Path("/dev"), Path("/dev/fd"), Path("/proc/self/fd"))


def is_stream(path: Path) -> bool:
    """A pipe, or /dev/stdout, is written to even where it leads to a file."""
    special = path.exists() and not (path.is_file() or path.is_dir())
    return special or (path.parent in _DESCRIPTOR_FOLDERS and not path.is_dir())


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield an empty scratch file that becomes `path` only if the block succeeds."""
    if is_stream(path) or path.is_dir():  # Opening a folder then fails, with the right message.
        yield path
        return
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{path.name}.partial")
    try:
        scratch.write_bytes(b"")
        mode = (path if path.exists() else scratch).stat().st_mode
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        scratch.chmod(mode)
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_lines(path: Path, lines: Iterable[str]) -> None:
    with replacing(path) as scratch, scratch.open("a", encoding="utf-8", newline="\n") as file:
        file.writelines(f"{line}\n" for line in lines)


def stored_lines(path: Path) -> Iterator[str]:
    """What `write_lines` wrote."""
    with path.open(encoding="utf-8", newline="\n") as file:
        for line in file:
            yield line.removesuffix("\n")
