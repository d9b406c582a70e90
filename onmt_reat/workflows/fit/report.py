"""Compares the generator with plain retrieval, on conversations that neither has seen."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import batched
from pathlib import Path

import numpy as np
from sacrebleu import sentence_chrf

from onmt_reat.corpus.conversations import Pair
from onmt_reat.corpus.history import SEPARATOR, last_turn
from onmt_reat.evaluation import coherence
from onmt_reat.models.pretrained import hub
from onmt_reat.responding.responder import Responder

SHOWN = 5
OTHER_LANGUAGE = (
    "The default backbone knows only English, so the model suggests past replies. "
    "For drafts, name a chat model for your language with --backbone."
)
_AT_A_TIME = 8


@dataclass(frozen=True)
class Report:
    measure: str
    pairs: list[Pair]
    drafts: list[str]
    retrieved: list[str]
    scores: np.ndarray  # (2, pairs): the generator's, and retrieval's
    knows_language: bool = True  # No measure here would see that its drafts are broken.

    @staticmethod
    def download() -> None:
        for name in (coherence.LANGUAGE_MODEL, coherence.ENCODER):
            hub.local_folder(name)

    @classmethod
    def of(cls, model: Path, count: int, english: bool, deadline: float) -> "Report":
        """On `count` messages, or as many as there is time for."""
        responder = Responder.load(model)
        held_out = responder.folder.pairs("test") + responder.folder.pairs("valid")
        pairs = [held_out[row] for row in np.random.default_rng(0).permutation(len(held_out))]
        measure, score = _coherence() if english else ("chrF against the human reply", _chrf)
        drafts: list[str] = []
        retrieved: list[str] = []
        scores, seconds = [], 0.0
        for batch in batched(pairs[:count], _AT_A_TIME):
            started = time.monotonic()
            if drafts and started + seconds > deadline:
                break
            answers = responder.answer([m.split(SEPARATOR) for m, _ in batch])
            prompts = map(
                responder.model.prompt, (m for m, _ in batch), (a.candidates for a in answers)
            )
            drafts += [answer.text for answer in answers]
            retrieved += [(*prompt.candidates, "")[0] for prompt in prompts]
            scores.append([score(batch, texts[-len(batch) :]) for texts in (drafts, retrieved)])
            seconds = time.monotonic() - started
        return cls(measure, pairs[: len(drafts)], drafts, retrieved, np.concatenate(scores, axis=1))

    @property
    def generator_wins(self) -> bool:
        return self.knows_language and bool(self.scores[0].mean() > self.scores[1].mean())

    def lines(self) -> list[str]:
        lines = []
        for pair, draft, past in zip(self.pairs[:SHOWN], self.drafts, self.retrieved, strict=False):
            lines += [f"Message:   {last_turn(pair.message)}"]
            lines += [f"Generator: {draft}"] * self.knows_language
            lines += [f"Retrieval: {past}", f"Sent:      {pair.response}", ""]
        return lines + self.verdict()

    def verdict(self) -> list[str]:
        if not self.knows_language:
            return [OTHER_LANGUAGE]
        gains, (generator, retrieval) = self.scores[0] - self.scores[1], self.scores.mean(1)
        margin = 2 * gains.std() / math.sqrt(max(1, len(gains) - 1))
        sure = "" if abs(gains.mean()) > margin and len(gains) > 1 else ", within the noise"
        return [
            f"On {len(gains)} held-out messages, {self.measure}: "
            f"generator {generator:.2f}, retrieval {retrieval:.2f}{sure}.",
            "The generator beats retrieval, so the model suggests its drafts."
            if self.generator_wins
            else "The generator does not beat retrieval, so the model suggests past replies.",
        ]


def _chrf(pairs: Sequence[Pair], replies: Sequence[str]) -> np.ndarray:
    both = zip(replies, pairs, strict=True)
    return np.array([sentence_chrf(reply, [pair.response]).score for reply, pair in both])


def _coherence() -> tuple[str, Callable[[Sequence[Pair], Sequence[str]], np.ndarray]]:
    judge = coherence.CoherenceJudge()
    return "coherence from 1 to 5", lambda pairs, replies: judge(
        [pair.message.split(SEPARATOR) for pair in pairs], replies
    )
