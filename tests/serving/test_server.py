import asyncio
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import openai
import pytest
from openai.types import ErrorObject
from openai.types.chat import ChatCompletion, ChatCompletionChunk

from onmt_reat import SearchSettings
from onmt_reat.serving.batcher import AnswerFailed, Batcher, QueueFull

import toy

MESSAGES = ["Do cooks like tea?", "", "故乡"]


@pytest.fixture(scope="module")
def server(exported):
    with toy.serving(exported, "--n-best", 2, "--no-blanks", "--no-quiet") as started:
        yield started


@pytest.fixture(scope="module")
def expected(exported, tmp_path_factory):
    """`onmt_translate`'s two best replies to each message."""
    lines = toy.translate(
        exported, tmp_path_factory.mktemp("t"), MESSAGES, "-n_best", 2, "-precision", "fp32"
    )
    return [lines[start : start + 2] for start in range(0, len(lines), 2)]


def test_the_openai_client(server, expected):
    client = openai.OpenAI(base_url=f"{server.url}/v1", api_key="unused")
    assert [model.id for model in client.models.list()] == ["helper"]
    history = [
        {"role": "system", "content": "Be kind. " * 9000},
        {"role": "user", "content": "earlier"},
    ]
    ask = {
        "model": "helper",
        "n": 2,
        "messages": [*history, {"role": "user", "content": MESSAGES[0]}],
    }
    completion = client.chat.completions.create(**ask, temperature=0.2)
    assert [choice.message.content for choice in completion.choices] == expected[0]

    streamed = ["", ""]
    for chunk in client.chat.completions.create(
        **ask, stream=True, stream_options={"include_usage": True}
    ):
        for choice in chunk.choices:
            streamed[choice.index] += choice.delta.content or ""
    assert (streamed, chunk.usage) == (expected[0], completion.usage)
    assert client.chat.completions.create(**ask, max_tokens=1).choices[0].finish_reason == "length"
    with pytest.raises(openai.BadRequestError, match="beam size"):
        client.chat.completions.create(**ask | {"n": 6})


def test_a_completion_answers_the_question_that_ends_a_long_message(server, expected):
    long = {"role": "user", "content": "it rained all day " * 200 + f"again. {MESSAGES[0]}"}
    _, body = toy.request(server, "/v1/chat/completions", {"messages": [long], "n": 2})
    assert [choice["message"]["content"] for choice in body["choices"]] == expected[0]
    assert body["usage"]["prompt_tokens"] < 10


def test_stop_cuts_the_reply_and_answers_have_the_sdks_types(server, expected):
    whole = expected[0][0]
    ask = {"messages": [{"role": "user", "content": MESSAGES[0]}], "stop": [whole[-1], " ", ""]}
    _, body = toy.request(
        server, "/v1/chat/completions", ask | {"response_format": {"type": "text"}}
    )
    (choice,) = ChatCompletion.model_validate(body, strict=True).choices
    assert (choice.message.content, choice.finish_reason) == (whole.split()[0], "stop")

    ask |= {"stop": " ", "stream": True, "stream_options": {"include_usage": None}}
    *events, done = toy.request(server, "/v1/chat/completions", ask)[1].split("data: ")[1:]
    chunks = [ChatCompletionChunk.model_validate_json(event, strict=True) for event in events]
    assert "".join(chunk.choices[0].delta.content or "" for chunk in chunks) == whole.split()[0]
    assert done == "[DONE]\n\n"


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("response_format", {"type": "json_object"}),
        ("tool_choice", "required"),
        ("logprobs", True),
        ("stop", list("abcde")),
        ("n", 6),
        ("messages", []),
    ],
)
def test_what_cannot_be_honoured_is_refused_by_name(server, name, value):
    ask = {"messages": [{"role": "user", "content": "hi"}], name: value}
    status, body = toy.request(server, "/v1/chat/completions", ask)
    assert (status, ErrorObject.model_validate(body["error"], strict=True).param) == (400, name)
    assert set(body["error"]) == {"message", "type", "param", "code"}


def test_opennmts_shapes_keep_empty_messages_and_n_best_aligned(server, expected):
    _, ranks = toy.request(
        server, "/translator/translate", [{"id": 100, "src": m} for m in MESSAGES]
    )
    assert [[item["tgt"] for item in items] for items in zip(*ranks, strict=True)] == expected
    assert [(item["src"], item["n_best"]) for item in ranks[1]] == [(m, 2) for m in MESSAGES]
    assert list(ranks[0][0]) == ["src", "tgt", "n_best", "pred_score"]
    assert toy.request(server, "/translator/translate", [{"id": 100}])[1]["status"] == "error"


def test_the_native_endpoint_hides_other_peoples_messages(server, expected):
    _, answers = toy.request(server, "/v1/replies", {"messages": MESSAGES})
    assert [[reply["text"] for reply in answer["replies"]] for answer in answers] == expected
    assert len(answers[0]["replies"][0]["attention"]["candidates"]) == 2
    assert 0 < answers[0]["replies"][0]["probability"] < 1
    assert answers[2]["candidates"][0]["response"].startswith("举头")
    assert "低头思" not in str(answers)


