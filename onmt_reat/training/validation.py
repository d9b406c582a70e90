"""Scores the generator on `valid`, and decides which model is the best."""

import math
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass

import numpy as np

from onmt_reat.corpus.folder import PreparedFolder
from onmt_reat.corpus.splitting import responses_by_message
from onmt_reat.evaluation.metrics import Replies, whole
from onmt_reat.models.interface import Generator, Scorer
from onmt_reat.models.texts import Prompt, Response
from onmt_reat.search.decoding import score_responses, search
from onmt_reat.search.settings import SearchSettings
from onmt_reat.training.candidate_use import SwapTest
from onmt_reat.training.planting import load_examples
from onmt_reat.training.settings import ReatSettings
from onmt_reat.training.updates import without_dropout

COLLAPSED_SHARE = 0.9
HEALTHY_SHARE = 0.5
FEWEST_REPLIES_TO_COLLAPSE = 50

# The reply that a model would choose for each of some messages of `valid`, and their prompts.
Chooser = Callable[[Generator, Scorer | None, Sequence[int], Sequence[Prompt]], list[Response]]


@dataclass(frozen=True)
class Scores:
    perplexity: float
    dist2: float
    chrf: float
    repetition: float
    top_share: float
    extra_echo: float = 0.0  # The share of echoes, less that among the human replies.
    # From the swap test, for a model that reads candidates.
    swap_perplexity_rise: float | None = None
    discriminator_accuracy: float | None = None
    swap_accuracy_fall: float | None = None
    # The predicted shares, in a run with an adversarial phase.
    sensible: float | None = None
    specific: float | None = None

    def measured(self) -> dict[str, float]:
        return {name: value for name, value in asdict(self).items() if value is not None}

    def collapse_from(self, pretrained: "Scores") -> str | None:
        """What is wrong, if the replies have become useless since pre-training."""
        for now, before, symptom in (
            (self.top_share, pretrained.top_share, "are one and the same"),
            (self.repetition, pretrained.repetition, "repeat themselves"),
        ):
            if now >= COLLAPSED_SHARE and before <= HEALTHY_SHARE:
                return (
                    f"{now:.0%} of its replies {symptom}, against {before:.0%} after pre-training"
                )
        return None

    def beats(self, record: "Scores", pretrained: "Scores") -> bool:
        """The best model is the most specific of those no less sensible than the pre-trained."""

        def standing(one: Scores) -> tuple[float, float]:
            return min(0, (one.sensible or 0) - (pretrained.sensible or 0)), one.specific or 0

        return standing(self) > standing(record)


class Validator:
    """Uses the same messages every time: scores can be compared only on one set."""

    def __init__(
        self,
        folder: PreparedFolder,
        generator: Generator,
        settings: ReatSettings,
        chooser: Chooser | None = None,
    ) -> None:
        limit = generator.architecture.tgt_seq_length_trunc
        self._search = SearchSettings(
            beam_size=5,
            max_length=limit,
            length_penalty=settings.valid_length_penalty,
            alpha=settings.valid_alpha,
        )
        self._chooser = self._grader = None
        if settings.adversarial_rounds:  # Otherwise perplexity alone decides.
            from onmt_reat.evaluation.grades import Grader  # Slow to import.

            self._chooser, self._grader = chooser, Grader(generator.architecture, folder)
        self._temperature = settings.temperature
        examples = load_examples(folder, "valid", generator.architecture, settings)
        _, first_pairs = np.unique(examples.pairs.message_of, return_index=True)
        rows = np.random.default_rng(0).permutation(len(first_pairs))[: settings.valid_messages]
        self._rows, self._prompts = rows.tolist(), examples.prompts_of(first_pairs[rows])
        documents = list(responses_by_message(folder.pairs("valid")).items())
        self.messages = [documents[row][0] for row in rows]
        self._references = [documents[row][1] for row in rows]
        self._human_echo = self._echo(Replies([found[0] for found in self._references]))
        pairs = np.flatnonzero(np.isin(examples.pairs.message_of, rows))
        # One reply to each message keeps the swap test cheap.
        self._swap_test = SwapTest(examples, first_pairs[rows])
        self._swapped_places = np.searchsorted(pairs, first_pairs[rows])
        self._pairs_prompts = examples.prompts_of(pairs)
        self._human = [generator.tokenised(one, limit) for one in examples.responses_of(pairs)]

    def __call__(
        self, generator: Generator, discriminator: Scorer | None = None
    ) -> tuple[Scores, list[str]]:
        """The scores, and the reply that the model would give to each of `messages`."""
        with without_dropout(*filter(None, (generator, discriminator))):
            scores = score_responses(generator, self._pairs_prompts, self._human)
            if self._chooser:
                given = self._chooser(generator, discriminator, self._rows, self._prompts)
            else:
                given = [best for (best,) in search(generator, self._prompts, self._search)]
            swapping = self._swap_test.measures(
                generator, discriminator, self._temperature, scores[self._swapped_places]
            )
        perplexity = math.exp(-scores.sum() / sum(len(one.ids) for one in self._human))
        replies = [one.text for one in given]
        measured = Replies(replies)
        measures = (
            measured.distinct(2),
            measured.chrf(self._references),
            measured.repetition(),
            measured.top_share(),
        )
        dist2, chrf, repetition, top_share = (whole(one, len(replies)) for one in measures)
        extra_echo = self._echo(measured) - self._human_echo
        use = {name: whole(one, len(replies)) for name, one in swapping.items()}
        if self._grader:
            sensible, specific = self._grader(self._rows, self._prompts, given)
            use |= {"sensible": float(sensible.mean()), "specific": float(specific.mean())}
        return Scores(perplexity, dist2, chrf, repetition, top_share, extra_echo, **use), replies

    def _echo(self, replies: Replies) -> float:
        return whole(replies.echo(self.messages), len(self.messages))
