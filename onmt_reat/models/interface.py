"""All that training, search and the responder know of a model."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor, nn

from onmt_reat.corpus.folder import PreparedFolder
from onmt_reat.corpus.sequences import Sequences
from onmt_reat.models.architecture import Architecture
from onmt_reat.models.texts import Earlier, Prompt, Response, Responses


class Vocabulary(Protocol):
    """A generator's tokenizer."""

    tokens: list[str]
    end: int
    unknown: list[int]
    unwritable: list[int]  # Tokens that no reply may hold.
    invisible: list[int]  # Tokens that do not, alone, make a reply non-empty.

    def encode(self, texts: Sequence[str]) -> Sequences: ...

    def decode(self, ids: Sequence[int]) -> str: ...


class Part(nn.Module, ABC):
    """A generator or a scorer. A checkpoint holds those of its weights that need a gradient."""

    def __init__(self, architecture: Architecture, folder: PreparedFolder) -> None:
        nn.Module.__init__(self)  # Not `super()`, so that OpenNMT's models can be parts too.
        self.architecture = architecture

    @classmethod
    def pinned(cls, architecture: Architecture) -> Architecture:
        """For a new run: with names that will always mean the same weights."""
        return architecture

    def initialise(self, folder: PreparedFolder) -> None:
        """Set the weights that a new run starts from, if they depend on the corpus."""

    def set_precision(self, precision: torch.dtype) -> None:
        """Compute in this type, where the part can."""

    def trained_weights(self) -> dict[str, nn.Parameter]:
        return {name: weight for name, weight in self.named_parameters() if weight.requires_grad}

    def export(self, folder: Path) -> dict[str, Any]:
        """It may write itself to `generator/` or `discriminator/` in `folder`.

        Returns the changes to the architecture that make it load from there.
        """
        return {}

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device


class Scorer(Part):
    """The discriminator, the ranker and the flaw checks are all scorers."""

    @abstractmethod
    def forward(self, prompts: Sequence[Prompt], responses: Responses) -> Tensor:
        """`(B, P)`. A discriminator gives the logit that a person wrote the response."""


class DecodingState(ABC):
    """A generator part of the way through P replies to each of B prompts."""

    @abstractmethod
    def logits(self, wanted: Tensor | None = None) -> Tensor:
        """New fp32 logits `(rows, vocabulary)`, for all replies or where `wanted` `(B, P)`."""

    @abstractmethod
    def advance(self, tokens: Tensor, rows: Tensor | None = None) -> None:
        """Add `tokens` `(B', P')` to the replies `rows` `(B', P')`, and drop all others.

        `rows` count through the present `B * P`, and those in one line share a prompt. Prompts
        keep their order. Without `rows`, every reply goes on.
        """


@dataclass(frozen=True)
class SourceAttention:
    """Where the decoder looked in one text. Rows follow the words of the reply."""

    words: list[str]
    word_weights: list[list[float]]  # Equation 12; each row sums to 1.
    sentence_weights: list[float]  # Equation 14; 1 for the message.


@dataclass(frozen=True)
class AttentionMap:
    reply_words: list[str]
    message: SourceAttention | None  # None for Edit, whose decoder does not read it.
    candidates: list[SourceAttention]  # In the order of the answer's; empty for the baselines.


class Generator(Part):
    tokenizer: Vocabulary
    most_paths = sys.maxsize  # How many replies it should write at once.
    is_fluent = False  # It knew the language before it was trained, so needs other flaw checks.
    int8_instructions: str | None = None  # What a CPU needs for its 8-bit layers, if it has any.

    @abstractmethod
    def encode(self, prompts: Sequence[Prompt]) -> Any:
        """The memory of some prompts. Only this generator looks inside it."""

    @abstractmethod
    def log_probs(self, memory: Any, responses: Responses, temperature: float = 1.0) -> Tensor:
        """log G(y | x, {c}), `(B, P)`, of responses that hold this generator's ids."""

    @abstractmethod
    def start(self, memory: Any, paths: int) -> DecodingState:
        """`paths` empty replies to each prompt."""

    def log_probs_with_earlier(
        self, prompts: Sequence[Prompt], responses: Sequence[Response], earlier: Earlier
    ) -> tuple[Tensor, Tensor]:
        """`(B,)` for the responses, and `(B,)` for what it can score of `earlier` at no cost."""
        found = self.log_probs(self.encode(prompts), [[one] for one in responses]).squeeze(1)
        return found, torch.zeros_like(found)

    def message_ids(self, prompts: Sequence[Prompt]) -> Sequence[np.ndarray]:
        """The tokens of each conversation, for counting and for seeding."""
        return self.tokenizer.encode([" ".join(prompt.turns) for prompt in prompts]).rows()

    def widths(self, prompts: Sequence[Prompt]) -> np.ndarray:
        """`(B, sides)`: the lengths that a batch should share. The conversation's is first."""
        return np.array([len(ids) for ids in self.message_ids(prompts)], np.int64)[:, None]

    def candidates_read(self, prompt: Prompt) -> Sequence[str]:
        """What its replies may draw on."""
        return prompt.candidates

    def cuts_message(self, prompt: Prompt) -> bool:
        """Whether it reads only a part of the last turn."""
        return False

    def explain(
        self, prompts: Sequence[Prompt], responses: Responses
    ) -> Sequence[Sequence[AttentionMap | None]]:
        return [[None] * len(group) for group in responses]

    def quantise_frozen_layers(self) -> None:
        """For training in fp32 on a CPU: those that are not trained may turn to 8-bit integers."""

    def freeze(self, precision: torch.dtype, int8: bool = False) -> None:
        """Become inference-only, on the present device. `int8` allows 8-bit layers."""
        self.eval().requires_grad_(False)
        self.set_precision(precision)

    def response(self, ids: Sequence[int], score: float = 0.0) -> Response:
        tokenizer = self.tokenizer
        return Response(tokenizer.decode(ids), ids[-1] == tokenizer.end, ids, tokenizer, score)

    def tokenised(self, response: Response, limit: int | None = None) -> Response:
        """With this generator's ids, at most `limit` of them. A response that is cut has no end."""
        ids, end = response.ids, self.tokenizer.end
        if response.tokenizer is not self.tokenizer:
            ids = self.tokenizer.encode([response.text])[0] + [end] * response.finished
        ids = ids[:limit]
        return replace(response, finished=ids[-1] == end, ids=ids, tokenizer=self.tokenizer)
