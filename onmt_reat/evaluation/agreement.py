"""How well a judge agrees with people's ratings, as GRADE (Huang et al. 2020) lays them out."""

import hashlib
import json
import math
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
from scipy.stats import spearmanr

from onmt_reat.corpus.files import open_text
from onmt_reat.corpus.text import normalise
from onmt_reat.errors import ReatError
from onmt_reat.evaluation.judge import ReplyJudge
from onmt_reat.evaluation.significance import RESAMPLES, SEED


class RatedReply(NamedTuple):
    turns: tuple[str, ...]
    reply: str
    rating: float
    data_set: str
    held_out: bool  # From the fitting of the coherence judge's weights.


def read_rated_replies(path: Path, encoding: str | None = None) -> list[RatedReply]:
    with open_text(path, encoding) as file:
        try:
            records = json.loads(file.read().removeprefix("\ufeff"))
        except json.JSONDecodeError as error:
            raise ReatError(f"{path} is not JSON: {error}") from None
    if not records or not isinstance(records, list):
        raise ReatError(f"{path} must hold a list of rated replies")
    rated = []
    for number, record in enumerate(records, start=1):
        try:
            rated.append(_rated_reply(record))
        except (KeyError, TypeError, ValueError, AttributeError):
            raise ReatError(
                f"{path}, record {number}: it needs Context and Response as text, "
                "and HumanScores as a list of numbers"
            ) from None
    return rated


def _rated_reply(record: dict[str, Any]) -> RatedReply:
    context, scores = record["Context"], record["HumanScores"]
    rating = fmean(json.loads(scores) if isinstance(scores, str) else scores)
    if not math.isfinite(rating):
        raise ValueError(rating)
    return RatedReply(
        tuple(map(normalise, context.split("|||"))),
        normalise(record["Response"]),
        rating,
        str(record.get("Dataset", "")),
        hashlib.sha256(context.encode()).digest()[0] % 2 == 1,
    )


def agreement(judge: ReplyJudge, rated: Sequence[RatedReply]) -> dict[str, dict[str, Any]]:
    """Spearman's correlation for each half of the contexts, and each data set in it."""
    scores = judge([one.turns for one in rated], [one.reply for one in rated])
    ratings = np.array([one.rating for one in rated])
    contexts = np.array(["\t".join(one.turns) for one in rated], object)
    held_out, names = np.array([one.held_out for one in rated]), [one.data_set for one in rated]
    everything = np.ones(len(rated), bool)
    data_sets = {"all": everything} | {n: np.array(names) == n for n in sorted(set(names)) if n}
    return {
        half: {
            name: _correlation(scores[rows], ratings[rows], contexts[rows])
            for name, in_set in data_sets.items()
            if (rows := in_half & in_set).any()
        }
        for half, in_half in {"held_out": held_out, "tuning": ~held_out, "both": everything}.items()
    }


def _correlation(scores: np.ndarray, ratings: np.ndarray, contexts: np.ndarray) -> dict[str, Any]:
    """Replies to one context are not independent, so the bootstrap resamples contexts."""

    def spearman(rows: np.ndarray) -> float:
        varies = np.ptp(scores[rows]) and np.ptp(ratings[rows])
        return float(spearmanr(scores[rows], ratings[rows]).statistic) if varies else math.nan

    rows = np.arange(len(scores))
    if math.isnan(value := spearman(rows)):
        return {"replies": len(rows), "spearman": None, "interval": None}
    distinct, owners = np.unique(contexts, return_inverse=True)
    size, random = len(distinct), np.random.default_rng(SEED)
    counts = random.multinomial(size, np.full(size, 1 / size), RESAMPLES)
    resampled = [spearman(rows.repeat(drawn[owners])) for drawn in counts]
    interval = np.nanpercentile(resampled, [2.5, 97.5]).tolist()
    return {"replies": len(rows), "spearman": value, "interval": interval}
