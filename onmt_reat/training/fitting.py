"""Fits, on `valid`, how a trained model chooses among its replies."""

import logging
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from scipy.optimize import minimize, nnls
from scipy.special import log_expit

from onmt_reat.corpus.folder import PreparedFolder
from onmt_reat.evaluation.resemblance import Resemblance
from onmt_reat.models.checkpoint import Checkpoint
from onmt_reat.scoring.choosing import Choosing, build_scorers
from onmt_reat.scoring.pool import Pool, PoolSettings, write_pools
from onmt_reat.search.settings import SearchSettings
from onmt_reat.storage.formats import CHECKPOINT
from onmt_reat.storage.tensors import save_tensors
from onmt_reat.training.examples import Examples

log = logging.getLogger(__name__)

MOST_MESSAGES = 2_000


def add_choosing(
    model: Path,
    out: Path,
    folder: PreparedFolder,
    pool: PoolSettings,
    rewards: Iterable[str] = (),
    weights: Mapping[str, float] = {},
) -> None:
    """Write `model` to `out`, which may be the same file, with its way of choosing.

    Given `weights`, and their `bias`, sum to the log-odds of a good reply. Otherwise they are
    fitted, and the registered scorers that were `rewards` take part too.
    """
    checkpoint = Checkpoint(model)
    if weights:
        of_scorers = {name: weight for name, weight in weights.items() if name != "bias"}
        discriminator = checkpoint.discriminator(folder) if "discriminator" in weights else None
        build_scorers(of_scorers, checkpoint.architecture, folder, discriminator, None)  # A check.
        choosing = Choosing(pool, of_scorers, 1.0, weights.get("bias", 0.0))
    else:
        choosing = _fitted(checkpoint, folder, pool, rewards)
    header = checkpoint.header | {"choosing": choosing.stored()}
    save_tensors(out, CHECKPOINT, checkpoint.tensors(), header)


def _fitted(
    checkpoint: Checkpoint, folder: PreparedFolder, pool: PoolSettings, rewards: Iterable[str]
) -> Choosing:
    architecture = checkpoint.architecture
    generator, discriminator = checkpoint.generator(folder), checkpoint.discriminator(folder)
    # Its rare words hold names, so it is not stored where no check needs it.
    lexicon = None if generator.is_fluent else folder.lexicon
    generator.freeze(torch.float32)
    names = ["ranker", *["discriminator"] * bool(discriminator), "likelihood", *rewards, "flaws"]
    scorers = build_scorers(names, architecture, folder, discriminator, lexicon)
    examples = Examples.load(folder, "valid", architecture)
    rows = np.random.default_rng(0).permutation(len(examples.prompts))[:MOST_MESSAGES]
    log.info(f"Fitting the choice of replies on {len(rows):,} messages of valid")
    pools = write_pools(generator, scorers, examples.prompts_at(rows), pool, SearchSettings())
    resemblance = Resemblance.of(folder.pairs("valid"))
    qualities = [
        resemblance(row, [response.text for response in found.responses])
        for row, found in zip(rows.tolist(), pools, strict=True)
    ]
    choosing = replace(fit(pool, pools, np.array(qualities)), lexicon=lexicon)
    log.info("  " + ", ".join(f"{name} {weight:.3f}" for name, weight in choosing.weights.items()))
    return choosing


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
