"""`reat serve`, against `onmt_server`."""

import json
import logging
from collections.abc import Iterator

from onmt_reat.storage.atomic import write_lines
from onmt_reat.workflows.bench import peer
from onmt_reat.workflows.bench.clients import CLIENTS, load_test, running
from onmt_reat.workflows.bench.measure import Figure, Row, fastest
from onmt_reat.workflows.bench.soak import soak
from onmt_reat.workflows.bench.systems import Systems

log = logging.getLogger(__name__)


def serving(systems: Systems) -> Iterator[Row]:
    count, limit = systems.messages // 2, systems.shared["src_seq_length_trunc"]
    device = 0 if systems.gpu else -1
    tokenised = list(systems.folder.tokenised("test").messages)[:count]
    peers = []
    for setting in systems.peers_trained:
        log.info(f"Serving stock OpenNMT-py: {setting}")
        search = systems.search | {"gpu": device, "precision": setting.precision}
        model = {"model": systems.peer_model(setting).name, "opt": search}
        config = {
            "models_root": str(systems.scratch),
            "models": [{"id": 0, "load": True, **model}],
        }
        write_lines(systems.scratch / "server.json", [json.dumps(config)])
        stock = [peer.scripts() / "onmt_server", "--ip", "127.0.0.1"]
        stock += ["-m", systems.scratch / "server.json"]
        with running(stock, peer.ENVIRONMENT) as server:
            peers.append(
                load_test(str(setting), server, [peer.as_line(ids, limit) for ids in tokenised])
            )
    quickest = min((served.latency for served in peers), key=lambda figure: figure.value)
    for precision in dict.fromkeys([systems.inference_precisions[0], "fp32"]):
        log.info(f"Serving REAT: {precision}")
        options = ["--gpu", device, "--precision", precision, *_serve_lengths(systems)]
        options += ["--no-blanks", "--no-quiet"]  # The peer drafts every reply, and has no blanks.
        with running(["reat", "serve", systems.our_model, *options], {}) as server:
            ours = load_test(precision, server, systems.folder.messages("test")[:count])
        yield Row("Server with retrieval, one client's median", "ms", ours.latency, quickest)
        best = fastest([served.rate for served in peers])
        yield Row(f"Server with retrieval, {CLIENTS} clients", "replies/s", ours.rate, best)


def soaking(systems: Systems, seconds: float) -> Iterator[Row]:
    messages = systems.folder.messages("test")
    found = soak(systems.our_model, systems.scratch, messages, seconds, *_serve_lengths(systems))
    for name in ("answered", "malformed and refused", "index updates", "failed", "crossed"):
        yield Row(f"Soak of {seconds:g} s", "count", Figure(name, found.outcomes[name]))
    for number, size in enumerate(found.resident_mb, start=1):
        yield Row("Soak, resident memory", "MB", Figure(f"after update {number}", size))


def _serve_lengths(systems: Systems) -> list[object]:
    return ["--min-length", systems.reply_length, "--max-length", systems.reply_length]
