"""Choices that depend on the machine: device, precision and the memory allocator."""

import ctypes
import os
import platform
from functools import cache
from pathlib import Path

import torch

from onmt_reat.errors import ReatError

CPU = torch.device("cpu")
PRECISIONS = {"fp32": torch.float32, "bf16": torch.bfloat16}


def choose_device(gpu: int) -> torch.device:
    """The GPU with this index, or the CPU for a negative one."""
    if gpu < 0:
        return CPU
    if gpu >= torch.cuda.device_count():
        raise ReatError(f"GPU {gpu} was asked for, but PyTorch sees {torch.cuda.device_count()}")
    return torch.device("cuda", gpu)


def choose_precision(name: str, device: torch.device) -> torch.dtype:
    """`auto` is bf16 on a CPU that has instructions for it, and fp32 everywhere else."""
    if name == "auto":
        name = "bf16" if device.type == "cpu" and cpu_has("avx512_bf16") else "fp32"
    return PRECISIONS[name]


def check_precision(name: str) -> None:
    if name not in ("auto", "int8", *PRECISIONS):
        raise ReatError(f"the precision must be auto, fp32, bf16 or int8, not {name!r}")


def choose_arithmetic(
    name: str, device: torch.device, int8_instructions: str | None
) -> tuple[torch.dtype, bool]:
    """The precision of a network, and whether some of its layers are in 8-bit integers instead.

    `int8_instructions` are those that the network needs for that, if it has such layers.
    """
    check_precision(name)
    if name in PRECISIONS:
        return PRECISIONS[name], False
    int8 = device.type == "cpu" and cpu_has(int8_instructions)
    if name == "int8" and not int8:
        lack = (
            f"needs a CPU with {int8_instructions}" if int8_instructions else "has no 8-bit layers"
        )
        raise ReatError(f"-precision int8 does not apply: this model {lack}")
    return choose_precision("auto", device), int8


def computing_in(precision: torch.dtype, device: torch.device) -> torch.autocast:
    """Products in bf16, if that is the precision, whatever the weights are kept in."""
    return torch.autocast(device.type, torch.bfloat16, enabled=precision == torch.bfloat16)


@cache
def cpu_has(instructions: str | None) -> bool:
    description = Path("/proc/cpuinfo")
    return description.exists() and instructions in description.read_text().split()


def reuse_freed_memory() -> None:
    """Stop glibc from handing large blocks back to the kernel, for the rest of the process.

    Each step frees and allocates the same large tensors, and faulting their pages in again
    costs more than the softmax that fills them.
    """
    # The heap then never shrinks, and oneDNN would keep 2 GB of kernels for shapes seen once.
    for name in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
        os.environ.setdefault(name, "256")
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        for parameter in (trim_threshold, mmap_threshold):
            ctypes.CDLL(None).mallopt(parameter, 1 << 30)


def fastest_adam(
    model: torch.nn.Module, learning_rate: float, betas: tuple[float, float] = (0.9, 0.999)
) -> torch.optim.Adam:
    weights = [weight for weight in model.parameters() if weight.requires_grad]
    return torch.optim.Adam(weights, learning_rate, betas, fused=True)
