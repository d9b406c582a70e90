"""Writes that a reader sees whole or not at all."""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path that becomes `path` only if the block succeeds."""
    if path.exists() and not path.is_file():
        yield path  # A pipe or a device, such as /dev/stdout, has nothing to replace.
        return
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{path.name}.partial")
    try:
        scratch.touch()
        mode = (path if path.exists() else scratch).stat().st_mode
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        scratch.chmod(mode)
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_lines(path: Path, lines: Iterable[str]) -> None:
    with replacing(path) as scratch, scratch.open("w", encoding="utf-8", newline="\n") as file:
        file.writelines(f"{line}\n" for line in lines)


def replace_folder(finished: Path, path: Path) -> None:
    """Rename the folder `finished` to `path`. The old `path` is deleted only afterwards."""
    retired = path.with_name(f".{path.name}.replaced")
    if path.exists():
        shutil.rmtree(retired, ignore_errors=True)
        path.rename(retired)
    finished.rename(path)
    shutil.rmtree(retired, ignore_errors=True)
