"""Answers, feedback and other sites, over HTTP. The model has answers and no generator."""

import json
import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import pytest
from fastapi.testclient import TestClient
from prometheus_client.parser import text_string_to_metric_families

from onmt_reat import Responder, SearchSettings
from onmt_reat.cli.serve import origin
from onmt_reat.serving.app import create_app
from onmt_reat.serving.batcher import Batcher
from onmt_reat.serving.service import Service

import toy

DESK = "https://desk.example.com"
QUESTION, ANSWER = "When are you open?", "From 9:00 to 18:00."
PETS = {"questions": ["Are dogs allowed?", "May I bring a cat?"], "answer": "Pets are welcome."}
SENT = {"turns": [QUESTION], "suggestion": ANSWER, "kind": "approved", "action": "sent"}
CHANGES = [
    ("POST", "/v1/answers", PETS),
    ("PUT", "/v1/answers/1", PETS),
    ("DELETE", "/v1/answers/1", None),
    ("POST", "/v1/feedback", SENT),
]


@pytest.fixture(scope="module")
def faq(hub, tmp_path_factory):
    folder = tmp_path_factory.mktemp("faq")
    (folder / "faq.csv").write_text(f"question,answer\n{QUESTION},{ANSWER}\n")
    options = ("--answers", folder / "faq.csv", "--encoder", hub / "bert")
    toy.reat("fit", *options, "--out", folder / "model")
    return folder / "model"


@pytest.fixture
def connect(faq, tmp_path):
    responder = Responder.load(shutil.copytree(faq, tmp_path / "model"))
    with ThreadPoolExecutor(1) as thread:
        replies = (responder.reply, partial(responder.reply, drafts=False))
        batchers = (Batcher(reply, 64, thread) for reply in replies)
        service = Service("faq", responder, *batchers, SearchSettings(), False)
        yield lambda key=None: TestClient(create_app(service, key, [DESK]), "http://localhost")


@pytest.fixture
def client(connect):
    return connect()


def state(client):
    return [client.get(f"/v1/{name}").json() for name in ("answers", "feedback")]


def suggested(client, message):
    (answer,) = client.post("/v1/replies", json={"messages": [message]}).json()
    return [(reply["kind"], reply["text"]) for reply in answer["replies"]]


def test_every_shape_of_request_gets_the_answer_or_silence(client):
    for message, expected in ((QUESTION, ANSWER), ("", "")):
        chat = {"messages": [{"role": "user", "content": message}]}
        (choice,) = client.post("/v1/chat/completions", json=chat).json()["choices"]
        ((item,),) = client.post("/translator/translate", json=[{"src": message}]).json()
        assert choice["message"]["content"] == item["tgt"] == expected
    (answer,) = client.post("/v1/replies", json={"messages": [""]}).json()
    assert answer["replies"] == [] and answer["quiet"]


def test_both_queues_answer_and_count(client):
    for drafts in (False, True):
        body = {"messages": [QUESTION], "drafts": drafts}
        assert client.post("/v1/replies", json=body).json()[0]["replies"][0]["text"] == ANSWER
    assert "reat_batches 2.0" in client.get("/metrics").text


def test_the_manuals_requests_are_accepted(client):
    manual = (Path(__file__).parents[2] / "docs" / "serving.md").read_text("utf-8")
    found = re.findall(r"curl http://127.0.0.1:8000(\S+) .*?-d '(.*?)'", manual, re.DOTALL)
    statuses = {path: client.post(path, json=json.loads(body)).status_code for path, body in found}
    assert statuses == {"/v1/replies": 200, "/v1/feedback": 200}


def test_a_change_of_answers_holds_from_the_next_message(client):
    added = client.post("/v1/answers", json=PETS).json()
    assert added == {"id": 2, **PETS} == client.get("/v1/answers").json()[-1]
    assert suggested(client, "Are dogs allowed?") == [("approved", "Pets are welcome.")]
    for change in ({"questions": ["Are dogs allowed?"]}, {"answer": "Only <b>dogs</b>."}):
        wanted = PETS | change
        added = client.put(f"/v1/answers/{added['id']}", json=wanted).json()
        assert client.get("/v1/answers").json()[1:] == [{"id": added["id"], **wanted}]
    path = f"/v1/answers/{added['id']}"
    assert client.delete(path).status_code == 204
    assert ("approved", "Only <b>dogs</b>.") not in suggested(client, "Are dogs allowed?")
    assert client.delete(path).status_code == client.put(path, json=PETS).status_code == 404


