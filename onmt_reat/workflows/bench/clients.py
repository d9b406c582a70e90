"""Starts a server on loopback, and loads it."""

import json
import os
import re
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, replace
from http.client import HTTPConnection
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

from onmt_reat.errors import ReatError
from onmt_reat.workflows.bench.measure import Figure
from onmt_reat.workflows.commands import command

CLIENTS = 16
_HOST = "127.0.0.1"
_SECONDS_TO_WAIT = 300


class Client(HTTPConnection):
    def ask(self, path: str, body: object = None) -> tuple[int, Any]:
        data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        self.request("POST" if data else "GET", path, data, {"Content-Type": "application/json"})
        response = self.getresponse()
        return response.status, json.load(response)


@dataclass(frozen=True)
class Server:
    port: int
    pid: int
    start_up_seconds: float = 0.0

    def connect(self) -> Client:
        return Client(_HOST, self.port, timeout=_SECONDS_TO_WAIT)

    def is_ready(self, health: str) -> bool:
        with suppress(OSError), closing(self.connect()) as client:
            return client.ask(health)[0] == 200
        return False

    def memory_mb(self, field: str) -> float | None:
        """`VmRSS` is the present and `VmHWM` the peak. None where there is no /proc."""
        status = Path(f"/proc/{self.pid}/status")
        found = re.search(rf"{field}:\s*(\d+)", status.read_text() if status.exists() else "")
        return int(found[1]) / 1024 if found else None


@contextmanager
def running(
    arguments: list[object], environment: Mapping[str, str], health: str = "/translator/health"
) -> Iterator[Server]:
    """Start a server on a free port, and yield it once it answers."""
    with socket.create_server((_HOST, 0)) as probe:
        port = probe.getsockname()[1]
    program, *rest = arguments
    own = {name: value for name, value in os.environ.items() if name != "REAT_API_KEY"}
    with (
        tempfile.TemporaryFile("w+") as log,
        subprocess.Popen(
            command(str(program), *rest, "--port", port),
            env={**own, **environment},
            stdout=log,
            stderr=log,
        ) as process,
    ):
        try:
            server, started = Server(port, process.pid), time.monotonic()
            while not server.is_ready(health):
                if process.poll() is not None or time.monotonic() > started + _SECONDS_TO_WAIT:
                    log.seek(0)
                    raise ReatError(
                        f"{program} did not start: {''.join(log.readlines()[-1:]).strip()}"
                    )
                time.sleep(0.2)
            yield replace(server, start_up_seconds=time.monotonic() - started)
        finally:
            process.terminate()


class Served(NamedTuple):
    latency: Figure  # One client's median, in ms.
    rate: Figure  # Replies a second, to many clients.


def load_test(name: str, server: Server, messages: list[str]) -> Served:
    path, requests = "/translator/translate", [[{"id": 0, "src": text}] for text in messages]
    few = requests[: max(2, len(requests) // 2)]
    return Served(
        latency(name, server, path, few, len(few) // 4), rate(name, server, path, requests)
    )


def latency(
    name: str, server: Server, path: str, requests: Sequence[object], warm_ups: int
) -> Figure:
    seconds = median(_latencies(server, path, requests)[warm_ups:])
    return Figure(name, 1000 * seconds, server.memory_mb("VmHWM"))


def rate(name: str, server: Server, path: str, requests: Sequence[object]) -> Figure:
    started = time.perf_counter()
    with ThreadPoolExecutor(CLIENTS) as pool:
        list(pool.map(lambda n: _latencies(server, path, requests[n::CLIENTS]), range(CLIENTS)))
    return Figure(name, len(requests) / (time.perf_counter() - started), server.memory_mb("VmHWM"))


def _latencies(server: Server, path: str, requests: Sequence[object]) -> list[float]:
    """One client, which sends a request when it has the reply to the last."""
    found = []
    with closing(server.connect()) as client:
        for request in requests:
            started = time.perf_counter()
            _, reply = client.ask(path, request)
            found.append(time.perf_counter() - started)
            if not isinstance(reply, list):
                raise ReatError(f"a server refused a request: {reply}")
    return found
