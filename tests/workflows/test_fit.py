"""`reat fit`, with tiny models in place of the hub's."""

import json
import re
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from transformers import AutoModelForCausalLM

from onmt_reat import Responder, SearchSettings
from onmt_reat.corpus.conversations import Pair
from onmt_reat.models.checkpoint import Checkpoint
from onmt_reat.storage.formats import CHECKPOINT
from onmt_reat.storage.tensors import save_tensors
from onmt_reat.training.trainer import ReatTrainer
from onmt_reat.workflows.fit import names, plan, report

import toy
import toy_hub
from toy_team import FAQ, HOURS, holds, shown, write_csv

PAIRS = toy.small_talk()[:80]


@pytest.fixture(scope="module", autouse=True)
def _small(hub):
    with pytest.MonkeyPatch.context() as patch:
        toy_hub.stand_in(hub, patch)
        patch.setattr(plan, "MOST_EPOCHS", 1)
        patch.setattr(plan, "operations_per_second", lambda precision: 1e11)
        yield


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    return toy.write_tsv(tmp_path_factory.mktemp("history") / "pairs.tsv", PAIRS)


@pytest.fixture(scope="module")
def fitted(history, _small):
    toy.reat("fit", history, "--out", history.parent / "model")
    return history.parent / "model"


def weights(model):
    return (model / "generator" / "model.safetensors").read_bytes()


def test_a_generator_that_loses_gives_way_to_retrieval_of_all_the_pairs(fitted):
    assert sorted(path.name for path in fitted.parent.iterdir() if path.name[0] != ".") == [
        "model",
        "pairs.tsv",
    ]
    responder = Responder.load(fitted, quiet=False)
    assert "suggests past replies" in responder.checkpoint.header["report"][-1]
    answers = responder.answer([message for message, _ in PAIRS])
    assert {answer.replies[0].kind for answer in answers} == {"past"}
    assert {answer.text for answer in answers} <= {response for _, response in PAIRS}
    for (message, _), answer in zip(PAIRS, answers, strict=True):
        assert message in [found.matched_message for found in answer.candidates]


def test_the_model_credits_its_backbone_and_transformers_loads_it(fitted):
    credit = json.loads((fitted / "generator" / "credit.json").read_text())
    assert credit["name"] in plan.BACKBONES and credit["licence"] == "mit"
    assert AutoModelForCausalLM.from_pretrained(fitted / "generator").config.model_type == "llama"


def test_a_stopped_run_goes_on_to_the_same_weights(fitted, history, tmp_path, monkeypatch, capsys):
    update = ReatTrainer._update
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(
            ReatTrainer, "_update", lambda self, step: update(self, step) or self.state.step == 3
        )
        toy.reat("fit", history, "--out", tmp_path / "model")
    assert not (tmp_path / "model").exists()
    toy.reat("fit", history, "--out", tmp_path / "model")
    printed = capsys.readouterr()
    assert "Resuming from" in printed.err and "Retrieval: " in printed.out
    assert re.search(r"Step 10/\d+, .* left", printed.err)
    assert weights(tmp_path / "model") == weights(fitted)


def test_from_learns_new_pairs_and_keeps_the_old(fitted, tmp_path):
    new = [(f"Where is {thing} for {p}?", f"Ask {p}.") for thing in toy.THINGS for p in toy.PEOPLE]
    more = toy.write_tsv(tmp_path / "more.tsv", new)
    toy.reat("fit", more, "--from", fitted, "--out", tmp_path / "model")
    assert weights(tmp_path / "model") != weights(fitted)
    asked = [PAIRS[0][0], new[0][0]]
    for message, answer in zip(
        asked, Responder.load(tmp_path / "model").answer(asked), strict=True
    ):
        assert message in [found.matched_message for found in answer.candidates]


def test_a_backbone_of_another_language_never_serves_its_drafts(tmp_path, capsys):
    pairs = [(f"第{n}号门几点开?", f"第{n}号门早上开。") for n in range(60)]
    history, out = toy.write_tsv(tmp_path / "pairs.tsv", pairs), tmp_path / "model"
    for more in ([], ["--from", out]):
        toy.reat("fit", history, "--out", out, *more)
        header = Responder.load(out).checkpoint.header
        assert (header["serves_retrieval"], header["step"]) == (True, 1)
        assert "knows only English" in capsys.readouterr().out


