"""Candidates, and the JSON Lines files that hold them."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import lru_cache, partial
from itertools import starmap
from pathlib import Path

from onmt_reat.corpus.files import typed_lines
from onmt_reat.corpus.folder import PreparedFolder, candidates_file
from onmt_reat.errors import ReatError
from onmt_reat.storage.atomic import write_lines


@dataclass(frozen=True, slots=True)
class Candidate:
    response: str
    matched_message: str = ""
    score: float = 0.0


def write_candidates(
    path: Path, messages: Iterable[str], candidates: Iterable[Sequence[Candidate]]
) -> None:
    write_lines(path, starmap(_line, zip(messages, candidates, strict=True)))


def _line(message: str, candidates: Sequence[Candidate]) -> str:
    record = {"message": message, "candidates": list(map(asdict, candidates))}
    return json.dumps(record, ensure_ascii=False)


def read_candidates(path: Path, folder: PreparedFolder) -> Iterator[tuple[str, list[Candidate]]]:
    """Texts are masked as the corpus was, since another retriever knows nothing of that."""
    clean = lru_cache(maxsize=1 << 17)(folder.masker.clean)
    as_message = partial(folder.stored_line, clean=clean)
    for number, line in enumerate(typed_lines(path), start=1):
        if not line.strip():
            continue
        try:
            record = json.loads(line)
            candidates = [
                Candidate(
                    response, as_message(found.get("matched_message") or ""), found.get("score", 0)
                )
                for found in record["candidates"]
                if (response := clean(found["response"]))
            ]
            yield as_message(record["message"]), candidates
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
            raise ReatError(
                f"{path}, line {number}: expected "
                '{"message": "...", "candidates": [{"response": "..."}]}'
            ) from None


def filtered_records(
    path: Path, folder: PreparedFolder, is_barred: Callable[[str], bool]
) -> Iterator[tuple[str, str]]:
    """Each record's message, and its line without barred texts: empty if the message is one."""
    is_barred = lru_cache(maxsize=1 << 17)(is_barred)
    lines = filter(str.strip, typed_lines(path))
    for line, (message, found) in zip(lines, read_candidates(path, folder), strict=True):
        kept = [c for c in found if not (is_barred(c.response) or is_barred(c.matched_message))]
        # Another retriever's line may have more fields, so it stays as it is where it can.
        own_line = line if kept == found else _line(message, kept)
        yield message, "" if is_barred(message) else own_line


class CandidateFile:
    """Candidates that were found earlier, by this retriever or by any other."""

    def __init__(self, path: Path, folder: PreparedFolder) -> None:
        self._path = path
        self._candidates: dict[str, list[Candidate]] = {}
        for message, candidates in read_candidates(path, folder):
            # Messages that differ only in masked details are one, and the first record counts.
            self._candidates.setdefault(message, candidates)

    @classmethod
    def of(cls, folder: PreparedFolder, split: str) -> "CandidateFile":
        return cls(folder.path / candidates_file(split), folder)

    def retrieve(self, messages: Sequence[str]) -> list[list[Candidate]]:
        missing = [message for message in messages if message and message not in self._candidates]
        if missing:
            raise ReatError(
                f"{self._path} has no record for {len(missing):,} of {len(messages):,} messages, "
                f"such as {missing[0][:60]!r}: it was made for other messages"
            )
        return [self._candidates.get(message, []) for message in messages]
