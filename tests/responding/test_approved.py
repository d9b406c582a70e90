import io
import json
import sqlite3
import sys
from contextlib import closing

import pytest

from onmt_reat import ReatError, Responder, SearchSettings

import toy
from toy_team import FAQ, HOURS, SHIPPING, shown, write_csv


def test_answers_alone_make_a_model_that_suggests_them_word_for_word(faq):
    responder = Responder.load(faq)
    found, unfit, empty = responder.reply(["the delivery fee please", "Who won world cup?", " "])
    (reply,) = found.replies
    assert (reply.kind, reply.text, reply.sources) == ("approved", SHIPPING, [FAQ[1][0]])
    assert (unfit.replies, unfit.quiet) == ([], "no approved answer fits the message")
    assert (empty.replies, empty.quiet) == ([], "the message is empty")
    assert responder.reply([]) == []
    assert shown(responder, ["Reset my password", "Done.", "which hours are you OPEN"], 3) == [
        ("approved", HOURS)
    ]
    responder.warm_up(SearchSettings())


def test_a_question_is_found_at_the_end_of_a_long_mail(faq):
    story = (
        "Dear team, hope well. I have been customer for years and moved house last spring. " * 30
    )
    assert shown(Responder.load(faq), story + "How much does shipping cost?")[0][1] == SHIPPING


def test_changes_by_another_process_count_from_the_next_message(faq, tmp_path):
    responder, question = Responder.load(faq), "What is the delivery fee?"
    assert shown(responder, question) == [("approved", SHIPPING)]
    new = write_csv(tmp_path / "new.csv", [(question, "first"), (question.upper(), "It is $9.")])
    toy.reat("answers", "add", faq, new)
    assert shown(responder, question) == [("approved", "It is $9.")]
    assert [(one.id, len(one.questions)) for one in responder.approved.list()] == [
        (number, 1) for number in (1, 2, 3, 4)
    ]
    with pytest.raises(SystemExit, match="no approved answer 9; nothing was removed"):
        toy.reat("answers", "remove", faq, 4, 9)
    assert toy.run("reat", "answers", "remove", faq, 1, 2, 3, 4).returncode == 0
    assert shown(responder, question) == []
    assert responder.approved.add([(question, "again")])[0].id == 5


def test_the_list_can_be_read_and_read_back(faq, words, tmp_path, capsys):
    toy.reat("answers", "list", faq)
    assert f"2\t{HOURS}\n\t  Q: Which hours are you open?\n" in capsys.readouterr().out
    toy.reat("answers", "list", faq, "--json")
    (tmp_path / "all.json").write_text(capsys.readouterr().out)
    assert json.loads((tmp_path / "all.json").read_text())[0]["answer"] == SHIPPING
    toy.reat("fit", "--answers", tmp_path / "all.json", "--encoder", words, "--out", tmp_path / "m")
    assert Responder.load(tmp_path / "m").approved.list() == Responder.load(faq).approved.list()


@pytest.mark.parametrize(
    ("pairs", "cause"),
    [
        ([("fine", "fine"), ("Why?", " ")], "'Why\\?' has no answer"),
        ([("fine", "fine"), ("", "Because.")], "has no question"),
        ([("long", "x" * 10_001)], "over 10,000 characters"),
        ([], "no question and answer"),
    ],
)
def test_a_bad_file_adds_nothing(faq, tmp_path, pairs, cause):
    with pytest.raises(SystemExit, match=f"bad.csv.*{cause}"):
        toy.reat("answers", "add", faq, write_csv(tmp_path / "bad.csv", pairs))
    assert len(Responder.load(faq).approved.list()) == 3


def test_they_come_before_a_models_own_replies_and_survive_export(helper, words, tmp_path):
    answers = write_csv(tmp_path / "faq.csv", [("Do cooks like tea?", "Ask Ann for 2 cups.")])
    toy.reat("answers", "add", helper, answers, "--encoder", words)
    toy.reat("export", helper, "--out", tmp_path / "copy")
    first, second = shown(Responder.load(tmp_path / "copy"), "Do cooks like tea?", 2)
    assert (first, second[0]) == (("approved", "Ask Ann for 2 cups."), "draft")
    assert "Ann" not in toy.translate(helper, tmp_path, ["Do cooks like tea?"])[0]
    with pytest.raises(SystemExit, match="which REAT wrote"):
        toy.reat("export", helper, "--out", helper / "team" / "inside")


def test_a_model_of_answers_alone_meets_the_other_commands(faq, tmp_path, monkeypatch, capsys):
    toy.reat("export", faq, "--out", tmp_path / "copy")
    monkeypatch.setattr(sys, "stdin", io.StringIO("Which hours are you open?\nvolcanoes erupt\n"))
    capsys.readouterr()
    toy.reat("chat", tmp_path / "copy")
    said = capsys.readouterr()
    assert said.out == f"{HOURS}  (approved)\n\n"
    assert "no suggestion: no approved answer fits" in said.err
    with pytest.raises(SystemExit, match="approved answers alone"):
        toy.translate(faq, tmp_path, ["hello"])
    with pytest.raises(SystemExit, match="approved answers alone"):
        toy.reat("index", "add", faq, write_csv(tmp_path / "new.csv", FAQ))
    with pytest.raises(SystemExit, match="exists"):
        toy.reat("fit", "--answers", tmp_path / "new.csv", "--out", faq)
    with pytest.raises(SystemExit, match="give files of conversations"):
        toy.reat("fit", "--out", tmp_path / "nothing")


def test_a_newer_or_damaged_database_is_refused_in_one_line(faq):
    path = faq / "team" / "team.sqlite"
    with closing(sqlite3.connect(path)) as database:
        database.execute("PRAGMA user_version = 99")
    with pytest.raises(ReatError, match="format 99.*upgrade"):
        Responder.load(faq).reply(["hello"])
    path.write_bytes(b"not a database" * 100)
    with pytest.raises(ReatError, match="team.sqlite: file is not a database"):
        Responder.load(faq).reply(["hello"])
