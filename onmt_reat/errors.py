"""The one exception for problems that a user can fix, and how commands report it."""

import sys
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
        yield
    except ReatError as error:
        sys.exit(f"error: {error}")
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        sys.exit(f"error: {where}{error.strerror or error}")
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        sys.exit(130)
