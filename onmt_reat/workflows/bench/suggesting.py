"""Three suggestions from `reat serve`, against engines that only write the same pool of drafts."""

import logging
import random
import shutil
from collections.abc import Iterator
from importlib.util import find_spec
from itertools import chain
from pathlib import Path
from typing import Any

from onmt_reat.corpus.cleaning import read_clean
from onmt_reat.corpus.history import SEPARATOR
from onmt_reat.corpus.reading import Source
from onmt_reat.errors import ReatError
from onmt_reat.models.checkpoint import Checkpoint
from onmt_reat.workflows.bench import chat_peers
from onmt_reat.workflows.bench.chat_peers import Job
from onmt_reat.workflows.bench.clients import CLIENTS, latency, rate, running
from onmt_reat.workflows.bench.measure import Figure, Row, in_a_child

log = logging.getLogger(__name__)

_ONE = "Three suggestions for one message, median"
_MANY = f"Three suggestions, {CLIENTS} clients"
_POOLS_AT_ONCE = 4  # llama.cpp needs a slot for each reply.


def suggesting(model: Path, history: Path, count: int, gguf: Path | None) -> Iterator[Row]:
    """One client sends `count` messages after a warm-up. Then many send two each."""
    if gguf and not shutil.which("llama-server"):
        raise ReatError("--gguf needs llama.cpp's llama-server on the PATH")
    conversations = _drawn(model, history, 1 + count + 2 * CLIENTS)
    alone, together = slice(1 + count), slice(1 + count, None)
    log.info("Serving REAT")
    requests = [{"messages": [turns], "n": 3, "explain": False} for turns in conversations]
    with running(["reat", "serve", model, "--no-quiet"], {}) as server:
        one = latency("REAT", server, "/v1/replies", requests[alone], warm_ups=1)
        many = rate("REAT", server, "/v1/replies", requests[together])
    yield Row("Server start-up", "s", Figure("REAT", server.start_up_seconds))

    job = in_a_child(Job.of, model, conversations)[0]
    for engine in filter(find_spec, chat_peers.ENGINES):
        log.info(f"Drafting with {engine}")
        own = job._replace(prompts=job.prompts[alone])
        seconds, peak = in_a_child(chat_peers.median_seconds, engine, own)
        yield Row(_ONE, "ms", one, Figure(engine, 1000 * seconds, peak))
    if gguf is None:
        yield Row(_MANY, "messages/s", many)
        return
    log.info("Serving llama.cpp")
    requests = [_completion(job, ids) for ids in job.prompts]
    with _llama_server(gguf, job, pools=1) as server:
        peer = latency("llama.cpp", server, "/completion", requests[alone], warm_ups=1)
        yield Row(_ONE, "ms", one, peer)
    with _llama_server(gguf, job, _POOLS_AT_ONCE) as server:
        peer = rate("llama.cpp", server, "/completion", requests[together])
        yield Row(_MANY, "messages/s", many, peer)


def _drawn(model: Path, history: Path, count: int) -> list[list[str]]:
    checkpoint = Checkpoint(model)
    header = checkpoint.header
    if "generator" not in header.get("parts_in_folders", ()) or header.get("serves_retrieval"):
        raise ReatError(
            f"the part `suggesting` needs a model of `reat fit` that drafts, not {model}"
        )
    messages = list(dict(chain(*read_clean([Source(history)], checkpoint.open_data().settings))))
    if len(messages) < count:
        raise ReatError(f"{history} has {len(messages)} messages, and {count} are needed")
    return [message.split(SEPARATOR) for message in random.Random(0).sample(messages, count)]


def _llama_server(gguf: Path, job: Job, pools: int) -> Any:
    slots = pools * job.replies
    context = slots * (max(map(len, job.prompts)) + job.most_tokens)
    options = ["--model", gguf, "--host", "127.0.0.1", "--parallel", slots, "--ctx-size", context]
    return running([shutil.which("llama-server"), *options], {}, health="/health")


def _completion(job: Job, ids: list[int]) -> dict[str, object]:
    return {
        "prompt": ids,
        "n_cmpl": job.replies,
        "n_predict": job.most_tokens,
        "temperature": job.temperature,
        "samplers": ["temperature"],
    }
