"""What the study measures on held-out pairs: the use of candidates, and table 4."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from onmt_reat.errors import ReatError
from onmt_reat.evaluation.metrics import Measure
from onmt_reat.evaluation.significance import estimate
from onmt_reat.hardware import choose_device
from onmt_reat.models.checkpoint import Checkpoint
from onmt_reat.models.interface import Generator, Scorer
from onmt_reat.search.settings import SearchSettings
from onmt_reat.storage.atomic import stored_lines
from onmt_reat.training.candidate_use import SwapTest
from onmt_reat.training.examples import Examples
from onmt_reat.workflows.study.runs import Runs

MOST_PAIRS = 6400


def candidate_use(model: Path, runs: Runs) -> dict[str, object]:
    """Each figure under its name, with `intervals`. A model that reads no candidates has none."""
    checkpoint = Checkpoint(model)
    architecture = checkpoint.architecture
    if not (architecture.reat_generator_candidates or architecture.reat_discriminator_candidates):
        return {}
    test = _swap_test(checkpoint, runs)
    generator, discriminator = _models(checkpoint, runs)
    measures = test.measures(generator, discriminator, _temperature(checkpoint))
    if "swap_perplexity_rise" in measures:
        beam = SearchSettings(5, max_length=architecture.tgt_seq_length_trunc, **runs.penalty)
        measures["swap_chrf_fall"] = test.chrf_fall(generator, beam)
    return _estimates(measures, test.size)


def table4(without: Path, with_candidates: Path, runs: Runs) -> dict[str, object]:
    """The two discriminators' accuracy on one set of samples from the generator they share."""
    checkpoint = Checkpoint(with_candidates)
    test = _swap_test(checkpoint, runs)
    generator, reading = _models(checkpoint, runs)
    _, blind = _models(Checkpoint(without), runs)
    samples = test.samples(generator, _temperature(checkpoint))
    if blind is None or reading is None:
        raise ReatError("table 4 needs a recipe whose reat_discriminator_steps is above 0")
    plain = test.accuracy(blind, samples)
    own, fall = test.accuracy_and_fall(reading, samples)
    measures = {
        "without": plain,
        "with": own,
        "gain": lambda counts: own(counts) - plain(counts),
        "swap_accuracy_fall": fall,
    }
    return _estimates(measures, test.size)


def _models(checkpoint: Checkpoint, runs: Runs) -> tuple[Generator, Scorer | None]:
    device = choose_device(0 if runs.gpu else -1)
    generator, discriminator = (
        checkpoint.generator(runs.folder),
        checkpoint.discriminator(runs.folder),
    )
    return generator.to(device), discriminator and discriminator.to(device)


def _swap_test(checkpoint: Checkpoint, runs: Runs) -> SwapTest:
    """On the pairs of the study's messages."""
    asked = set(stored_lines(runs.messages))
    pairs = np.flatnonzero([pair.message in asked for pair in runs.folder.pairs(runs.split)])
    examples = Examples.load(runs.folder, runs.split, checkpoint.architecture)
    return SwapTest(examples, np.random.default_rng(0).permutation(pairs)[:MOST_PAIRS])


def _temperature(checkpoint: Checkpoint) -> float:
    return checkpoint.header["options"].get("-reat_temperature", 1.0)  # Pre-training stores none.


def _estimates(measures: Mapping[str, Measure], size: int) -> dict[str, object]:
    found = {
        name: estimate(measure, size, signed=name.endswith(("rise", "fall", "gain")))
        for name, measure in measures.items()
    }
    intervals = {name: [one.low, one.high] for name, one in found.items()}
    return {name: one.value for name, one in found.items()} | {"intervals": intervals}
