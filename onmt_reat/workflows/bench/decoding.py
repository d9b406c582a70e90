"""`onmt_translate`, against stock OpenNMT-py."""

import logging
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from onmt_reat.corpus.folder import candidates_file
from onmt_reat.storage.atomic import write_lines
from onmt_reat.workflows.bench import peer
from onmt_reat.workflows.bench.measure import Figure, Finished, Row, fastest, run
from onmt_reat.workflows.bench.systems import PeerSetting, Systems
from onmt_reat.workflows.commands import flags

log = logging.getLogger(__name__)

_TOKEN_RATE = re.compile(r"Tokens per second: ([\d.]+)")
_TRANSLATION_TIME = re.compile(r"Total translation time \(s\): ([\d.]+)")


def decoding(systems: Systems) -> Iterator[Row]:
    sizes = (64, 256, 1024) if systems.gpu else (32, 128)
    peers = [
        _rate(
            systems, f"{one}, batch {size}", _translate_peer(systems, one, systems.messages, size)
        )
        for one in systems.peers_trained
        for size in sizes
    ]
    lookup = {"reat_candidates": systems.folder.path / candidates_file("test")}
    for precision in systems.inference_precisions:
        ours = [
            _rate(
                systems,
                f"{precision}, batch {size}",
                _translate_ours(
                    systems,
                    systems.messages,
                    {**lookup, "precision": precision, "batch_size": size},
                ),
            )
            for size in sizes
        ]
        yield Row("Beam 5, given candidates", "messages/s", fastest(ours), fastest(peers))
    retrieving = _rate(systems, "defaults", _translate_ours(systems, systems.messages, {}))
    yield Row("Beam 5, with retrieval", "messages/s", retrieving, fastest(peers))


def startup(systems: Systems) -> Iterator[Row]:
    yield Row("reat --help", "s", _quickest("REAT", [run("reat", "--help") for _ in range(3)]))
    setting = next(iter(systems.peers_trained))
    stock = _quickest(str(setting), [_translate_peer(systems, setting, 1, 1) for _ in range(3)])
    one_record = systems.scratch / "one.jsonl"
    with (systems.folder.path / candidates_file("test")).open("rb") as records:
        one_record.write_bytes(next(records))
    for work, options in (
        ("given candidates", {"reat_candidates": one_record}),
        ("with retrieval", {}),
    ):
        ours = _quickest("defaults", [_translate_ours(systems, 1, options) for _ in range(3)])
        yield Row(f"First reply, {work}", "s", ours, stock)


def _translate(systems: Systems, program: str | Path, options: Mapping[str, object]) -> Finished:
    fixed = systems.search
    fixed |= {"output": systems.scratch / "replies.txt", "gpu": 0 if systems.gpu else -1}
    arguments = flags({**fixed, **options})
    return run(program, "-report_time", *arguments, environment=peer.ENVIRONMENT)


def _translate_ours(systems: Systems, count: int, options: Mapping[str, object]) -> Finished:
    write_lines(systems.scratch / "messages.txt", systems.folder.messages("test")[:count])
    source = {"model": systems.our_model, "src": systems.scratch / "messages.txt"}
    return _translate(systems, "onmt_translate", {**source, **options})


def _translate_peer(
    systems: Systems, setting: PeerSetting, count: int, batch_size: int
) -> Finished:
    messages = list(systems.folder.tokenised("test").messages)[:count]
    limit = systems.shared["src_seq_length_trunc"]
    options = {
        "model": systems.peer_model(setting),
        "src": peer.write_tokens(systems.scratch / "peer.messages", messages, limit),
        "batch_size": batch_size,
        "precision": setting.precision,
    }
    return _translate(systems, peer.scripts() / "onmt_translate", options)


def _rate(systems: Systems, system: str, done: Finished) -> Figure:
    """Both commands time themselves, from when the model is loaded to the last reply."""
    count = min(systems.messages, len(systems.folder.messages("test")))
    (seconds,) = map(float, _TRANSLATION_TIME.findall(done.output))
    if rate := _TOKEN_RATE.search(done.output):  # The peer rounds its time to a tenth.
        seconds = len((systems.scratch / "replies.txt").read_bytes().split()) / float(rate[1])
    log.info(f"  {system}: {count / seconds:.1f} messages/s")
    return Figure(system, count / seconds, done.peak_mb)


def _quickest(system: str, runs: list[Finished]) -> Figure:
    return Figure(system, min(done.seconds for done in runs))
