"""Kills real commands at seeded random moments. `make soak` runs the long form."""

import os
import random
import re
import signal
import time

import torch

from onmt_reat.models.checkpoint import Checkpoint

import toy

KILLS = int(os.environ.get("REAT_SOAK_KILLS", "4"))
STEPS = 165
RUN = (
    *("-train_steps", 60, "-reat_discriminator_steps", 45, "-reat_adversarial_rounds", 2),
    *("-reat_valid_rounds", 1, "-save_checkpoint_steps", 7, "-keep_checkpoint", 2),
    *("-dropout", 0.1, "-report_every", 1),
)
STAGES = ("Writing the", "Tokenising", "Word2Vec", "the ranker", "the index", "Retrieving")
SIGNALS = [signal.SIGKILL] * 4 + [signal.SIGTERM, signal.SIGINT]


def run(rng, program, arguments, is_the_moment=None):
    """Kill the command soon after a line of its log, or let it end. True if it was killed."""
    with toy.start(program, *arguments) as process:
        log = process.stdout if program == "reat" else process.stderr
        if is_the_moment and any(map(is_the_moment, log)):
            time.sleep(rng.uniform(0, 0.05))
            process.send_signal(rng.choice(SIGNALS))
        _, errors = process.communicate(timeout=300)
    killed = (130, *(-number for number in SIGNALS)) if is_the_moment else ()
    assert process.returncode in (0, *killed), errors
    return process.returncode != 0


def reached(step):
    return lambda line: (found := re.search(r"Step (\d+)/", line)) and int(found[1]) >= step


def prepare_and_train(corpus, folder, stages, steps):
    rng, data = random.Random(1), folder / "data"
    preparing = ("prepare", corpus / "train.tsv", "--out", data, "--embedding-size", 16)
    preparing += ("--ranker-steps", 9)
    training = toy.train_arguments(data, folder / "model", *RUN)
    landed = sum(run(rng, "reat", preparing, lambda line, s=stage: s in line) for stage in stages)
    run(rng, "reat", preparing)
    landed += sum(run(rng, "onmt_train", training, reached(step)) for step in steps)
    run(rng, "onmt_train", training)
    return landed


def test_killed_runs_end_with_the_weights_of_an_unbroken_one(corpus, tmp_path):
    rng = random.Random(0)
    stages = sorted(rng.sample(STAGES, min(len(STAGES), KILLS // 4)), key=STAGES.index)
    # One kill in each equal stretch of the run, so that every phase gets its share.
    count = KILLS - len(stages)
    steps = [(STEPS - 10) * (place + rng.random()) / count for place in range(count)]
    prepare_and_train(corpus, tmp_path / "unbroken", [], [])
    landed = prepare_and_train(corpus, tmp_path / "killed", stages, steps)
    print(f"{landed} kills landed")
    assert landed >= 0.85 * KILLS - 1
    for name in (f"model_step_{STEPS}.safetensors", "model_best.safetensors"):
        found, expected = (Checkpoint(tmp_path / run / name) for run in ("killed", "unbroken"))
        torch.testing.assert_close(found.tensors(), expected.tensors(), rtol=0, atol=0)
