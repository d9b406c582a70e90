"""What a responder returns."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from onmt_reat.models.interface import AttentionMap
from onmt_reat.models.texts import Response
from onmt_reat.retrieval.candidates import Candidate
from onmt_reat.search.constraints import BANNED

KINDS = ("approved", "past", "draft")

# Why an answer has no replies.
EMPTY = "the message is empty"
OFF_TOPIC = "the message is unlike any that the team has answered"
NO_MATCH = "no approved answer fits the message"
NOT_ANSWERED = "no approved answer or past reply fits the message"
UNSURE = "no reply was good enough"


@dataclass(frozen=True)
class Reply:
    text: str
    score: float  # The log-probability, after the length penalty.
    tokens: int
    finished: bool  # False if it was cut at the length limit.
    probability: float | None = None  # The discriminator's, that a person wrote it.
    attention: AttentionMap | None = None
    confidence: float | None = None  # The chance that it is usable, where that was measured.
    kind: str = "draft"  # One of KINDS.
    # What it drew on: the question of an approved answer, or else past replies.
    sources: list[str] = field(default_factory=list, hash=False)

    @classmethod
    def whole(cls, text: str, kind: str, sources: list[str], confidence: float | None) -> "Reply":
        """One that no generator wrote."""
        return cls(text, 0.0, 0, True, confidence=confidence, kind=kind, sources=sources)

    @classmethod
    def of(cls, response: Response, read: Sequence[str]) -> "Reply":
        return cls(
            response.text,
            response.score,
            len(response.ids),
            response.finished,
            confidence=response.confidence,
            kind="past" if response.retrieved else "draft",
            sources=[response.text] if response.retrieved else list(read),
        )


SILENCE = Reply("", BANNED, 0, finished=True)  # Its score is below any real one.


@dataclass(frozen=True)
class Answer:
    message: str  # Normalised and masked.
    replies: list[Reply]  # Best first.
    candidates: list[Candidate]
    message_tokens: int
    was_cut: bool  # The generator read only the start of the message.
    reference_score: float | None = None
    quiet: str | None = None  # Why there are no replies, if there are none.

    @property
    def text(self) -> str:
        return self._best.text

    @property
    def score(self) -> float:
        return self._best.score

    @property
    def probability(self) -> float | None:
        return self._best.probability

    @property
    def confidence(self) -> float | None:
        return self._best.confidence

    @property
    def _best(self) -> Reply:
        return self.padded(1)[0]

    def padded(self, count: int) -> list[Reply]:
        """The replies, and silence up to `count`, for formats that need a fixed number."""
        return self.replies + [SILENCE] * (count - len(self.replies))
