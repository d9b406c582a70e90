"""The benchmark's results, as a Markdown table under a description of the machine."""

import platform
import re
from collections.abc import Iterable
from pathlib import Path

import torch

from onmt_reat.hardware import cpu_has
from onmt_reat.workflows.bench.measure import Figure, Row


def describe_machine(gpu: bool) -> str:
    description = Path("/proc/cpuinfo")
    names = re.findall(
        r"model name\s*: (.*)", description.read_text() if description.exists() else ""
    )
    return (
        f"{names[0] if names else platform.machine()}, {torch.get_num_threads()} threads, "
        f"{'with' if cpu_has('avx512_bf16') else 'no'} bf16 instructions; "
        f"{torch.cuda.get_device_name(0) if gpu else 'no GPU used'}; "
        f"Python {platform.python_version()}, PyTorch {torch.__version__}"
    )


def table(rows: Iterable[Row]) -> str:
    lines = ["| Work | Unit | REAT | Against | Speed-up |", "|---|---|---|---|---|"]
    for row in rows:
        speedup = "" if row.speedup is None else f"{row.speedup:.2f}x"
        lines.append(
            f"| {row.work} | {row.unit} | {_cell(row.ours)} | {_cell(row.peer)} | {speedup} |"
        )
    return "\n".join(lines)


def _cell(figure: Figure | None) -> str:
    if figure is None:
        return ""
    value = f"{figure.value:,.0f}" if figure.value >= 100 else f"{figure.value:.3g}"
    memory = "" if figure.peak_mb is None else f"; peak {figure.peak_mb:,.0f} MB"
    return f"{value} ({figure.system}{memory})"
