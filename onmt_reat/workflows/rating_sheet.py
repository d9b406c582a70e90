"""Gathers what `reat ratings export` puts on a sheet."""

from collections.abc import Sequence
from pathlib import Path

from onmt_reat.corpus.files import align, read_lines, typed_lines
from onmt_reat.corpus.folder import PreparedFolder
from onmt_reat.corpus.history import SEPARATOR
from onmt_reat.corpus.splitting import first_places
from onmt_reat.corpus.text import normalise
from onmt_reat.errors import ReatError
from onmt_reat.workflows.evaluate import held_out


def gather_replies(
    src: Path, paths: Sequence[Path], data: Path | None, encoding: str | None
) -> tuple[list[str], dict[str, list[str]]]:
    """The distinct messages as raters see them, and each system's replies, controls included."""
    lines = list(typed_lines(src, encoding))
    messages = [_a_turn_on_each_line(line) for line in lines]
    files = [(path, read_lines(path, encoding)) for path in paths]
    align([(src, messages), *files])
    places = first_places(messages)
    if not places:
        raise ReatError(f"{src} has no messages")
    by_stem = len({path.stem for path in paths}) == len(files)
    replies = {
        path.stem if by_stem else str(path): [texts[place] for place in places]
        for path, texts in files
    }
    if data:
        controls = _controls(PreparedFolder.open(data), [lines[place] for place in places])
        if taken := sorted(controls.keys() & replies.keys()):
            raise ReatError(f"--data adds a control called {taken[0]}: rename that system's file")
        replies |= controls
    return [messages[place] for place in places], replies


def _a_turn_on_each_line(line: str) -> str:
    return "\n".join(filter(None, map(normalise, line.split(SEPARATOR))))


def _controls(folder: PreparedFolder, lines: list[str]) -> dict[str, list[str]]:
    messages = [folder.stored_line(line) for line in lines]
    references, candidates = held_out(folder, messages, "give the controls as files, not --data")
    return {
        "human": [found[0] for found in references],
        "retrieval": [found[0] if found else "" for found in candidates],
    }
