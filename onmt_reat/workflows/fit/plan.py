"""How much of each stage fits in the time, on this machine."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

import torch

from onmt_reat.corpus.conversations import Pair
from onmt_reat.corpus.history import SEPARATOR
from onmt_reat.hardware import CPU, choose_arithmetic
from onmt_reat.models.pretrained import hub
from onmt_reat.models.pretrained.encoder import as_message
from onmt_reat.models.pretrained.generator import PretrainedGenerator
from onmt_reat.retrieval import semantic

# Largest first: the weights in its layers, which it would take a download to count, and the steps
# that it needs to be worth its slower drafts.
BACKBONES = {
    "HuggingFaceTB/SmolLM2-1.7B-Instruct": (1_611_000_000, 20),
    "HuggingFaceTB/SmolLM2-360M-Instruct": (315_000_000, 8),
    "HuggingFaceTB/SmolLM2-135M-Instruct": (106_000_000, 0),
}
BYTES_FOR_A_WEIGHT = 7  # All that a run holds at its peak.
ENCODER = "sentence-transformers/all-MiniLM-L6-v2"

BATCH_SIZE = 4  # From the same pairs, more steps learn more.
MOST_EPOCHS = 3
# Where retrieval is weak, only the candidates of like messages are read.
SMALL_HISTORY, WEAK_RECALL, LEAST_OVERLAP = 2_000, 0.7, 0.4
REPEATING_OVERLAP = 0.8  # From here, the past reply is suggested before the drafts.
# Shares of the time. The generator gets what is left.
INDEXING_SHARE, ENCODER_TUNING_SHARE, REPORT_SHARE = 0.12, 0.06, 0.1
RETRIEVAL_ALONE = 4  # Times its shares, where no generator is to be trained.
FEWEST_REPORTED, MOST_REPORTED = 8, 100
_ENCODER_EFFICIENCY = 0.55  # It reaches this share of the speed of one large product.
_OTHER_WORK = 10_000  # Beside its products, in weights: this times the root of their number.
_TEMPLATE_TOKENS = 5  # For each turn or candidate.
_INT8_GAIN = 1.5  # Of a training step, over fp32.
_SECONDS_TO_LOAD, _OPERATIONS_TO_LOAD_A_WEIGHT = 6, 1_600
_DRAFTING_COST = 1.8  # Of a pool, against reading its prompt.


def operations_per_second(precision: torch.dtype) -> float:
    """Measured now, so a busy machine gets a smaller plan."""
    inputs, weight = (
        torch.ones(1024, 1024, dtype=precision),
        torch.ones(2048, 1024, dtype=precision),
    )
    torch.nn.functional.linear(inputs, weight)
    started, count = time.perf_counter(), 0
    while (seconds := time.perf_counter() - started) < 1:
        torch.nn.functional.linear(inputs, weight)
        count += 1
    return count * 2 * weight.numel() * len(inputs) / seconds


def _tokens(text: str) -> float:
    """A guess that needs no tokenizer. Most give a token to each byte or two beyond ASCII."""
    return len(text) / 4 + (len(text.encode()) - len(text)) / 2


@dataclass(frozen=True)
class Costs:
    """In seconds."""

    sample: Sequence[Pair]
    fp32_speed: float
    training_speed: float
    candidates: int = 2  # That the generator reads, as a rule.

    @classmethod
    def measure(cls, pairs: Sequence[Pair]) -> "Costs":
        precision, int8 = choose_arithmetic("auto", CPU, PretrainedGenerator.int8_instructions)
        fp32 = training = operations_per_second(torch.float32)
        if precision != torch.float32:
            training = operations_per_second(precision)
        elif int8:
            training *= _INT8_GAIN
        return cls(pairs[:: max(1, len(pairs) // 500)], fp32, training)

    def encoding_a_pair(self, encoder: str) -> float:
        tokens = fmean(min(128, _tokens(as_message(m))) + _tokens(r) + 6 for m, r in self.sample)
        return 2 * hub.layer_weight_count(encoder) * tokens / self.fp32_speed / _ENCODER_EFFICIENCY

    def reading_a_pair(self, weights: int) -> float:
        """The conversation, the candidates and the response."""
        tokens = fmean(
            min(256, _tokens(m))
            + (self.candidates + 1) * min(64, _tokens(r))
            + (m.count(SEPARATOR) + self.candidates + 3) * _TEMPLATE_TOKENS
            for m, r in self.sample
        )
        operations = 2 * (weights + _OTHER_WORK * math.sqrt(weights)) * tokens
        return operations / self.training_speed

    def answering(self, weights: int) -> float:
        return _DRAFTING_COST * self.reading_a_pair(weights)

    def loading(self, weights: int) -> float:
        """It happens for training, for the report and for the export."""
        return _SECONDS_TO_LOAD + weights * _OPERATIONS_TO_LOAD_A_WEIGHT / self.fp32_speed

    def ending(self, weights: int, seconds: float) -> float:
        """All that follows training."""
        return self.reported(weights, seconds) * self.answering(weights) + 3 * self.loading(weights)

    def most_pairs(self, encoder: str, seconds: float) -> int:
        return int(INDEXING_SHARE * seconds / self.encoding_a_pair(encoder))

    def encoder_steps(self, encoder: str, seconds: float) -> int:
        step = 3 * semantic.BATCH_SIZE * self.encoding_a_pair(encoder)
        return int(ENCODER_TUNING_SHARE * seconds / step)

    def default_backbone(self, seconds: float, memory: float) -> str:
        """The largest that fits: on few pairs, it learns more than a smaller one does on many."""
        after_retrieval = seconds * (1 - ENCODER_TUNING_SHARE - INDEXING_SHARE)
        for name, (weights, fewest_steps) in BACKBONES.items():
            left = after_retrieval - self.ending(weights, seconds)
            has_time = self.training_steps(weights, 10**6, left) >= fewest_steps
            if has_time and weights * BYTES_FOR_A_WEIGHT <= memory:
                return name
        return name

    def reported(self, weights: int, seconds: float) -> int:
        count = int(REPORT_SHARE * seconds / self.answering(weights))
        return min(MOST_REPORTED, max(FEWEST_REPORTED, count))

    def training_steps(self, weights: int, pair_count: int, seconds: float) -> int:
        """Adapters need no gradient for the weights, so a step costs twice its reading."""
        step = 2 * BATCH_SIZE * self.reading_a_pair(weights)
        affordable = int((seconds - self.loading(weights)) / step)
        return max(1, min(affordable, MOST_EPOCHS * -(-pair_count // BATCH_SIZE)))


def learning_rate(weights: int) -> float:
    """The wider the layers, the more an adapter's step moves their outputs."""
    return round(min(0.0025, 0.0015 * math.sqrt(315e6 / weights)), 5)
