"""Plain lines: aligned files, DailyDialog, `.conv`, and dialogues between blank lines."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path

from onmt_reat.corpus.conversations import Conversation, Pair, exchanges
from onmt_reat.corpus.files import check_aligned, typed_lines
from onmt_reat.corpus.formats.tables import IDENTIFIER
from onmt_reat.corpus.text import normalise
from onmt_reat.errors import ReatError

END_OF_UTTERANCE = "__eou__"


def read_aligned(
    messages_path: Path, responses_path: Path, encoding: str | None
) -> tuple[str, list[Conversation]]:
    sides = [list(typed_lines(path, encoding)) for path in (messages_path, responses_path)]
    for lines in sides:
        while len(lines) > min(map(len, sides)) and not lines[-1].strip():
            lines.pop()
    check_aligned(messages_path, len(sides[0]), responses_path, len(sides[1]))
    has_ids = all(_starts_with_id(line) for lines in sides for line in lines if line.strip())
    if has_ids:
        sides = [[line.partition("\t")[2] for line in lines] for lines in sides]
    pairs = [[Pair(*map(normalise, texts))] for texts in zip(*sides, strict=True)]
    return f"line-aligned with {responses_path}{', ID<TAB>text' * has_ids}", pairs


def _starts_with_id(line: str) -> bool:
    first, tab, _ = line.partition("\t")
    return bool(tab and (first.isdecimal() or IDENTIFIER.fullmatch(first)))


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
