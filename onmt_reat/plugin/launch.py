"""Starts this machine's training processes.

OpenNMT's launcher starts one for each GPU, so on a CPU it starts none and exits with 0.
"""

import multiprocessing
import os
import signal
import sys
import threading
from argparse import Namespace
from datetime import timedelta
from multiprocessing.connection import wait
from pathlib import Path

import torch
from torch import distributed

from onmt_reat.errors import ReatError, reported_in_one_line
from onmt_reat.hardware import choose_device, reuse_freed_memory
from onmt_reat.plugin.options import start_logging
from onmt_reat.storage.outputs import check_output
from onmt_reat.training.processes import Processes
from onmt_reat.training.run import train

_SECONDS_TO_FAIL = 5  # How long the survivors get to stop with an error of their own.


def launch(opt: Namespace) -> None:
    ranks = opt.gpu_ranks or list(range(opt.world_size))
    if len(set(ranks)) < len(ranks) or not set(ranks) <= set(range(opt.world_size)):
        raise ReatError(f"-gpu_ranks must be distinct ranks below -world_size ({opt.world_size})")
    _device(opt, len(ranks) - 1)
    _check_outputs(opt)
    if opt.world_size == 1:
        _train(opt, Processes(device=_device(opt, 0)))
    else:
        _supervise(opt, ranks)


def _check_outputs(opt: Namespace) -> None:
    outputs = [opt.log_file, f"{opt.save_model}_step_"]
    if opt.tensorboard:
        outputs.append(opt.tensorboard_log_dir)
    for name in filter(None, outputs):
        check_output(Path(name), [opt.config, opt.reat_base, opt.train_from])


def _device(opt: Namespace, local_index: int) -> torch.device:
    """`-gpu_ranks` asks for GPUs, unless the backend is gloo and there are none."""
    on_cpu = not opt.gpu_ranks or (opt.gpu_backend == "gloo" and not torch.cuda.is_available())
    return choose_device(-1 if on_cpu else local_index)


def _train(opt: Namespace, processes: Processes) -> None:
    start_logging(opt, quiet=not processes.leads)
    reuse_freed_memory()
    if processes.device.type == "cuda":
        torch.cuda.set_device(processes.device)
    train(opt, processes)


def _supervise(opt: Namespace, ranks: list[int]) -> None:
    threads = max(1, torch.get_num_threads() // len(ranks))
    context = multiprocessing.get_context("spawn")
    workers = [
        context.Process(target=_work, args=(opt, rank, index, threads), name=f"rank {rank}")
        for index, rank in enumerate(ranks)
    ]

    def pass_on_stop(*_: object) -> None:
        for worker in workers:
            worker.terminate()

    for worker in workers:
        worker.start()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, pass_on_stop)
    running = {worker.sentinel: worker for worker in workers}
    while running:
        ended = running.pop(wait(running)[0])  # type: ignore[arg-type]
        ended.join()
        if ended.exitcode not in (0, 130):
            for worker in running.values():
                worker.join(_SECONDS_TO_FAIL)
                worker.kill()
            raise ReatError(f"training stopped: {ended.name} ended with status {ended.exitcode}")
    if any(worker.exitcode for worker in workers):
        sys.exit(130)


def _work(opt: Namespace, rank: int, local_index: int, threads: int) -> None:
    threading.Thread(target=_end_with_parent, daemon=True).start()
    torch.set_num_threads(threads)
    with reported_in_one_line():
        device = _device(opt, local_index)
        try:
            distributed.init_process_group(
                "gloo" if device.type == "cpu" else opt.gpu_backend,
                f"tcp://{opt.master_ip}:{opt.master_port}",
                timedelta(seconds=opt.timeout),
                opt.world_size,
                rank,
            )
        except RuntimeError as error:
            cause = str(error).splitlines()[0]
            if "connectFullMesh" in cause:  # Gloo offers its host name's address, often loopback.
                cause = "on each machine, set GLOO_SOCKET_IFNAME to the interface to the others"
            raise ReatError(f"cannot meet at {opt.master_ip}:{opt.master_port}: {cause}") from None
        processes = Processes(rank, opt.world_size, device)
        _train(opt, processes)
        processes.sum([0])  # All wait for the leader's last checkpoint.
    distributed.destroy_process_group()


def _end_with_parent() -> None:
    """An orphan would keep the run's lock and port, and the same command could not resume."""
    parent = multiprocessing.parent_process()
    if parent is not None:
        parent.join()
        os._exit(1)
