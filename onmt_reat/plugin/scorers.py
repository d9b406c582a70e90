"""`valid_metrics: [DIST2]` for OpenNMT's own models."""

from collections.abc import Sequence

from onmt.scorers import Scorer, register_scorer

from onmt_reat.corpus.text import normalise
from onmt_reat.evaluation.metrics import Replies, whole


@register_scorer(metric="DIST2")
class Dist2Scorer(Scorer):
    def compute_score(self, preds: Sequence[str], texts_refs: Sequence[str]) -> float:
        return whole(Replies([normalise(text) for text in preds]).distinct(2), len(preds))
