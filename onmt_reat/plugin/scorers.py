"""`valid_metrics: [DIST2]` for OpenNMT's own models."""

from collections.abc import Sequence

from onmt.scorers import Scorer, register_scorer


@register_scorer(metric="DIST2")
class Dist2Scorer(Scorer):
    def compute_score(self, preds: Sequence[str], texts_refs: Sequence[str]) -> float:
        # Here, so that a stock run which does not ask for this needs none of our libraries.
        from onmt_reat.corpus.text import normalise
        from onmt_reat.evaluation.metrics import Replies, whole

        return whole(Replies([normalise(text) for text in preds]).distinct(2), len(preds))
