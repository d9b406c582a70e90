"""Candidates, and the JSON Lines files that hold them."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from onmt_reat.corpus.files import typed_lines
from onmt_reat.corpus.masking import Masker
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
    records = (
        {"message": message, "candidates": [asdict(candidate) for candidate in found]}
        for message, found in zip(messages, candidates, strict=True)
    )
    write_lines(path, (json.dumps(record, ensure_ascii=False) for record in records))


class CandidateFile:
    """Candidates that were found earlier, by this retriever or by any other."""

    def __init__(self, path: Path, masker: Masker) -> None:
        """Its texts are masked as the corpus was, since another retriever knows nothing of that."""
        self._path = path
        self._masker = masker
        self._candidates: dict[str, list[Candidate]] = {}
        for number, line in enumerate(typed_lines(path), start=1):
            if line.strip():
                self._add(line, number)

    def _add(self, line: str, number: int) -> None:
        try:
            record = json.loads(line)
            message = self._masker.clean(record["message"])
            candidates = [
                Candidate(response, found.get("matched_message", ""), found.get("score", 0.0))
                for found in record["candidates"]
                if (response := self._masker.clean(found["response"]))
            ]
        except (ValueError, KeyError, TypeError, RecursionError):
            raise ReatError(
                f"{self._path}, line {number}: expected "
                '{"message": "...", "candidates": [{"response": "..."}]}'
            ) from None
        # Messages that differ only in masked details are one message, and the first record counts.
        self._candidates.setdefault(message, candidates)

    def retrieve(self, messages: Sequence[str]) -> list[list[Candidate]]:
        missing = [message for message in messages if message and message not in self._candidates]
        if missing:
            raise ReatError(
                f"{self._path} has no record for {len(missing):,} of {len(messages):,} messages, "
                f"such as {missing[0][:60]!r}: it was made for other messages"
            )
        return [self._candidates.get(message, []) for message in messages]
