"""Compares the generator with plain retrieval, on conversations that neither has seen."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import batched
from pathlib import Path

import numpy as np

from onmt_reat.corpus.conversations import Pair
from onmt_reat.corpus.history import SEPARATOR, last_turn
from onmt_reat.responding.responder import Responder
from onmt_reat.retrieval.semantic import Vectors, load_encoder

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

    @classmethod
    def of(cls, model: Path, held_out: Sequence[Pair], count: int, deadline: float) -> "Report":
        """On `count` messages, or as many as there is time for."""
        responder = Responder.load(model)
        order = np.random.default_rng(0).permutation(len(held_out))
        pairs = [held_out[row] for row in order.tolist()]
        vectors = Vectors(load_encoder(responder.folder))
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
            sent = vectors.of_responses([pair.response for pair in batch])
            both = (vectors.of_responses(texts[-len(batch) :]) for texts in (drafts, retrieved))
            scores.append([(own * sent).sum(1).numpy() for own in both])
            seconds = time.monotonic() - started
        samples = []
        for pair, draft, past in zip(pairs[:SHOWN], drafts, retrieved, strict=False):
            samples += [f"Message:   {last_turn(pair.message)}", f"Generator: {draft}"]
            samples += [f"Retrieval: {past}", f"Sent:      {pair.response}", ""]
        return cls(*compared(np.concatenate(scores, axis=1)), samples)


def compared(scores: np.ndarray) -> tuple[bool, list[str]]:
    """`scores` `(2, pairs)` are the generator's, and retrieval's.

    A few messages seldom tell them apart, and read blind, drafts have been the better in a tie.
    """
    gains, (generator, retrieval) = scores[0] - scores[1], scores.mean(1)
    error = gains.std() / math.sqrt(max(1, len(gains) - 1))
    wins = bool(gains.mean() > -error)
    if len(gains) > 1 and abs(gains.mean()) > 2 * error:
        finding = "The generator beats retrieval" if wins else "Retrieval beats the generator"
    else:
        finding = "That is too close to call" if wins else "Retrieval seems to be ahead"
    return wins, [
        f"On {len(gains)} held-out messages, likeness to the reply that was sent: "
        f"generator {generator:.2f}, retrieval {retrieval:.2f}.",
        f"{finding}, so the model suggests {'its drafts' if wins else 'past replies'}.",
    ]
