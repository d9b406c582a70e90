"""`onmt_train`, against stock OpenNMT-py."""

import logging
import re
from collections.abc import Iterator
from datetime import datetime

from onmt_reat.workflows.bench.measure import Figure, Finished, Row, fastest
from onmt_reat.workflows.bench.systems import Systems
from onmt_reat.workflows.commands import recipe

log = logging.getLogger(__name__)

PAPER_PAIRS = 1_932_258
_REPORT = re.compile(r"^\[(\S+ \S+) INFO\] Step +(\d+)/(?:.*sents: +(\d+))?", re.MULTILINE)


def training(systems: Systems) -> Iterator[Row]:
    rates = [_training_rate(str(one), done, 64) for one, done in systems.peers_trained.items()]
    for name in systems.precisions:
        done = systems.ours_trained(name)
        yield Row("Likelihood training", "pairs/s", _training_rate(name, done, 64), fastest(rates))
    if systems.gpu:
        rates = []
        for size in (512, 2048):
            name = f"bf16, batch {size}"
            done = systems.train_ours(name, {"model_dtype": "bf16", "batch_size": size})
            rates.append(_training_rate(name, done, size))
        best = fastest(rates)
        epoch = Figure(best.system, PAPER_PAIRS / best.value, best.peak_mb)
        yield Row("An epoch of 1.9M pairs, from the rate", "s", epoch)


def adversarial(systems: Systems) -> Iterator[Row]:
    rounds, figures = max(1, systems.steps // 40), []
    for precision in systems.precisions:
        options = {"model_dtype": precision, "train_from": systems.our_model, "train_steps": 0}
        options |= {"config": recipe("reat_equation5")}  # The paper's round, of 30 batches.
        options |= {"reat_adversarial_rounds": 1 + rounds, "report_every": 30}
        done = systems.train_ours(f"adversarial, {precision}", options)
        figures.append(Figure(precision, _timed_reports(done)[0] / rounds, done.peak_mb))
    yield Row("One adversarial round", "s", *figures)


def _timed_reports(done: Finished) -> tuple[float, int, int]:
    """Seconds, steps and pairs between the first progress line and the last."""
    first, *rest = _REPORT.findall(done.output)
    start, end = (datetime.strptime(line[0], "%Y-%m-%d %H:%M:%S,%f") for line in (first, rest[-1]))
    pairs = sum(int(sentences or 0) for _, _, sentences in rest)
    return (end - start).total_seconds(), int(rest[-1][1]) - int(first[1]), pairs


def _training_rate(system: str, done: Finished, batch_size: int) -> Figure:
    """The stock batcher drops pairs, so its own count is used. Our batches are full."""
    seconds, steps, counted_pairs = _timed_reports(done)
    rate = (counted_pairs or steps * batch_size) / seconds
    log.info(f"  {system}: {rate:.1f} pairs/s")
    return Figure(system, rate, done.peak_mb)
