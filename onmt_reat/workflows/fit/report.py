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
NOTHING_NEW = (
    "The earlier model knows every held-out message, so nothing was compared, "
    "and its choice between drafts and past replies stands."
)
_AT_A_TIME = 8


@dataclass(frozen=True)
class Report:
    generator_wins: bool
    verdict: list[str]
    samples: Sequence[str] = ()

    @staticmethod
    def download() -> None:
        for name in (coherence.LANGUAGE_MODEL, coherence.ENCODER):
            hub.local_folder(name)

    @classmethod
    def settled(cls, generator_wins: bool, reason: str) -> "Report":
        return cls(generator_wins, [reason])

    @classmethod
    def of(
        cls, model: Path, held_out: Sequence[Pair], count: int, english: bool, deadline: float
    ) -> "Report":
        """On `count` messages, or as many as there is time for."""
        responder = Responder.load(model)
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
        samples = []
        for pair, draft, past in zip(pairs[:SHOWN], drafts, retrieved, strict=False):
            samples += [f"Message:   {last_turn(pair.message)}", f"Generator: {draft}"]
            samples += [f"Retrieval: {past}", f"Sent:      {pair.response}", ""]
        return cls(*compared(measure, np.concatenate(scores, axis=1)), samples)


def compared(measure: str, scores: np.ndarray) -> tuple[bool, list[str]]:
    """`scores` `(2, pairs)` are the generator's, and retrieval's."""
    gains, (generator, retrieval) = scores[0] - scores[1], scores.mean(1)
    margin = 2 * gains.std() / math.sqrt(len(gains) - 1) if len(gains) > 1 else math.inf
    wins = bool(gains.mean() > 0)
    if abs(gains.mean()) > margin:
        finding = "The generator beats retrieval" if wins else "Retrieval beats the generator"
    else:
        finding = f"The generator is {'' if wins else 'not '}ahead, within the noise"
    return wins, [
        f"On {len(gains)} held-out messages, {measure}: "
        f"generator {generator:.2f}, retrieval {retrieval:.2f}.",
        f"{finding}, so the model suggests {'its drafts' if wins else 'past replies'}.",
    ]


def _chrf(pairs: Sequence[Pair], replies: Sequence[str]) -> np.ndarray:
    both = zip(replies, pairs, strict=True)
    return np.array([sentence_chrf(reply, [pair.response]).score for reply, pair in both])


def _coherence() -> tuple[str, Callable[[Sequence[Pair], Sequence[str]], np.ndarray]]:
    judge = coherence.CoherenceJudge()
    return "coherence from 1 to 5", lambda pairs, replies: judge(
        [pair.message.split(SEPARATOR) for pair in pairs], replies
    )
