"""The training of `reat fit`, against TRL's on the same examples from the same weights."""

import logging
import re
from collections.abc import Iterator
from datetime import datetime
from importlib.util import find_spec
from pathlib import Path

from onmt_reat.errors import ReatError
from onmt_reat.models.pretrained import hub
from onmt_reat.workflows.bench import tuning_peer
from onmt_reat.workflows.bench.measure import Figure, Row, in_a_child, run
from onmt_reat.workflows.commands import flags, recipe
from onmt_reat.workflows.fit import plan

log = logging.getLogger(__name__)

_STARTED_OR_STEPPED = re.compile(r"^\[(\S+ \S+) INFO\] (?:Training on|Step) ", re.MULTILINE)
_RATE_FOR_ALL_WEIGHTS = 6e-5


def fitting(data: Path, backbone: str, steps: int, scratch: Path) -> Iterator[Row]:
    """The goal is our own validation loss after `steps`. Loading and validating are not timed."""
    if not find_spec("trl"):
        raise ReatError("the part `fitting` needs `pip install trl`")
    log.info("Tuning with REAT")
    rate = plan.learning_rate(hub.layer_weight_count(backbone))
    options = {
        "config": recipe("fit"),
        "reat_data": data,
        "save_model": scratch / "tuned",
        "reat_backbone": backbone,
        "train_steps": steps,
        "learning_rate": rate,
    }
    done = run("onmt_train", *flags(options))
    start, *_, end = map(datetime.fromisoformat, _STARTED_OR_STEPPED.findall(done.output))
    ours = Figure("REAT", (end - start).total_seconds(), done.peak_mb)
    job, _ = in_a_child(tuning_peer.Job.of, scratch / "tuned_best.safetensors", steps, scratch)
    for name, rank, own_rate in (
        ("TRL, LoRA", job.rank, rate),
        ("TRL, all weights", 0, _RATE_FOR_ALL_WEIGHTS),
    ):
        log.info(f"Tuning with {name}")
        curve, peak = in_a_child(tuning_peer.tune, job._replace(rank=rank), own_rate)
        log.info(f"  seconds and losses: {', '.join(f'{s:.0f} {loss:.3f}' for s, loss in curve)}")
        seconds, loss = tuning_peer.first_at(job.goal, curve)
        system = name if loss <= job.goal else f"{name}, which ended at {loss:.3f}"
        yield Row(f"A validation loss of {job.goal:.3f}", "s", ours, Figure(system, seconds, peak))
