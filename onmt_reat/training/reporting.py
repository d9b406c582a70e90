"""Progress on the console and in TensorBoard."""

import logging
import math
import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import Any

from onmt.utils.report_manager import ReportMgr

from onmt_reat.training.schedule import Schedule, Update
from onmt_reat.training.validation import Scores

log = logging.getLogger(__name__)

SHOWN_REPLIES = 3
# A first guess at each kind of update's cost, until it has been timed.
_RELATIVE_COST = {Update.LIKELIHOOD: 1.0, Update.DISCRIMINATOR: 2.0, Update.POLICY: 2.0}


class Reporter(ReportMgr):
    def __init__(self, schedule: Schedule, report_every: int, tensorboard_writer: Any) -> None:
        super().__init__(report_every, tensorboard_writer=tensorboard_writer)
        self._schedule = schedule
        self._counts: dict[str, float] = defaultdict(float)
        self._seconds: dict[Update, float] = defaultdict(float)
        self._updates: dict[Update, int] = defaultdict(int)

    def log(self, line: str) -> None:  # OpenNMT's own logger is silent outside its scripts.
        log.info(line)

    def add_step(self, number: int, counts: Mapping[str, float], seconds: float) -> None:
        schedule = self._schedule
        step = schedule[number]
        self._seconds[step.update] += seconds
        self._updates[step.update] += 1
        for name, count in {**counts, "seconds": seconds}.items():
            self._counts[name] += count
        ends_phase = number == len(schedule) or schedule[number + 1].phase is not step.phase
        if number % self.report_every == 0 or ends_phase:
            figures = self._figures()
            self._counts.clear()
            left = timedelta(seconds=round(self._seconds_left(number)))
            self.log(
                f"Step {number}/{len(schedule)}, {step.phase.value}; "
                f"{_listed(figures)}; {left} left"
            )
            self._plot("train", figures, number)

    def add_validation(
        self,
        number: int,
        scores: Scores,
        verdict: str,
        messages: Sequence[str],
        replies: Sequence[str],
    ) -> None:
        self.log(f"Validation at step {number}; {_listed(scores.measured())}; {verdict}")
        shown = [
            f"    {m[:100]}  ->  {r}"
            for m, r in zip(messages[:SHOWN_REPLIES], replies, strict=False)
        ]
        for line in shown:
            self.log(line)
        self._plot("valid", scores.measured(), number)
        if self.tensorboard_writer is not None:
            # The indent makes a Markdown code block, where users' text stays text.
            self.tensorboard_writer.add_text("valid/replies", "\n".join(shown), number)

    def _figures(self) -> dict[str, float]:
        counts = self._counts
        figures = {
            name: counts[part] / counts[whole]
            for name, part, whole in (
                ("perplexity", "nats", "tokens"),
                ("discriminator_accuracy", "classified right", "classified"),
                ("mismatches_caught", "mismatched caught", "mismatched"),
                ("reward", "reward", "samples"),
                ("pairs_per_second", "pairs", "seconds"),
            )
            if counts[whole]
        }
        if "perplexity" in figures:
            figures["perplexity"] = math.exp(figures["perplexity"])
        return figures

    def _seconds_left(self, number: int) -> float:
        training = sum(self._seconds.values())
        unit = training / sum(_RELATIVE_COST[kind] * count for kind, count in self._updates.items())
        left = sum(
            count * self._seconds[kind] / self._updates[kind]
            if kind in self._updates
            else count * unit * _RELATIVE_COST[kind]
            for kind, count in self._schedule.updates_after(number).items()
        )
        return left * (time.time() - self.start_time) / training  # Validation and saving, too.

    def _plot(self, group: str, figures: Mapping[str, float], number: int) -> None:
        if self.tensorboard_writer is not None:
            for name, value in figures.items():
                self.tensorboard_writer.add_scalar(f"{group}/{name}", value, number)


def _listed(figures: Mapping[str, float]) -> str:
    return "; ".join(
        f"{name.replace('_', ' ')}: {value:.{3 if value < 10 else 1}f}"
        for name, value in figures.items()
    )