@pytest.mark.parametrize(
    ("body", "status"),
    [
        (b"{", 400),
        (b"\xff", 400),
        (b"[" * 100_000, 400),
        (b'{"messages": ["a"], "\\ud800": 1}', 400),
        ({"messages": []}, 400),
        ({"messages": ["a"] * 65}, 400),
        ({"messages": ["a" * 10_001] * 2}, 400),
        ({"messages": ["a"], "n": 0}, 400),
        ({"messages": ["a" * (1 << 20)]}, 413),
    ],
    ids=lambda value: str(value)[:20],
)
def test_malformed_requests_are_refused_with_a_reason(server, body, status):
    found, reply = toy.request(server, "/v1/replies", body)
    assert found == status
    assert reply["error"]["message"]


def test_what_the_stock_server_and_python_accept_is_accepted(server):
    form = {"Content-Type": "application/x-www-form-urlencoded"}
    status, ranks = toy.request(server, "/translator/translate", [{"src": "hi \ud83d"}], **form)
    assert (status, ranks[0][0]["src"]) == (200, "hi ")
    assert toy.request(server, "/v1/replies", {"messages": ["hi \ud83d"]})[1][0]["message"] == "hi"
    assert toy.request(server, "/v1/models/helper")[1]["id"] == "helper"


def test_health_follows_a_damaged_index(exported, tmp_path):
    manifest = shutil.copytree(exported, tmp_path / "model") / "manifest.json"
    whole = manifest.read_bytes()
    with toy.serving(manifest.parent) as server:
        manifest.write_bytes(whole[:50])
        assert toy.request(server, "/v1/replies", {"messages": ["hi"]})[0] == 500
        assert toy.request(server, "/health")[0] == 500
        assert "manifest.json is not a REAT manifest" in server.process.stderr.readline()
        manifest.write_bytes(whole)
        assert toy.request(server, "/health")[0] == 200


def test_without_a_key_other_sites_are_refused(server):
    for header in ({"Host": "example.com"}, {"Origin": "https://example.com"}, {"Origin": "null"}):
        assert toy.request(server, "/v1/models", **header)[0] == 403


def test_description_health_and_metrics(server):
    assert "/v1/replies" in toy.request(server, "/openapi.json")[1]["paths"]
    assert toy.request(server, "/health")[1]["status"] == "ok"
    assert toy.request(server, "/a-secret-path")[0] == 404
    metrics = toy.request(server, "/metrics")[1]
    assert 'reat_requests_total{path="/health",status="200"}' in metrics
    assert "secret" not in metrics


def test_another_address_needs_a_key(exported, monkeypatch):
    monkeypatch.delenv("REAT_API_KEY", raising=False)
    monkeypatch.setattr("onmt_reat.serving.app.listen", None)
    with pytest.raises(SystemExit, match="REAT_API_KEY"):
        toy.reat("serve", exported, "--host", "0.0.0.0")


def test_a_key_a_clean_stop_and_a_log_without_messages(exported):
    options = ("--show-matched-messages", "--min-length", 200, "--no-quiet")
    with toy.serving(exported, *options, env={"REAT_API_KEY": "k"}) as server:
        body = {"messages": ["故乡 confidential"]}
        assert toy.request(server, "/v1/replies", body, Authorization="Bearer wrong")[0] == 401
        assert toy.request(server, "/metrics")[0] == 401
        with ThreadPoolExecutor() as pool:
            pending = pool.submit(
                toy.request, server, "/v1/replies", body, Authorization="Bearer k"
            )
            while (
                not pending.done()
                and "reat_pending 0" in toy.request(server, "/metrics", Authorization="Bearer k")[1]
            ):
                pass
            server.process.terminate()
        assert pending.result()[1][0]["candidates"][0]["matched_message"] == "低头思故乡"
        output, log = server.process.communicate(timeout=60)
    assert server.process.returncode == 0
    assert "confidential" not in output + log


def test_waiting_requests_share_a_batch_and_a_full_queue_refuses(caplog):
    batches, release = [], threading.Event()

    def reply(messages, settings, explained):
        release.wait(30)
        batches.append(messages)
        if "bad" in messages:
            raise ValueError("bad message text")
        return [message.upper() for message in messages]

    async def scenario():
        batcher, usual, other = (
            Batcher(reply, 6, ThreadPoolExecutor(1)),
            SearchSettings(),
            SearchSettings(n_best=2),
        )
        tasks = []
        for job in (
            (["a"], usual),
            (["b", "c"], usual),
            (["bad"], other),
            (["d"], usual),
            (["e", "f"], usual),
        ):
            tasks.append(asyncio.create_task(batcher.reply(*job)))
            await asyncio.sleep(0.01)
        abandoned = asyncio.create_task(batcher.reply(["gone"], usual))
        await asyncio.sleep(0.01)
        abandoned.cancel()
        await asyncio.sleep(0.01)
        release.set()
        return await asyncio.gather(*tasks, return_exceptions=True), batcher.pending

    (first, second, failed, third, refused), pending = asyncio.run(scenario())
    assert (first, second, third, pending) == (["A"], ["B", "C"], ["D"], 0)
    assert (type(failed), type(refused)) == (AnswerFailed, QueueFull)
    assert batches == [["a"], ["b", "c", "d"], ["bad"]]
    assert "message text" not in caplog.text
