"""Fits, on `valid`, how a trained model chooses among its replies."""

import logging
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from scipy.optimize import minimize, nnls
from scipy.special import log_expit

from onmt_reat.corpus.folder import PreparedFolder
from onmt_reat.evaluation.resemblance import Resemblance
from onmt_reat.models.checkpoint import Checkpoint
from onmt_reat.retrieval.reranking import load_ranker
from onmt_reat.scoring.choosing import Choosing
from onmt_reat.scoring.pooling import FEATURES, Pool, Pooler, PoolSettings
from onmt_reat.search.settings import SearchSettings
from onmt_reat.storage.formats import CHECKPOINT
from onmt_reat.storage.tensors import save_tensors
from onmt_reat.training.examples import Examples

log = logging.getLogger(__name__)

MOST_MESSAGES = 2_000


def add_choosing(model: Path, out: Path, folder: PreparedFolder, pool: PoolSettings) -> None:
    """Write `model` to `out`, which may be the same file, with its fitted way of choosing."""
    checkpoint = Checkpoint(model)
    generator = checkpoint.generator()
    generator.freeze(torch.float32)
    ranker, lexicon = load_ranker(folder), folder.lexicon
    pooler = Pooler(generator, checkpoint.discriminator(), ranker, folder.tokenizer, pool, lexicon)
    prompts = Examples.load(folder, "valid", checkpoint.architecture).prompts
    rows = np.random.default_rng(0).permutation(len(prompts))[:MOST_MESSAGES]
    log.info(f"Fitting the choice of replies on {len(rows):,} messages of valid")
    pools = pooler(prompts, rows, SearchSettings())
    resemblance = Resemblance.of(folder.pairs("valid"))
    hits = [
        resemblance(row, [folder.tokenizer.decode(one.ids) for one in found.hypotheses])
        for row, found in zip(rows, pools, strict=True)
    ]
    choosing = replace(fit(pool, pools, np.array(hits)), lexicon=lexicon)
    log.info("  " + ", ".join(f"{name} {weight:.3f}" for name, weight in choosing.weights.items()))
    header = checkpoint.header | {"choosing": choosing.stored()}
    save_tensors(out, CHECKPOINT, checkpoint.tensors(), header)


def fit(settings: PoolSettings, pools: list[Pool], hits: np.ndarray) -> Choosing:
    """`hits` `(messages, replies)` says how good each reply is, from 0 to 1."""
    features = np.stack([pool.features for pool in pools])
    # Only differences within a pool decide a choice. No measure may count against a reply.
    centred = (features - features.mean(1, keepdims=True)).reshape(-1, len(FEATURES))
    weights, _ = nnls(centred, (hits - hits.mean(1, keepdims=True)).ravel())
    if not weights.any():  # Too little to learn from.
        weights[FEATURES.index("likelihood")] = 1
    choosing = Choosing(settings, dict(zip(FEATURES, weights.tolist(), strict=True)))

    # On the winners alone, since a winner's merit is partly luck.
    places, merits, _ = zip(*(choosing.ranking(pool)[0] for pool in pools), strict=True)
    slope, intercept = _platt_scaling(np.array(merits), hits[np.arange(len(pools)), places])
    return replace(choosing, slope=slope, intercept=intercept)


def _platt_scaling(merits: np.ndarray, hits: np.ndarray) -> tuple[float, float]:
    # Drawn in a little from 0 and 1, so that a few messages cannot give certainty.
    targets = (len(hits) * hits + 1) / (len(hits) + 2)

    def loss(line: np.ndarray) -> float:
        logits = line[0] * merits + line[1]
        return -np.sum(targets * log_expit(logits) + (1 - targets) * log_expit(-logits))

    slope, intercept = minimize(loss, [0.0, 0.0], bounds=[(0, None), (None, None)]).x
    return float(slope), float(intercept)
