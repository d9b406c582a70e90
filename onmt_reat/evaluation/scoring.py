"""Every metric that the available inputs allow, for any system's replies to one set of messages."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np
import sacrebleu

from onmt_reat import __version__
from onmt_reat.corpus.lexicon import Lexicon
from onmt_reat.evaluation import significance
from onmt_reat.evaluation.judge import RelevanceTest
from onmt_reat.evaluation.metrics import Measure, Replies, mean_of, whole
from onmt_reat.storage.digests import digest_value

if TYPE_CHECKING:
    from onmt_reat.evaluation.coherence import CoherenceTest

ADJUSTMENT_VOCABULARY = 30_000  # V of the expectation-adjusted distinct: the paper's.


@dataclass(frozen=True)
class TestSet:
    """The lists have one item for each distinct message."""

    __test__ = False  # Despite its name, pytest has nothing to collect here.

    size: int
    messages: Sequence[str] | None = None
    references: Sequence[Sequence[str]] | None = None
    candidates: Sequence[Sequence[str]] | None = None
    training_responses: Sequence[str] | None = None
    relevance: RelevanceTest | None = None
    coherence: "CoherenceTest | None" = None

    @cached_property
    def signature(self) -> str:
        """Scores can be compared only if their signatures are equal."""
        parts = {
            "reat": __version__,
            "messages": self.size,
            "src": self.messages and digest_value(self.messages)[:8],
            "refs": self.references and digest_value(self.references)[:8],
            "train": self.training_responses and digest_value(self.training_responses)[:8],
            "candidates": self.candidates and digest_value(self.candidates)[:8],
            "judge": self.relevance and self.relevance.judge.name,
            "coherence": self.coherence and self.coherence.name,
            "case": "mixed",
            "V": ADJUSTMENT_VOCABULARY,
            "sacrebleu": sacrebleu.__version__,
            "resamples": significance.RESAMPLES,
        }
        return "|".join(f"{name}:{value}" for name, value in parts.items() if value)

    @cached_property
    def _lexicon(self) -> Lexicon:
        return Lexicon.of(self.training_responses or ())

    def measures(self, *systems: Sequence[str], only: Collection[str] = ()) -> dict[str, Measure]:
        """Over the replies of one system, or of several end to end."""
        replies = Replies(list(chain(*systems)))
        training, relevance = self.training_responses, self.relevance
        asked = [*(self.messages or ())] * len(systems)
        references = [*(self.references or ())] * len(systems)
        candidates = [*(self.candidates or ())] * len(systems)
        found: dict[str, Callable[[], Measure]] = {
            "unigrams": lambda: replies.distinct_count(1),
            "dist1": lambda: replies.distinct(1),
            "bigrams": lambda: replies.distinct_count(2),
            "dist2": lambda: replies.distinct(2),
        }
        if training is not None:
            found["originality"] = lambda: replies.originality(training)
        if relevance is not None:
            found["relevance"] = lambda: mean_of(np.concatenate(list(map(relevance, systems))))
        if coherence := self.coherence:
            found["coherence"] = lambda: mean_of(np.concatenate(list(map(coherence, systems))))
        if references:
            found["bleu"] = lambda: replies.bleu(references)
            found["chrf"] = lambda: replies.chrf(references)
        found["mean_length"] = replies.mean_length
        found["repetition"] = replies.repetition
        if asked:
            found["echo"] = lambda: replies.echo(asked)
        if asked and training is not None:
            found["invented"] = lambda: mean_of(
                [*map(self._lexicon.invented, replies.texts, asked)]
            )
        found["top_share"] = replies.top_share
        if candidates:
            found["copied"] = lambda: replies.copied(candidates)
        found["adjusted_distinct"] = lambda: replies.adjusted_distinct(ADJUSTMENT_VOCABULARY)
        return {name: build() for name, build in found.items() if name in only or not only}

    def compare(
        self, texts: Sequence[str], baseline: Sequence[str], only: Collection[str] = ()
    ) -> dict[str, Any]:
        return {
            name: significance.compare(both, self.size)._asdict()
            for name, both in self.measures(texts, baseline, only=only).items()
        }

    def report(self, texts: Sequence[str], baseline: Sequence[str] | None = None) -> dict[str, Any]:
        """Each score under its name, with `intervals`, and `comparison` given a baseline."""
        measures = self.measures(texts)
        estimates = {name: significance.estimate(m, self.size) for name, m in measures.items()}
        report: dict[str, Any] = {name: found.value for name, found in estimates.items()}
        report["intervals"] = {name: [found.low, found.high] for name, found in estimates.items()}
        if baseline is not None:
            report["comparison"] = self.compare(texts, baseline)
        for name, test in {"relevance": self.relevance, "coherence": self.coherence}.items():
            if test is not None and self.references is not None:
                scores = test([found[0] for found in self.references])
                report[f"human_{name}"] = whole(mean_of(scores), self.size)
        return report | {"signature": self.signature}
