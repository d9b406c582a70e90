"""What crosses between models: text. Token ids mean something only to one tokenizer."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from onmt_reat.corpus.history import SEPARATOR
from onmt_reat.corpus.text import overlap


class Retrieved(Protocol):
    @property
    def response(self) -> str: ...

    @property
    def matched_message(self) -> str: ...


@dataclass(frozen=True, slots=True)
class Prompt:
    """The paper's x and {c}."""

    turns: tuple[str, ...]  # Oldest first, so the message is the last.
    candidates: tuple[str, ...] = ()  # Best first.
    matched_messages: tuple[str, ...] = ()  # What each candidate answered.
    _encodings: dict[Hashable, Any] = field(default_factory=dict, compare=False, repr=False)

    @classmethod
    def of(cls, stored_message: str, candidates: Sequence[Retrieved] = ()) -> "Prompt":
        return cls(
            tuple(stored_message.split(SEPARATOR)),
            tuple(candidate.response for candidate in candidates),
            tuple(candidate.matched_message for candidate in candidates),
        )

    @property
    def stored_message(self) -> str:
        return SEPARATOR.join(self.turns)

    def candidates_within(self, least_overlap: float) -> tuple[str, ...]:
        """Those that answered a like conversation."""
        if not least_overlap:
            return self.candidates
        matches = zip(self.candidates, self.matched_messages, strict=False)
        own = self.stored_message
        return tuple(text for text, asked in matches if overlap(own, asked) >= least_overlap)


@dataclass(frozen=True, slots=True)
class Response:
    """The paper's y. A model with the same tokenizer can take `ids`, and skip the text."""

    text: str
    finished: bool = True  # False if it was cut at the length limit.
    ids: Sequence[int] = ()  # With the end token, if it finished.
    tokenizer: object = None
    score: float = 0.0  # From the search that found it.
    retrieved: bool = False  # A candidate as it is.
    confidence: float | None = None  # Of one that was chosen among several.


Responses = Sequence[Sequence[Response]]  # P for each prompt.
Earlier = Sequence[Mapping[int, Response]]  # For each prompt, a target for some of its turns.


def encode_once(
    prompts: Sequence[Prompt], key: Hashable, encode: Callable[[list[Prompt]], Iterable[Any]]
) -> list[Any]:
    """Each prompt keeps its encoding under `key`, so that a corpus is tokenised only once."""
    if new := [prompt for prompt in prompts if key not in prompt._encodings]:
        for prompt, encoding in zip(new, encode(new), strict=True):
            prompt._encodings[key] = encoding
    return [prompt._encodings[key] for prompt in prompts]


def take(prompts: Sequence[Prompt], rows: np.ndarray) -> list[Prompt]:
    return [prompts[row] for row in rows.tolist()]
