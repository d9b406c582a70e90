"""A bounded run on loopback, with malformed requests and index updates mixed in.

`make soak` runs it for ten minutes.
"""

import os
import random
import re
import shutil
import time
from concurrent.futures import ThreadPoolExecutor

from onmt_reat import Responder

import toy

SECONDS = float(os.environ.get("REAT_SOAK_SECONDS", "8"))
CLIENTS = 16
MOST_REQUESTS = 20_000  # For each client.


def resident_mb(server):
    found = re.search(
        r"^process_resident_memory_bytes (.*)", toy.request(server, "/metrics")[1], re.M
    )
    return float(found[1]) / 2**20 if found else 0


def test_no_failed_request_no_crossed_reply_and_flat_memory(exported, data, tmp_path):
    model = shutil.copytree(exported, tmp_path / "model")
    # An exact match with two responses keeps its candidates, whatever else enters the index.
    messages = [m for m in dict.fromkeys(toy.lines(data / "train.src")) if m.startswith("Do ")]
    answers = Responder.load(model, precision="fp32").reply(messages, explained=False)
    expected = {answer.message: (answer.text, answer.candidates[0].response) for answer in answers}

    def client(seed):
        rng = random.Random(seed)
        sent = 0
        while sent < MOST_REQUESTS and time.monotonic() < deadline:
            sent += 1
            message, kind = rng.choice(messages), rng.random()
            if kind < 0.1:
                assert toy.request(server, "/v1/replies", rng.randbytes(50))[0] == 400
            elif kind < 0.6:
                _, [[item]] = toy.request(server, "/translator/translate", [{"src": message}])
                assert item["tgt"] == expected[message][0]
            else:
                _, [answer] = toy.request(server, "/v1/replies", {"messages": [message]})
                found = answer["replies"][0]["text"], answer["candidates"][0]["response"]
                assert (answer["message"], found) == (message, expected[message])
        return sent

    with toy.serving(model) as server, ThreadPoolExecutor(CLIENTS) as pool:
        deadline, memory = time.monotonic() + SECONDS, []
        clients = pool.map(client, range(CLIENTS))
        for update in range(max(2, int(SECONDS / 60))):
            time.sleep(SECONDS / max(2, int(SECONDS / 60)) * 0.9)
            pair = (f"topic{update}", f"this is new reply number {update}")
            toy.reat("index", "add", model, toy.write_tsv(tmp_path / "new.tsv", [pair]))
            _, [answer] = toy.request(server, "/v1/replies", {"messages": [pair[0]]})
            assert answer["candidates"][0]["response"] == pair[1]
            memory.append(round(resident_mb(server)))
        sent = sum(clients)
    print(f"{sent:,} requests; resident MB after each update: {memory}")
    assert sent > CLIENTS
    assert memory[-1] <= 1.1 * memory[len(memory) // 2 - 1]
