"""Changes several files of a folder at once, and leaves its other files alone.

The new files are made in a staging folder. Renaming that into the folder is the commit. They are
then moved to their places, and if a kill interrupts that, whoever opens the folder next goes on.
"""

import json
import shutil
from collections.abc import Iterable
from pathlib import Path

from onmt_reat.errors import ReatError
from onmt_reat.storage.atomic import write_lines
from onmt_reat.storage.locks import exclusive
from onmt_reat.storage.ownership import MANIFEST_FILE

_COMMITTED = ".reat-committed"
_OBSOLETE = ".obsolete.json"
_UNFINISHED = ".reat-unfinished"  # Tells a staging folder from another of the same name.


def is_staging(path: Path) -> bool:
    return (path / _UNFINISHED).is_file()


def staged_for(path: Path) -> str | None:
    """The `purpose` that a staging folder was started with."""
    return (path / _UNFINISHED).read_text("utf-8") if is_staging(path) else None


def start_staging(path: Path, purpose: str = "") -> None:
    """Make an empty staging folder, in place of any earlier one."""
    discard_staging(path)
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise ReatError(f"{path} is needed for unfinished work, but holds other files: move it")
    path.mkdir(parents=True, exist_ok=True)
    (path / _UNFINISHED).write_text(purpose, "utf-8")


def discard_staging(path: Path) -> None:
    if is_staging(path):
        (path / _UNFINISHED).write_text("")  # What a kill leaves of it must not be resumed.
        _delete_with_marker_last(path)


def commit(staging: Path, folder: Path, obsolete: Iterable[str] = ()) -> None:
    """Move the staged files into `folder`, and delete its `obsolete` ones.

    The caller holds the folder's lock, and has proof that REAT wrote all that this replaces.
    """
    if not folder.exists():
        staging.rename(folder)
        (folder / _UNFINISHED).unlink()
        return
    staged = {path.name for path in staging.iterdir()}
    # Only what is there, so that no name in a manifest can reach outside the folder.
    present = {path.name for path in folder.iterdir()}
    write_lines(staging / _OBSOLETE, [json.dumps(sorted(present & set(obsolete) - staged))])
    staging.rename(folder / _COMMITTED)
    finish_commit(folder)


def finish_commit(folder: Path) -> None:
    committed = folder / _COMMITTED
    if not committed.exists():
        return
    with exclusive(committed, wait=True):
        if (committed / _OBSOLETE).exists():
            staged = [p for p in committed.iterdir() if p.name not in (_OBSOLETE, _UNFINISHED)]
            # A running server takes a new manifest to mean that the files are in place.
            for path in sorted(staged, key=lambda path: path.name == MANIFEST_FILE):
                if path.is_dir():
                    _delete(folder / path.name)
                elif (folder / path.name).is_file():
                    shutil.copymode(folder / path.name, path)
                path.replace(folder / path.name)
            obsolete = json.loads((committed / _OBSOLETE).read_bytes())
            for path in list(folder.iterdir()):
                if path.name in obsolete:
                    _delete(path)
        _delete(committed)


def _delete_with_marker_last(staging: Path) -> None:
    for path in list(staging.iterdir()):
        if path.name != _UNFINISHED:
            _delete(path)
    _delete(staging)


def _delete(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
