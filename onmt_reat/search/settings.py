"""How replies are searched for. Names and meanings are those of `onmt_translate`."""

from dataclasses import dataclass, replace

from onmt.translate.penalties import PenaltyBuilder

from onmt_reat.errors import ReatError
from onmt_reat.models.texts import Response


@dataclass(frozen=True)
class SearchSettings:
    beam_size: int | None = None  # 5, unless the model chooses among several replies.
    n_best: int = 1
    min_length: int = 0
    max_length: int = 250
    max_length_ratio: float = 0.0
    length_penalty: str = "avg"
    alpha: float = 1.0
    block_ngram_repeat: int = 0
    ignore_when_blocking: tuple[str, ...] = ()
    ban_unk_token: bool = False
    random_sampling_topk: int = 0
    random_sampling_topp: float = 0.0
    random_sampling_temp: float = 1.0
    seed: int = -1
    min_confidence: float = 0.0

    def __post_init__(self) -> None:
        for holds, rule in (
            (1 <= self.n_best <= self.width, "-n_best must be from 1 to -beam_size, or to 5"),
            (1 <= self.max_length <= 10_000, "-max_length must be from 1 to 10000"),
            (
                self.length_penalty in ("none", "wu", "avg"),
                "-length_penalty must be none, wu or avg",
            ),
            (-10 <= self.alpha <= 10, "-alpha must be from -10 to 10"),
            (0 <= self.min_length <= self.max_length, "-min_length must be from 0 to -max_length"),
            (0 <= self.max_length_ratio <= 1000, "-max_length_ratio must be from 0 to 1000"),
            (self.block_ngram_repeat >= 0, "-block_ngram_repeat must not be negative"),
            (self.random_sampling_topk >= -1, "-random_sampling_topk must be at least -1"),
            (0 <= self.random_sampling_topp <= 1, "-random_sampling_topp must be from 0 to 1"),
            (self.random_sampling_temp >= 0, "-random_sampling_temp must not be negative"),
            (0 <= self.min_confidence <= 1, "the least confidence must be from 0 to 1"),
            (
                self.is_sampling or self.random_sampling_temp == 1,
                "-random_sampling_temp does not apply to beam search: add -random_sampling_topk -1",
            ),
        ):
            if not holds:
                raise ReatError(rule)

    @property
    def width(self) -> int:
        return 5 if self.beam_size is None else self.beam_size

    @property
    def names_a_search(self) -> bool:
        """If not, a model that can choose among several replies does so."""
        return self.beam_size is not None or self.is_sampling

    @property
    def is_sampling(self) -> bool:
        return self.random_sampling_topk != 0 or self.random_sampling_topp != 0

    def length_limit(self, message_length: int) -> int:
        """OpenNMT takes the ratio of the batch's longest message; this is the message's own."""
        if self.max_length_ratio == 0:
            return self.max_length
        by_ratio = int(message_length * self.max_length_ratio + 5)
        return max(self.min_length, min(self.max_length, by_ratio))

    def penalised(self, response: Response) -> Response:
        """With the length penalty applied to its log-probability."""
        penalty = PenaltyBuilder(None, self.length_penalty).length_penalty
        divisor = penalty(len(response.ids) + 1, alpha=self.alpha)
        return replace(response, score=response.score / divisor)
