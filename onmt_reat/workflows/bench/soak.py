"""A bounded run of `reat serve` on loopback, with malformed requests and index updates mixed in."""

import random
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from onmt_reat.models.checkpoint import Checkpoint
from onmt_reat.storage.atomic import write_lines
from onmt_reat.workflows.bench.clients import CLIENTS, Server, running
from onmt_reat.workflows.bench.measure import run

_MOST_REQUESTS = 50_000  # For each client.


@dataclass(frozen=True)
class Soak:
    outcomes: Counter[str]
    resident_mb: list[float]  # After each index update.


def soak(model: Path, scratch: Path, messages: list[str], seconds: float, *options: object) -> Soak:
    exported = scratch / "soaked"
    run("reat", "export", model, "--out", exported)
    lengths = Checkpoint(exported).open_data().tokenizer.encode(messages).lengths
    tokens = dict(zip(messages, lengths.tolist(), strict=True))
    updates = max(2, round(seconds / 120))
    exact = ("--no-blanks", "--no-quiet")  # The checks need each message read, and each text whole.
    with (
        running(["reat", "serve", exported, *exact, *options], {}) as server,
        ThreadPoolExecutor(CLIENTS) as pool,
    ):
        started, memory, outcomes = time.monotonic(), [], Counter[str]()
        clients = pool.map(lambda n: _client(server, tokens, n, started + seconds), range(CLIENTS))
        for number in range(updates):
            time.sleep(max(0, started + seconds * (number + 0.5) / updates - time.monotonic()))
            message, reply = f"soak{number}", f"this is new reply number {number}"
            write_lines(scratch / "new.tsv", [f"{message}\t{reply}"])
            run("reat", "index", "add", exported, scratch / "new.tsv")
            with closing(server.connect()) as client:
                status, body = client.ask("/v1/replies", {"messages": [message]})
            found = status == 200 and [c["response"] for c in body[0]["candidates"][:1]] == [reply]
            outcomes["index updates" if found else "failed"] += 1
            memory.append(server.memory_mb("VmRSS") or 0)
        return Soak(sum(clients, outcomes), memory)


def _client(server: Server, tokens: dict[str, int], seed: int, deadline: float) -> Counter[str]:
    """An answer names its message, and a completion its length, so a crossed reply shows."""
    chance, messages, outcomes = random.Random(seed), list(tokens), Counter[str]()
    with closing(server.connect()) as client:
        while time.monotonic() < deadline and outcomes.total() < _MOST_REQUESTS:
            message, kind = chance.choice(messages), chance.random()
            if kind < 0.1:
                status, _ = client.ask("/v1/replies", chance.randbytes(50))
                outcomes["malformed and refused" if status == 400 else "failed"] += 1
                continue
            if kind < 0.55:
                status, body = client.ask("/v1/replies", {"messages": [message]})
                own = status == 200 and body[0]["message"] == message
            else:
                asked = {"messages": [{"role": "user", "content": message}]}
                status, body = client.ask("/v1/chat/completions", asked)
                own = status == 200 and body["usage"]["prompt_tokens"] == tokens[message]
            outcomes["answered" if own else "crossed" if status == 200 else "failed"] += 1
    return outcomes
