"""Data parallelism, with real processes on gloo over loopback."""

import os
import signal
import socket
from pathlib import Path

import numpy as np
import pytest
import torch

from onmt_reat.models.checkpoint import Checkpoint
from onmt_reat.training.processes import Processes

import toy

pytestmark = pytest.mark.skipif(not Path("/proc").exists(), reason="finds the workers in /proc")


def two_processes():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return "-world_size", 2, "-master_ip", "127.0.0.1", "-master_port", probe.getsockname()[1]


def start(data, prefix, *options):
    arguments = toy.train_arguments(data, prefix, *options)
    return toy.start("onmt_train", *arguments, env={"GLOO_SOCKET_IFNAME": "lo"})


def workers_of(process):
    children = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
    return [
        int(pid) for pid in children if b"spawn_main" in Path(f"/proc/{pid}/cmdline").read_bytes()
    ]


def test_shares_hold_each_pair_once():
    for size in (1, 7, 8):
        shares = [Processes(rank, 3).share(np.arange(size)) for rank in range(3)]
        assert sorted(np.concatenate(shares)) == list(range(size))


def test_two_processes_match_one_with_twice_the_batch(data, tmp_path):
    # One pair is left over in an epoch, so that one process gets an empty share.
    batch = (len(toy.lines(data / "train.src")) - 1) // 2
    assert 2 * batch + 1 == len(toy.lines(data / "train.src"))
    common = ("-model_dtype", "fp32", "-train_steps", 6, "-reat_discriminator_steps", 4)
    common += ("-reat_round_discriminator_steps", 2, "-reat_round_generator_steps", 3)
    # Adam turns the rounding of a near-zero gradient into a share of a whole step.
    common += ("-learning_rate", 0.001, "-reat_planted_replies", 0.3)
    toy.train(
        data, tmp_path / "one", *common, "-batch_size", 2 * batch, "-reat_policy_batch_size", 8
    )
    process = start(data, tmp_path / "two", *common, "-batch_size", batch, *two_processes())
    assert process.wait(120) == 0, process.stderr.read()

    one, two = (Checkpoint(tmp_path / f"{name}_step_15.safetensors") for name in ("one", "two"))
    for part in ("generator.", "discriminator.", "optimiser."):
        torch.testing.assert_close(two.tensors(part), one.tensors(part), atol=2e-4, rtol=1e-3)


def wait_for_training(process):
    assert any("Step 20/" in line for line in process.stderr)


def test_when_one_process_dies_the_other_stops_with_an_error(data, tmp_path):
    """Each rank has a command of its own, as on two machines."""
    options = ("-train_steps", 10**6, "-gpu_backend", "gloo", *two_processes())
    first, second = (start(data, tmp_path / "model", *options, "-gpu_ranks", n) for n in (0, 1))
    try:
        wait_for_training(first)
        os.kill(*workers_of(second), signal.SIGKILL)
        assert first.wait(60) == second.wait(60) == 1
        assert "error: lost contact with another training process" in first.stderr.read()
    finally:
        first.kill()
        second.kill()


def test_sigterm_saves_a_run_of_two_processes(data, tmp_path):
    process = start(data, tmp_path / "model", "-train_steps", 10**6, *two_processes())
    try:
        wait_for_training(process)
        process.terminate()
        assert process.wait(60) == 130
        assert len(list(tmp_path.glob("model_step_*.safetensors"))) == 1
    finally:
        process.kill()
