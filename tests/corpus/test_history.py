import json
from dataclasses import asdict

import pytest

from onmt_reat.corpus.cleaning import read_clean
from onmt_reat.corpus.conversations import Pair, exchanges
from onmt_reat.corpus.folder import PreparedFolder
from onmt_reat.corpus.history import Kinship, chained, recent_turns, turns_in_line, with_history
from onmt_reat.corpus.reading import Source
from onmt_reat.corpus.sequences import BOS
from onmt_reat.retrieval.index import Index
from onmt_reat.workflows.prepare_settings import PrepareSettings


def messages(conversation, context):
    return [pair.message for pair in with_history(conversation, context)]


def test_history_without_roles():
    assert messages(exchanges("abcde"), 2) == ["a", "a\tb", "a\tb\tc", "b\tc\td"]
    assert messages(exchanges("abbc"), 1) == ["a", "a\tb", "b\tb"]


def test_history_with_roles():
    conversation = [Pair("hi", "tea?"), Pair("yes", "milk?"), Pair("yes", "done")]
    assert messages(conversation, 3) == ["hi", "hi\ttea?\tyes", "tea?\tyes\tmilk?\tyes"]


def test_history_keeps_a_masked_opening_and_a_returned_greeting(tmp_path):
    said = ["Hi from a@example.com", "Hello", "Hello", "Hello", "Bye"]
    turns = [{"role": ("assistant", "user")[n % 2], "content": t} for n, t in enumerate(said)]
    (tmp_path / "chat.jsonl").write_text(json.dumps({"messages": turns}))
    settings = asdict(PrepareSettings(context=2, min_response_words=0))
    assert read_clean([Source(tmp_path / "chat.jsonl")], settings) == [
        [("Hi from [email]\tHello", "Hello"), ("Hello\tHello\tHello", "Bye")]
    ]


def test_a_long_conversation_still_finds_other_documents(tmp_path):
    dialogues = [[Pair(f"w{n} w{n} turn {t}", "r") for t in range(60)] for n in range(3)]
    Index.build(tmp_path, [pair for pairs in dialogues for pair in pairs])
    index = Index(tmp_path)
    (found,) = index.search(["w0 w0 turn 5"], 10, True, Kinship(dialogues))
    assert len(found) == 10
    assert min(found) >= 60
    assert index.search(["x " * 2000 + "\tw2 7"], 1, False) == [[127]]


def test_comments_on_a_post_are_not_each_others_history():
    assert messages([Pair("post", "one"), Pair("post", "two")], 2) == ["post", "post"]


def test_consecutive_rows_are_chained():
    rows = [[Pair(*texts)] for texts in ["ab", "bc", "xy", "yz", ("q", ""), ("", "r")]]
    assert [len(conversation) for conversation in chained(rows)] == [2, 2, 1, 1]


@pytest.mark.parametrize(
    ("message", "context", "turns"),
    [
        ("a\tb", 2, ["a\tb"]),
        (["a", "b", "c"], 0, ["c"]),
        (["a", "b", " ", "c"], 1, ["b", "c"]),
        (["a", ""], 2, [""]),
        ([], 2, [""]),
    ],
)
def test_recent_turns(message, context, turns):
    assert recent_turns(message, context) == turns


def test_a_line_padded_by_a_spreadsheet_ends_with_its_message():
    assert turns_in_line("a\tb\t\t", 2) == ["a", "b"]
    assert turns_in_line("a\tb", 0) == ["a\tb"]


@pytest.mark.parametrize("name", ["data", "other_data"])
def test_turns_are_encoded_newest_first(request, name):
    tokenizer = PreparedFolder.open(request.getfixturevalue(name)).tokenizer
    old, new = tokenizer.encode(["Do cooks", "like tea?"])
    assert list(tokenizer.encode(["Do cooks\tlike tea?", "Do cooks"])) == [[*new, BOS, *old], old]