def test_too_few_pairs_get_one_line(tmp_path):
    few = toy.write_tsv(tmp_path / "few.tsv", PAIRS[:49])
    with pytest.raises(SystemExit, match="49 usable pairs, and at least 50"):
        toy.reat("fit", few, "--out", tmp_path / "model")
    assert [path.name for path in tmp_path.iterdir() if path.name[0] != "."] == ["few.tsv"]


@pytest.mark.parametrize("seconds", [0.001, 0.1, 1, 1000])
def test_a_plan_fits_its_time_and_its_data(seconds):
    costs = plan.Costs([Pair(*pair) for pair in PAIRS], 1e9, 1e9)
    steps = costs.training_steps(10_000, 800, seconds + costs.loading(10_000))
    needed = 2 * steps * plan.BATCH_SIZE * costs.reading_a_pair(10_000)
    assert 1 <= steps <= 800 / plan.BATCH_SIZE
    assert steps in (1, 800 / plan.BATCH_SIZE) or 0.5 * seconds < needed <= seconds


@pytest.mark.parametrize(
    ("minutes", "gigabytes", "size"),
    [(30, 16, "1.7B"), (30, 8, "360M"), (2, 16, "360M"), (30, 1, "135M"), (0, 16, "135M")],
)
def test_the_backbone_is_the_largest_that_time_and_memory_allow(minutes, gigabytes, size):
    costs = plan.Costs([Pair(*pair) for pair in PAIRS], 1e11, 1e11)
    assert size in costs.default_backbone(60 * minutes, gigabytes * 2**30)


@pytest.mark.parametrize(
    ("scores", "verdict"),
    [
        ([[3, 4, 3, 4], [2, 2, 2, 2]], "The generator beats retrieval, so .* its drafts"),
        ([[2, 2, 2, 2], [3, 4, 3, 4]], "Retrieval beats the generator, so .* past replies"),
        ([[1, 4, 1, 4], [3, 3, 3, 3]], "too close to call, so .* its drafts"),
        ([[1, 3, 1, 3], [3, 3, 3, 3]], "Retrieval seems to be ahead, so .* past replies"),
        ([[5], [1]], "too close to call, so .* its drafts"),
    ],
)
def test_the_verdict_says_when_it_is_within_the_noise(scores, verdict):
    wins, lines = report.compared(np.array(scores))
    assert re.search(verdict, lines[-1]) and wins == verdict.endswith("drafts")


def test_what_the_earlier_model_knows_is_not_held_out(fitted, tmp_path, capsys):
    again = toy.write_tsv(tmp_path / "again.tsv", [(m.title(), r) for m, r in PAIRS])
    toy.reat("fit", again, "--from", fitted, "--out", tmp_path / "model")
    assert report.NOTHING_NEW in capsys.readouterr().out
    assert Responder.load(tmp_path / "model").model.serves_retrieval


def test_a_model_that_drafts_still_repeats_the_reply_to_the_same_message(fitted):
    responder = Responder.load(fitted, quiet=False)
    responder.model.serves_retrieval = False
    message = PAIRS[0][0]
    same, other = responder.answer([message.lower(), "And then?"], SearchSettings(n_best=2))
    assert [one.kind for one in same.replies] == ["past", "draft"]
    assert (message, same.text) in PAIRS
    assert {one.kind for one in other.replies} == {"draft"}


def test_past_replies_come_while_another_thread_drafts(fitted, monkeypatch):
    responder, three = Responder.load(fitted, quiet=False), SearchSettings(n_best=3)
    responder.model.serves_retrieval = False
    responder.feedback.record(["Is it raining?"], sent="It is dry.")
    messages = [PAIRS[0][0], "Is it raining?", "And then?"]
    respond, early = responder.model.respond, []

    def respond_after_another_thread(*arguments):
        early.extend(beside.submit(responder.reply, messages, three, drafts=False).result(30))
        return respond(*arguments)

    monkeypatch.setattr(responder.model, "respond", respond_after_another_thread)
    with ThreadPoolExecutor(1) as beside:
        whole = responder.reply(messages, three, explained=False)
    assert [[one.kind for one in answer.replies] for answer in early] == [["past"], ["past"], []]
    for first, later in zip(early, whole, strict=True):
        assert first.replies == [one for one in later.replies if one.kind != "draft"]


