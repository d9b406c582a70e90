"""Timed commands, and the rows that report them."""

import os
import resource
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ProcessPoolExecutor
from contextlib import redirect_stdout
from dataclasses import dataclass
from multiprocessing import get_context
from pathlib import Path

from onmt_reat.errors import ReatError
from onmt_reat.workflows.commands import command


@dataclass(frozen=True)
class Figure:
    system: str
    value: float
    peak_mb: float | None = None


@dataclass(frozen=True)
class Row:
    work: str
    unit: str  # A rate ends in "/s"; anything else is a cost.
    ours: Figure
    peer: Figure | None = None

    @property
    def speedup(self) -> float | None:
        if self.peer is None:
            return None
        ratio = self.ours.value / self.peer.value
        return ratio if self.unit.endswith("/s") else 1 / ratio


@dataclass(frozen=True)
class Finished:
    output: str
    seconds: float
    peak_mb: float


def run(program: str | Path, *arguments: object, environment: Mapping[str, str] = {}) -> Finished:
    """Run a command, as a user would."""
    started = time.perf_counter()
    with subprocess.Popen(
        command(program, *arguments),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        env={**os.environ, **environment},
    ) as process:
        output = process.stdout.read() if process.stdout else ""
        _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - started
    if status:
        raise ReatError(f"{program} failed: {''.join(output.strip().splitlines()[-1:])}")
    return Finished(output, seconds, _peak_mb(usage))


def in_a_child[Result](work: Callable[..., Result], *given: object) -> tuple[Result, float]:
    """Its result and its peak memory, in a fresh process."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        try:
            return pool.submit(_with_peak, work, *given).result()
        except Exception as error:  # A peer may fail in any way, and is killed if memory runs out.
            raise ReatError(f"{work.__qualname__} failed: {error!r}") from None


def _with_peak[Result](work: Callable[..., Result], *given: object) -> tuple[Result, float]:
    with redirect_stdout(sys.stderr):
        return work(*given), _peak_mb(resource.getrusage(resource.RUSAGE_SELF))


def _peak_mb(usage: resource.struct_rusage) -> float:
    return usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def fastest(rates: list[Figure]) -> Figure:
    return max(rates, key=lambda figure: figure.value)
