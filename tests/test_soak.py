"""Kills real commands at seeded random moments. `make soak` runs the long form."""

import os
import random
import signal
import time

import torch

from onmt_reat.decoding.checkpoint import Checkpoint

import toy

KILLS = int(os.environ.get("REAT_SOAK_KILLS", "4"))
RUN = (
    *("-train_steps", 60, "-reat_discriminator_steps", 45, "-reat_adversarial_rounds", 2),
    *("-reat_valid_rounds", 1, "-save_checkpoint_steps", 7, "-keep_checkpoint", 2, "-dropout", 0.1),
)


def run_with_kills(rng, kills, program, arguments, working_line):
    """Run until the command ends by itself. Returns how many of up to `kills` kills landed."""
    for landed in range(kills + 1):
        with toy.start(program, *arguments) as process:
            log = process.stdout if program == "reat" else process.stderr
            if landed < kills and any(working_line in line for line in log):
                time.sleep(rng.uniform(0, 0.8))
                process.send_signal(
                    rng.choice([signal.SIGKILL] * 4 + [signal.SIGTERM, signal.SIGINT])
                )
            _, errors = process.communicate(timeout=300)
        if process.returncode == 0:
            return landed
        assert process.returncode in (130, -signal.SIGKILL, -signal.SIGTERM, -signal.SIGINT), errors
    raise AssertionError("the last run was not killed, and yet it failed")


def prepare_and_train(corpus, folder, rng, kills):
    preparing = ("prepare", corpus / "train.tsv", "--out", folder / "data", "--embedding-size", 16)
    landed = run_with_kills(
        rng, min(4, kills // 3), "reat", (*preparing, "--ranker-steps", 9), "test:"
    )
    training = toy.train_arguments(folder / "data", folder / "model", *RUN)
    return landed + run_with_kills(rng, kills - landed, "onmt_train", training, "Training on")


def test_killed_runs_end_with_the_weights_of_an_unbroken_one(corpus, tmp_path):
    rng = random.Random(0)
    prepare_and_train(corpus, tmp_path / "unbroken", rng, 0)
    landed = 0
    for attempt in range(KILLS):
        folder = tmp_path / str(attempt)
        landed += prepare_and_train(corpus, folder, rng, KILLS - landed)
        for name in ("model_step_165.safetensors", "model_best.safetensors"):
            found, expected = (
                Checkpoint(path / name).tensors() for path in (folder, tmp_path / "unbroken")
            )
            torch.testing.assert_close(found, expected, rtol=0, atol=0)
        if landed == KILLS:
            break
    assert landed == KILLS