def test_the_benchmark_times_a_model_that_drafts(fitted, history, tmp_path, capsys):
    bench = ("bench", "--only", "suggesting", "--history", history, "--suggestions", 1, "--json")
    with pytest.raises(SystemExit, match="a model of `reat fit` that drafts"):
        toy.reat(*bench, "--model", fitted)
    stored = Checkpoint(shutil.copytree(fitted, tmp_path / "model"))
    save_tensors(stored.path, CHECKPOINT, {}, stored.header | {"serves_retrieval": False})
    toy.reat(*bench, "--model", tmp_path / "model")
    start_up, alone, *_, many = json.loads(capsys.readouterr().out)["results"]
    assert alone["peer"]["system"] == "transformers" and alone["speedup"] > 0
    assert start_up["ours"]["value"] > 0 < many["ours"]["value"]


def used(model, sent):
    """Give it approved answers, and replies that agents sent."""
    responder = Responder.load(model)
    responder.approved.add(FAQ)
    for message, reply in sent:
        responder.feedback.record([message], "Oh.", "draft", "edited", reply)
    return model


@pytest.mark.parametrize(("count", "in_place"), [(3, False), (60, True)])
def test_from_keeps_the_answers_and_learns_the_feedback(fitted, tmp_path, count, in_place):
    sent = [(f"Where is {t} for {p}?", f"Ask {p} for {t}.") for t in toy.THINGS for p in toy.PEOPLE]
    earlier = used(shutil.copytree(fitted, tmp_path / "model"), sent[:count])
    toy.reat("index", "remove", earlier, "--reply", sent[1][1])
    out = earlier if in_place else tmp_path / "new"
    toy.reat("fit", "--from", earlier, "--out", out)
    responder = Responder.load(out)
    assert (weights(out) != weights(fitted)) == (count > 50)
    assert responder.answer([sent[0][0]])[0].candidates[0].response == sent[0][1]
    assert shown(responder, FAQ[2][0]) == [("approved", HOURS)]
    assert responder.feedback.counts()["edited"] == count
    assert not holds(out, sent[1][1])


def test_a_model_of_answers_alone_learns_from_conversations_later(history, tmp_path):
    faq, out = write_csv(tmp_path / "faq.csv", FAQ), tmp_path / "model"
    toy.reat("fit", "--answers", faq, "--out", out, "--no-blanks")
    used(out, [("Where is my parcel?", "Ann has it.")])
    toy.reat("fit", history, "--from", out, "--out", out)
    responder = Responder.load(out)
    assert shown(responder, FAQ[2][0]) == [("approved", HOURS)]
    assert responder.answer([PAIRS[0][0]])[0].candidates
    assert shown(responder, "Where is my parcel?") == [("past", "Ann has it.")]


def test_a_lower_case_history_gets_a_recogniser_that_the_model_keeps(fitted, tmp_path, monkeypatch):
    assert not (fitted / "recogniser").exists()
    tagger = toy_hub.name_tagger(tmp_path / "tagger", ["black", "cat"])
    monkeypatch.setattr(names, "RECOGNISER", str(tagger))
    asked, reply = "where do we eat?", "we eat at the black cat"
    pairs = [(asked, reply), *((message, text.lower()) for message, text in PAIRS)]
    history, model = toy.write_tsv(tmp_path / "lower.tsv", pairs), tmp_path / "model"
    toy.reat("fit", history, "--out", tmp_path / "first")
    shutil.rmtree(tagger)
    toy.reat("fit", history, "--from", tmp_path / "first", "--out", model)
    assert "| Recogniser | tagger, revision" in (model / "README.md").read_text()

    responder = Responder.load(model, quiet=False)
    responder.feedback.record([asked], sent=reply)
    assert shown(responder, asked) == [("past", "we eat at the [name]")]
    assert shown(responder, ["is black cat good?", asked]) == [("past", reply)]
    toy.reat("index", "remove", model, "--reply", "we eat at the [name]")
    assert not holds(model, reply)
