"""The one exception for problems that a user can fix, and how commands report it."""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


class ReatError(Exception):
    """Bad input or a bad setting. The message is one line that names the cause."""

    def about(self, path: Path) -> "ReatError":
        """The same error, naming the file if it does not start with it already."""
        return self if str(self).startswith(str(path)) else ReatError(f"{path}: {self}")


@contextmanager
def reported_in_one_line() -> Iterator[None]:
    """End the program with one line and a non-zero status, in place of a traceback."""
    try:
        with _cleaning_up_on_sigterm():
            yield
    except ReatError as error:
        sys.exit(f"error: {error}")
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        sys.exit(f"error: {where}{error.strerror or error}")
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        sys.exit(130)


class _Terminated(BaseException):
    pass


@contextmanager
def _cleaning_up_on_sigterm() -> Iterator[None]:
    """SIGTERM would skip the `finally` blocks that delete scratch copies of a corpus."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return

    def unwind(*_: object) -> None:
        signal.signal(signal.SIGTERM, previous)  # A second one ends the program at once.
        raise _Terminated

    previous = signal.signal(signal.SIGTERM, unwind)
    try:
        yield
    except _Terminated:
        signal.raise_signal(signal.SIGTERM)
        sys.exit(128 + signal.SIGTERM)
    finally:
        signal.signal(signal.SIGTERM, previous)
