"""What a responder returns."""

from dataclasses import dataclass

from onmt_reat.retrieval.candidates import Candidate
from onmt_reat.search.constraints import BANNED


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


@dataclass(frozen=True)
class Reply:
    text: str
    score: float  # The log-probability, after the length penalty.
    tokens: int
    finished: bool  # False if it was cut at the length limit.
    probability: float | None = None  # The discriminator's, that a person wrote it.
    attention: AttentionMap | None = None
    confidence: float | None = None  # Of a reply that was chosen among several.


SILENCE = Reply("", BANNED, 0, finished=True)  # Its score is below any real one.


@dataclass(frozen=True)
class Answer:
    message: str  # Normalised and masked.
    replies: list[Reply]  # Best first. There are none if none reaches `min_confidence`.
    candidates: list[Candidate]
    message_tokens: int
    was_cut: bool  # The generator read only the start of the message.
    reference_score: float | None = None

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
