"""Keeps two runs from writing to one place."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from onmt_reat.errors import ReatError


@contextmanager
def exclusive(path: Path, wait: bool = False) -> Iterator[None]:
    """Hold the lock for a folder or a file prefix. It ends with the process, however that ends."""
    path.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(path.with_name(f".{path.name}.lock"))
    try:
        lock.acquire(timeout=-1 if wait else 0)
    except Timeout:
        raise ReatError(f"another run is writing to {path}") from None
    try:
        yield
    finally:
        # A waiter that gets the deleted file sees that it has no name, and makes a new one.
        with suppress(OSError):
            Path(lock.lock_file).unlink()
        lock.release()


def check_unlocked(folder: Path) -> None:
    """Refuse if another run holds the lock of anything directly in `folder`."""
    for lock_file in list(folder.glob(".*.lock")):
        with exclusive(folder / lock_file.stem[1:]):
            pass
