"""Proof that REAT wrote a file: the folder that holds it lists it, or the file says so itself."""

from collections.abc import Iterable
from pathlib import Path

from onmt_reat.storage.atomic import write_lines
from onmt_reat.storage.formats import MANIFEST, RECORD
from onmt_reat.storage.team import TEAM_FOLDER, has_team_folder

MANIFEST_FILE = "manifest.json"
RECORD_FILE = ".written-by-reat.json"  # For what no manifest lists.


def own_names(folder: Path) -> set[str]:
    """The relative paths that REAT wrote in `folder`. A subfolder counts with all that it holds."""
    team = {TEAM_FOLDER} if has_team_folder(folder) else set()
    return listed_names(folder) | recorded_names(folder) | team


def listed_names(folder: Path) -> set[str]:
    """Those that `prepare` wrote, or that were copied from its folder."""
    manifest = MANIFEST.found_at(folder / MANIFEST_FILE)
    return {MANIFEST_FILE, *manifest["files"], *manifest["unchecked_files"]} if manifest else set()


def record(folder: Path, names: Iterable[str]) -> None:
    listed = sorted({*recorded_names(folder), *names} - {RECORD_FILE} - listed_names(folder))
    write_lines(folder / RECORD_FILE, [RECORD.dumps({"names": listed})])


def owner(path: Path) -> Path | None:
    """The prepared folder, model or other output folder that `path` is, or would be, part of."""
    for spelling in (path.resolve(), path.parent.resolve() / path.name):  # A link counts too.
        for folder in spelling.parents:
            if any(spelling.is_relative_to(folder / name) for name in own_names(folder)):
                return folder
    return None


def holds_tensors(path: Path) -> bool:
    """A checkpoint lies in no folder of its own, so it is known by its content."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        start = file.read(10)
    # Safetensors: the length of a JSON header, and then that header.
    return start[8:] == b'{"' and int.from_bytes(start[:8], "little") < path.stat().st_size


def recorded_names(folder: Path) -> set[str]:
    found = RECORD.found_at(folder / RECORD_FILE)
    return {RECORD_FILE, *found["names"]} if found else set()
