"""Reads users' text files into normalised lines and pairs."""

import gzip
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from onmt_reat.corpus.text import normalise
from onmt_reat.errors import ReatError


class Pair(NamedTuple):
    message: str
    response: str


@dataclass(frozen=True)
class PairSource:
    """A tab-separated file or, given `responses`, two line-aligned files."""

    path: Path
    responses: Path | None = None

    def read(self) -> list[Pair]:
        if self.responses is None:
            return list(_tab_separated_pairs(self.path))
        return read_aligned(self.path, self.responses)


def raw_lines(path: Path) -> Iterator[str]:
    """The lines of a UTF-8 file, plain or gzip. Only a line feed ends a line."""
    opener = gzip.open if path.suffix == ".gz" else open
    try:
        with opener(path, "rt", encoding="utf-8-sig", newline="\n") as file:
            for line in file:
                yield line.removesuffix("\n")
    except UnicodeDecodeError:
        raise ReatError(f"{path} is not UTF-8 text: save it as UTF-8") from None
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise ReatError(f"{path} is truncated, or is not a gzip file") from None


def read_lines(path: Path) -> list[str]:
    """Every line, normalised, blank ones included."""
    return [normalise(line) for line in raw_lines(path)]


def read_aligned(messages_path: Path, responses_path: Path) -> list[Pair]:
    messages, responses = read_lines(messages_path), read_lines(responses_path)
    if len(messages) != len(responses):
        raise ReatError(
            f"{messages_path} has {len(messages)} lines but {responses_path} has "
            f"{len(responses)}: each message needs its response on the same line"
        )
    return list(map(Pair, messages, responses))


def _tab_separated_pairs(path: Path) -> Iterator[Pair]:
    known_messages: dict[str, str] = {}  # A message often has many responses: keep one copy.
    for number, line in enumerate(raw_lines(path), start=1):
        message, tab, rest = line.partition("\t")
        response, _, surplus = rest.partition("\t")
        if normalise(surplus):
            raise ReatError(
                f"{path}, line {number}: more than two columns; expected message<TAB>response"
            )
        if message not in known_messages:
            known_messages[message] = normalise(message)
        if known_messages[message] and not tab:
            raise ReatError(
                f"{path}, line {number}: no tab; expected message<TAB>response, or a "
                "line-aligned file of responses given with --responses"
            )
        yield Pair(known_messages[message], normalise(response))