def test_the_metrics_show_the_shares_sent_and_edited(client):
    edited = SENT | {"action": "edited", "sent": "All day."}
    written = {"turns": ["Is it far?"], "action": "written", "sent": "Not at all."}
    for body in (SENT, SENT, edited, written, SENT | {"action": "dismissed"}):
        usage = client.post("/v1/feedback", json=body).json()
    assert usage["counts"] == {"sent": 2, "edited": 1, "dismissed": 1, "written": 1}
    families = {f.name: f for f in text_string_to_metric_families(client.get("/metrics").text)}
    shares = {one.labels["action"]: one.value for one in families["reat_feedback_share"].samples}
    assert shares == usage["shares"] == {"sent": 0.5, "edited": 0.25, "dismissed": 0.25}


def test_bad_changes_are_refused_with_a_reason_and_change_nothing(client):
    before = state(client)
    answers = [
        ({"questions": []}, 400),
        ({"questions": ["a"] * 201}, 400),
        ({"questions": ["a" * 9000] * 3}, 400),
        ({"questions": ["Fine?", " "]}, 400),
        ({"answer": "\u200b"}, 400),
        ({"answer": "a" * 10_001}, 400),
        ({"answer": "a" * (1 << 20)}, 413),
    ]
    feedback = [
        ({"turns": [""]}, 400),
        ({"turns": ["a" * 20_001]}, 400),
        ({"action": "edited"}, 400),
        ({"action": "liked"}, 400),
        ({"sent": "a" * (1 << 20)}, 413),
    ]
    for method, path, body in CHANGES:
        for change, status in [] if body is None else answers if body is PETS else feedback:
            response = client.request(method, path, json=body | change)
            assert response.status_code == status, (path, str(change)[:40])
            assert 0 < len(response.json()["error"]["message"]) < 200
    assert client.delete(f"/v1/answers/{10**30}").status_code == 404
    assert state(client) == before


def test_every_change_needs_the_key_or_an_allowed_origin(connect):
    keyless, keyed = connect(), connect("secret")
    paths = keyless.get("/openapi.json").json()["paths"]
    team = [(m, p) for p, own in paths.items() for m in own if own[m].get("tags") == ["Team"]]
    assert len([method for method, _ in team if method != "get"]) == len(CHANGES)
    before = state(keyless)
    for method, path, body in [*CHANGES, ("GET", "/v1/answers", None)]:
        for client, headers, status in (
            (keyed, {"Origin": DESK}, 401),
            (keyed, {"Authorization": "Bearer wrong"}, 401),
            (keyless, {"Origin": f"{DESK}.example.org"}, 403),
            (keyless, {"Origin": "null"}, 403),
            (keyless, {"Origin": DESK, "Host": "desk.example.com"}, 403),
        ):
            assert client.request(method, path, json=body, headers=headers).status_code == status
    assert state(keyless) == before
    response = keyless.post("/v1/feedback", json=SENT, headers={"Origin": DESK})
    assert (response.status_code, response.headers["access-control-allow-origin"]) == (200, DESK)


def test_a_preflight_needs_no_key_and_names_only_allowed_sites(connect):
    client = connect("secret")
    asking = {
        "Access-Control-Request-Method": "PUT",
        "Access-Control-Request-Headers": "authorization, content-type",
    }
    allowed, other = (
        client.options("/v1/answers/1", headers=asking | {"Origin": site})
        for site in (DESK, "https://example.org")
    )
    assert (allowed.status_code, allowed.headers["access-control-allow-origin"]) == (200, DESK)
    assert "authorization" in allowed.headers["access-control-allow-headers"]
    assert "access-control-allow-origin" not in other.headers


def test_a_damaged_database_is_the_servers_fault(client, tmp_path, caplog):
    (tmp_path / "model" / "team" / "team.sqlite").write_bytes(b"damaged" * 999)
    for method, path, body in CHANGES:
        response = client.request(method, path, json=body)
        assert response.status_code == 500 and str(tmp_path) not in response.text
    assert "team.sqlite" in caplog.text
    assert "reat_requests_total" in client.get("/metrics").text


def test_an_origin_is_one_site_as_a_browser_spells_it(capsys):
    assert origin("HTTPS://Desk.example.com:443/") == DESK
    for text in ("*", "null", "desk.example.com", f"{DESK}/agents", f"{DESK}; script-src *"):
        with pytest.raises(SystemExit):
            toy.reat("serve", "model", "--allow-origin", text)
