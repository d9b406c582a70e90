"""Fits, on `valid`, how a trained model chooses among its replies."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from scipy.optimize import minimize, nnls
from scipy.special import log_expit

from onmt_reat.corpus.folder import PreparedFolder
from onmt_reat.evaluation.resemblance import Resemblance
from onmt_reat.models.checkpoint import Checkpoint
from onmt_reat.models.interface import Generator, Scorer
from onmt_reat.models.texts import Prompt, Response
from onmt_reat.scoring.choosing import Choosing, build_scorers
from onmt_reat.scoring.pool import Pool, PoolSettings, write_pools
from onmt_reat.search.settings import SearchSettings
from onmt_reat.storage.formats import CHECKPOINT
from onmt_reat.storage.tensors import save_tensors
from onmt_reat.training.examples import Examples

log = logging.getLogger(__name__)

MOST_MESSAGES = 2_000


@dataclass
class ChoiceFitter:
    """Finds how a model is to choose.

    Given `weights`, and their `bias`, sum to the log-odds of a good reply. Otherwise they are
    fitted, and the registered scorers that were `rewards` take part too.
    """

    folder: PreparedFolder
    pool: PoolSettings
    rewards: Iterable[str] = ()
    weights: Mapping[str, float] = field(default_factory=dict)

    def __call__(
        self,
        generator: Generator,
        discriminator: Scorer | None,
        rows: Sequence[int],
        prompts: Sequence[Prompt],
    ) -> list[Response]:
        """What a model in training would choose, were training to end now."""
        choosing, pools = self.fitted(generator, discriminator, rows, prompts)
        return [pool.responses[choosing.ranking(pool)[0].place] for pool in pools]

    def given(self) -> Choosing:
        of_scorers = {name: weight for name, weight in self.weights.items() if name != "bias"}
        return Choosing(self.pool, of_scorers, 1.0, self.weights.get("bias", 0.0))

    def fitted(
        self,
        generator: Generator,
        discriminator: Scorer | None,
        rows: Sequence[int],
        prompts: Sequence[Prompt],
    ) -> tuple[Choosing, list[Pool]]:
        """On the messages at these `rows` of `valid`."""
        folder = self.folder
        # Its rare words hold names, so it is not stored where no check needs it.
        lexicon = None if generator.is_fluent or self.weights else folder.lexicon
        usual = ("ranker", "discriminator", "likelihood", *self.rewards)
        wanted = self.given().weights if self.weights else usual
        names = [name for name in wanted if discriminator or name != "discriminator"]
        architecture = generator.architecture
        scorers = build_scorers([*names, "flaws"], architecture, folder, discriminator, lexicon)
        pools = write_pools(generator, scorers, prompts, self.pool, SearchSettings())
        if self.weights:
            return replace(self.given(), weights={n: self.weights[n] for n in names}), pools
        qualities = [
            self._resemblance(row, [response.text for response in found.responses])
            for row, found in zip(rows, pools, strict=True)
        ]
        return replace(fit(self.pool, pools, np.array(qualities)), lexicon=lexicon), pools

    @cached_property
    def _resemblance(self) -> Resemblance:
        return Resemblance.of(self.folder.pairs("valid"))


def add_choosing(model: Path, out: Path, fitter: ChoiceFitter) -> None:
    """Write `model` to `out`, which may be the same file, with its way of choosing."""
    checkpoint, folder = Checkpoint(model), fitter.folder
    if fitter.weights:
        choosing = fitter.given()
        names = choosing.weights
        discriminator = checkpoint.discriminator(folder) if "discriminator" in names else None
        build_scorers(names, checkpoint.architecture, folder, discriminator, None)  # A check.
    else:
        generator = checkpoint.generator(folder)
        generator.freeze(torch.float32)
        examples = Examples.load(folder, "valid", checkpoint.architecture)
        rows = np.random.default_rng(0).permutation(len(examples.prompts))[:MOST_MESSAGES]
        log.info(f"Fitting the choice of replies on {len(rows):,} messages of valid")
        parts = generator, checkpoint.discriminator(folder)
        choosing, _ = fitter.fitted(*parts, rows.tolist(), examples.prompts_at(rows))
        log.info("  " + ", ".join(f"{n} {weight:.3f}" for n, weight in choosing.weights.items()))
    header = checkpoint.header | {"choosing": choosing.stored()}
    save_tensors(out, CHECKPOINT, checkpoint.tensors(), header)


def fit(settings: PoolSettings, pools: list[Pool], qualities: np.ndarray) -> Choosing:
    """`qualities` `(messages, responses)` says how good each response is, from 0 to 1."""
    names = [name for name in pools[0].scores if name != "flaws"]
    features = np.array([[pool.scores[name] for name in names] for pool in pools], float).mT
    # Only differences within a pool decide a choice. No scorer may count against a response.
    centred = (features - features.mean(1, keepdims=True)).reshape(-1, len(names))
    weights, _ = nnls(centred, (qualities - qualities.mean(1, keepdims=True)).ravel())
    if not weights.any():  # Too little to learn from.
        weights[names.index("likelihood")] = 1
    choosing = Choosing(settings, dict(zip(names, weights.tolist(), strict=True)))

    # On the winners alone, since a winner's score is partly luck.
    places, scores, _ = zip(*(choosing.ranking(pool)[0] for pool in pools), strict=True)
    slope, intercept = _platt_scaling(np.array(scores), qualities[np.arange(len(pools)), places])
    return replace(choosing, slope=slope, intercept=intercept)


def _platt_scaling(scores: np.ndarray, qualities: np.ndarray) -> tuple[float, float]:
    # Drawn in a little from 0 and 1, so that a few messages cannot give certainty.
    targets = (len(qualities) * qualities + 1) / (len(qualities) + 2)

    def loss(line: np.ndarray) -> float:
        logits = line[0] * scores + line[1]
        return -np.sum(targets * log_expit(logits) + (1 - targets) * log_expit(-logits))

    slope, intercept = minimize(loss, [0.0, 0.0], bounds=[(0, None), (None, None)]).x
    return float(slope), float(intercept)
