"""A model that must read an earlier turn, through every interface."""

import io
import json
import shutil
import sys
from itertools import chain, pairwise

import pytest

from onmt_reat import Responder
from onmt_reat.corpus.folder import PreparedFolder
from onmt_reat.retrieval.candidates import CandidateFile

import toy

YES = "Yes, please"
DIALOGUES = [
    [f"We are {people}.", f"Would {people} like some {thing}?", YES, f"Here is your {thing}."]
    for people in toy.PEOPLE
    for thing in toy.THINGS
]
TEA, SOUP = (["We are cooks.", f"Would cooks like some {thing}?", YES] for thing in ("tea", "soup"))


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("context")
    # One dialogue in seven is held out. Only the order of the rows shows the dialogues.
    valid, test = DIALOGUES[::14], DIALOGUES[7::14]
    train = [turns for turns in DIALOGUES if turns not in valid + test]
    train, valid, test = (
        toy.write_tsv(folder / f"{name}.tsv", chain(*map(pairwise, dialogues)))
        for name, dialogues in (("train", train), ("valid", valid), ("test", test))
    )
    data = toy.prepare(train, folder / "data", "--valid", valid, "--test", test, "--context", 2)
    return toy.train(data, folder / "model", "-train_steps", 120, "-reat_copy", "true")


def test_a_dropped_turn_is_still_history(model):
    pairs = PreparedFolder.open(model.parent / "data").pairs("train")
    assert ("\t".join(TEA), "Here is your tea.") in pairs
    assert YES not in {pair.response for pair in pairs}


def test_no_training_candidate_is_from_the_same_conversation(tmp_path):
    dialogues = [[f"w{n} w{n} turn {turn} of it" for turn in range(5)] for n in range(40)]
    corpus = toy.write_tsv(tmp_path / "pairs.tsv", chain(*map(pairwise, dialogues)))
    folder = PreparedFolder.open(toy.prepare(corpus, tmp_path / "data", "--context", 1))
    messages = folder.messages("train")
    found = CandidateFile.of(folder, "train").retrieve(messages)
    for message, candidates in zip(messages, found, strict=True):
        assert len(candidates) == 2
        assert message.split()[0] not in {one.response.split()[0] for one in candidates}


def test_held_out_replies_follow_from_the_history(model, tmp_path, capsys):
    data = model.parent / "data"
    messages, expected = toy.lines(data / "test.src"), toy.lines(data / "test.tgt")
    assert len(set(expected)) > 3
    assert toy.translate(model, tmp_path, messages) == expected
    capsys.readouterr()
    files = ("--hyp", tmp_path / "replies.txt", "--src", data / "test.src")
    toy.reat("evaluate", *files, "--data", data, "--json")
    assert json.loads(capsys.readouterr().out)["chrf"] == 100


def test_the_python_api_takes_turns(model):
    long_ago = ["unread", "word " * 200, *TEA[1:]]
    tea, soup, cut, typed = Responder.load(model, quiet=False).reply(
        [TEA, SOUP, long_ago, "\t".join(TEA)]
    )
    assert (tea.message, tea.text, soup.text) == (YES, "Here is your tea.", "Here is your soup.")
    assert tea.replies[0].attention.message.words[:5] == ["Yes", ",", "please", "", "Would"]
    assert not cut.was_cut
    assert Responder.load(model).reply([[*TEA, "\u200b"]])[0].message == ""
    assert typed.message == " ".join(TEA)


def test_chat_remembers_until_told_to_forget(model, monkeypatch):
    asked, reply = [], Responder.reply
    monkeypatch.setattr(
        Responder, "reply", lambda self, m, *a, **k: asked.append(m[0]) or reply(self, m, *a, **k)
    )
    monkeypatch.setattr(sys, "stdin", io.StringIO(f"We are cooks.\n{YES}\n/new\nHello\n"))
    toy.reat("chat", model)
    assert [len(turns) for turns in asked] == [1, 3, 1]
    assert asked[1][0] == "We are cooks."
    assert asked[1][1].startswith("Would")


def test_the_server_passes_the_history(model):
    roles = ["system", "assistant", "user", "assistant", "user"]
    chat = [
        {"role": role, "content": text}
        for role, text in zip(roles, ["soup", "x" * 30_000, *TEA], strict=True)
    ]
    with toy.serving(model) as server:
        _, completion = toy.request(server, "/v1/chat/completions", {"messages": chat})
        _, native = toy.request(server, "/v1/replies", {"messages": [SOUP, "Hello"]})
        _, stock = toy.request(server, "/translator/translate", [{"src": "\t".join(TEA)}])
    assert completion["choices"][0]["message"]["content"] == "Here is your tea."
    assert native[0]["replies"][0]["text"] == "Here is your soup."
    assert stock[0][0]["tgt"] == "Here is your tea."


def test_a_removed_reply_leaves_every_history(model, tmp_path):
    data = shutil.copytree(model.parent / "data", tmp_path / "data")
    toy.reat("index", "remove", model, "--data", data, "--reply", TEA[1])
    assert TEA[1] in (model.parent / "data" / "index" / "messages.txt").read_text()
    assert TEA[1] not in (data / "index.1" / "messages.txt").read_text()


def test_context_without_dialogues_is_refused(corpus, tmp_path):
    with pytest.raises(SystemExit, match="--context needs dialogues"):
        toy.prepare(corpus / "train.tsv", tmp_path / "data", "--context", 2)


@pytest.mark.parametrize("count", [1, 2])
def test_a_conversation_is_never_divided_between_splits(tmp_path, count):
    dialogues = [[f"this is turn {turn} of {n}" for turn in range(30)] for n in range(count)]
    corpus = toy.write_tsv(tmp_path / "pairs.tsv", chain(*map(pairwise, dialogues)))
    with pytest.raises(SystemExit, match="--context.* conversations"):
        toy.prepare(corpus, tmp_path / "data", "--context", 1)
