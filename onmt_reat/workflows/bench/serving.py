"""`reat serve` against `onmt_server`, on loopback, through `/translator/translate`."""

import json
import os
import socket
import subprocess
import time
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection
from statistics import median

from onmt_reat.errors import ReatError
from onmt_reat.workflows.bench.measure import Figure, Row
from onmt_reat.workflows.commands import command

CLIENTS = 16
_HOST = "127.0.0.1"
_SECONDS_TO_START = 120


@contextmanager
def running(arguments: list[object], environment: Mapping[str, str]) -> Iterator[int]:
    """Start a server on a free port, and yield the port once it answers."""
    with socket.create_server((_HOST, 0)) as probe:
        port = probe.getsockname()[1]
    program, *rest = arguments
    own = {name: value for name, value in os.environ.items() if name != "REAT_API_KEY"}
    with subprocess.Popen(
        command(str(program), *rest, "--port", port),
        env={**own, **environment},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    ) as server:
        try:
            deadline = time.monotonic() + _SECONDS_TO_START
            while not _accepts(port):
                if server.poll() is not None or time.monotonic() > deadline:
                    raise ReatError(f"{program} did not start")
                time.sleep(0.2)
            yield port
        finally:
            server.terminate()


def _accepts(port: int) -> bool:
    with suppress(OSError), socket.create_connection((_HOST, port)):
        return True
    return False


def _latencies(port: int, messages: list[str]) -> list[float]:
    """One client, which sends a message when it has the reply to the last."""
    found = []
    with closing(HTTPConnection(_HOST, port, timeout=300)) as connection:
        for message in messages:
            started = time.perf_counter()
            body = json.dumps([{"id": 0, "src": message}]).encode()
            connection.request(
                "POST", "/translator/translate", body, {"Content-Type": "application/json"}
            )
            reply = json.load(connection.getresponse())
            found.append(time.perf_counter() - started)
            if not isinstance(reply, list):
                raise ReatError(f"a server refused a request: {reply}")
    return found


def load_test(port: int, messages: list[str]) -> tuple[float, float]:
    """One client's median latency in ms, and the replies a second of many."""
    few = messages[: max(2, len(messages) // 4)]
    latency = 1000 * median(_latencies(port, few)[len(few) // 4 :])
    started = time.perf_counter()
    with ThreadPoolExecutor(CLIENTS) as pool:
        list(pool.map(lambda client: _latencies(port, messages[client::CLIENTS]), range(CLIENTS)))
    return latency, len(messages) / (time.perf_counter() - started)


def rows(ours: tuple[float, float], peers: Mapping[str, tuple[float, float]]) -> Iterator[Row]:
    for place, (work, unit, best) in enumerate(
        (
            ("Server, one client, median", "ms", min),
            (f"Server, {CLIENTS} clients", "replies/s", max),
        )
    ):
        name = best(peers, key=lambda peer: peers[peer][place])  # noqa: B023
        yield Row(
            work, unit, Figure("with retrieval", ours[place]), Figure(name, peers[name][place])
        )
