"""Plain lines: aligned files, DailyDialog, `.conv`, and dialogues between blank lines."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path

import regex

from onmt_reat.corpus.conversations import Conversation, Pair, exchanges
from onmt_reat.corpus.files import align, typed_lines
from onmt_reat.corpus.formats.tables import IDENTIFIER
from onmt_reat.corpus.text import normalise
from onmt_reat.errors import ReatError

END_OF_UTTERANCE = "__eou__"
_ID = regex.compile(r" *[\w-]*\d *", regex.ASCII)
_STARTS_WITH_ID = regex.compile(
    rf'\s*(?:[A-Za-z]*\d+\t|"?{IDENTIFIER.pattern}"?[ ]*\t|repos-\w+-\d+\W)'
)


def read_aligned(
    messages_path: Path, responses_path: Path, encoding: str | None
) -> tuple[str, list[Conversation]]:
    files = [(path, list(typed_lines(path, encoding))) for path in (messages_path, responses_path)]
    align(files)
    has_ids = [_drop_ids(lines, path) for path, lines in files]
    sides = [lines for _, lines in files]
    pairs = [[Pair(*map(normalise, texts))] for texts in zip(*sides, strict=True)]
    return f"line-aligned with {responses_path}{', ID<TAB>text' * any(has_ids)}", pairs


def _drop_ids(lines: list[str], path: Path) -> bool:
    """If most lines start with an id, all must be `ID<TAB>text`, and each is cut to its text."""
    filled = [line for line in lines if line.strip()]
    if 2 * sum(bool(_STARTS_WITH_ID.match(line)) for line in filled) <= len(filled):
        return False
    for place, line in enumerate(lines):
        cells = line.rstrip("\t").split("\t") if line.strip() else [""]
        if line.strip() and (len(cells) > 2 or not _ID.fullmatch(cells[0])):
            raise ReatError(f"{path}, line {place + 1}: expected ID<TAB>text, with no quoting")
        lines[place] = "".join(cells[1:])
    return True


def read_eou(lines: Iterable[str]) -> Iterator[Conversation]:
    for line in filter(None, map(normalise, lines)):
        yield exchanges(map(str.strip, line.removesuffix(END_OF_UTTERANCE).split(END_OF_UTTERANCE)))


def read_conv(lines: Iterable[str]) -> Iterator[Conversation]:
    turns: list[str] = []
    for number, line in enumerate(map(normalise, lines), start=1):
        mark, _, text = line.partition(" ")
        if line == "E":
            yield exchanges(turns)
            turns = []
        elif mark == "M":
            turns.append(text)
        elif line:
            raise ReatError(f"line {number}: expected `E` or `M text`")
    yield exchanges(turns)


def read_dialogues(lines: Iterable[str]) -> Iterator[Conversation]:
    for filled, turns in groupby(map(normalise, lines), bool):
        if filled:
            yield exchanges(turns)
