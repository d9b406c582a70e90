"""The rule for every path that a user names as an output.

A command replaces or deletes only what it can prove that it wrote, or the plain file that was
named. That is never one of its inputs, nor part of a model or a prepared folder. It holds a lock
while it writes. Otherwise it refuses in one line.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from onmt_reat.errors import ReatError
from onmt_reat.storage.atomic import is_stream, replacing
from onmt_reat.storage.commits import commit, discard_staging, finish_commit, start_staging
from onmt_reat.storage.locks import exclusive
from onmt_reat.storage.ownership import holds_tensors, own_names, owner, record, recorded_names
from onmt_reat.storage.team import TEAM_FOLDER, has_team_folder

Inputs = Iterable[Path | str | None]  # Those that were not given may be None or "".


def check_output(path: Path, inputs: Inputs = ()) -> None:
    """For any output: a file, a folder, or a prefix of file names."""
    if is_stream(path):
        return
    for given in map(Path, filter(None, inputs)):
        if path.resolve() == given.resolve() or (
            path.exists() and given.exists() and path.samefile(given)
        ):
            raise ReatError(f"writing to {path} would replace one of the inputs")
    if folder := owner(path):
        raise ReatError(f"{path} is part of {folder}, which REAT wrote: choose another output")
    if holds_tensors(path):
        raise ReatError(f"{path} holds a model's weights: choose another output")


@contextmanager
def output_file(path: Path, inputs: Inputs = ()) -> Iterator[None]:
    """Within the block, this run alone may write the plain file `path`."""
    check_output(path, inputs)
    with ExitStack() as stack:
        if not is_stream(path):
            stack.enter_context(exclusive(path.resolve()))
        yield


@contextmanager
def new_files(*paths: Path) -> Iterator[list[Path]]:
    """Yield scratch files for paths that must not exist. None appears until all are written."""
    with ExitStack() as stack:
        for path in paths:
            stack.enter_context(output_file(path))
            if path.exists():
                raise ReatError(f"{path} exists, and may hold your work: choose another output")
        yield [stack.enter_context(replacing(path)) for path in paths]


def staging_path(folder: Path) -> Path:
    return folder.with_name(f"{folder.name}.partial")


def check_output_folder(
    folder: Path, inputs: Inputs, proof: Callable[[Path], set[str]]
) -> set[str]:
    """For a folder that is written whole. Returns what it holds, which `proof` must all name.

    Hidden files, such as a file manager's or Git's, are neither refused nor touched. Nor is what
    a team has added.
    """
    check_output(folder)
    finish_commit(folder)
    present = {path.name for path in folder.iterdir()} if folder.exists() else set()
    if has_team_folder(folder):
        present.remove(TEAM_FOLDER)
    ours = present & proof(folder)
    replaced = [staging_path(folder), *(folder / name for name in ours)]
    for given in map(Path, filter(None, inputs)):
        if any(map(given.resolve().is_relative_to, replaced)):
            raise ReatError(f"writing to {folder} would replace the input {given}")
    if others := sorted(name for name in present - ours if not name.startswith(".")):
        raise ReatError(
            f"{folder} holds files that this command did not write, such as {others[0]}: "
            "choose another --out"
        )
    return ours


@contextmanager
def output_folder(folder: Path, inputs: Inputs = (), replace: bool = False) -> Iterator[Path]:
    """Yield an empty folder whose files appear in `folder`, together, if the block succeeds.

    With `replace`, they take the place of what REAT wrote there before.
    """
    folder, inputs = folder.resolve(), list(inputs)
    staging = staging_path(folder)

    def replaceable() -> set[str]:
        if not replace and (folder.is_file() or any(folder.glob("[!.]*"))):
            raise ReatError(f"{folder} exists: choose another --out")
        # Without a record, a folder with a manifest is a prepared one, which models need.
        return check_output_folder(folder, inputs, own_names if recorded_names(folder) else _none)

    check_output(folder)  # Before the lock's file is made.
    with exclusive(folder):
        replaceable()
        try:
            start_staging(staging)
            yield staging
            record(staging, (path.name for path in staging.glob("[!.]*")))
            commit(staging, folder, replaceable())
        finally:
            discard_staging(staging)


def _none(folder: Path) -> set[str]:
    return set()


@dataclass(frozen=True)
class WorkingFolder:
    """A folder that is filled file by file, over several runs, and may hold the user's own."""

    path: Path
    inputs: list[Path | str | None]

    def claim(self, name: str) -> Path:
        """The path of a file or a subfolder that this command may write, now and in later runs."""
        path = self.path / name
        if any(path.resolve() == Path(given).resolve() for given in self.inputs if given):
            raise ReatError(f"writing to {path} would replace one of the inputs")
        if name not in recorded_names(self.path):
            check_output(path)
            if path.exists() or path.is_symlink():
                raise ReatError(f"{path} was not written by this command: choose another --out")
            record(self.path, [name])
        return path


@contextmanager
def working_folder(path: Path, inputs: Inputs = ()) -> Iterator[WorkingFolder]:
    check_output(path)
    with exclusive(path.resolve()):
        yield WorkingFolder(path, list(inputs))
