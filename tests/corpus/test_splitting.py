import logging
from collections import Counter
from dataclasses import asdict

import pytest

from onmt_reat.corpus.cleaning import read_clean
from onmt_reat.corpus.conversations import exchanges
from onmt_reat.corpus.reading import Source
from onmt_reat.corpus.splitting import build_splits
from onmt_reat.errors import ReatError
from onmt_reat.workflows.prepare_settings import PrepareSettings

import toy

LONG = "one two three four five"


def splits_of(folder, seed=1, **pairs):
    sources = {
        name: Source(toy.write_tsv(folder / f"{name}.tsv", rows)) for name, rows in pairs.items()
    }
    settings = asdict(PrepareSettings())
    return build_splits({name: read_clean([s], settings) for name, s in sources.items()}, seed)


@pytest.mark.parametrize("seed", range(3))
def test_drawn_splits_share_no_message_and_lose_no_pair(tmp_path, seed):
    pairs = toy.small_talk() * 2
    splits = splits_of(tmp_path, seed, train=pairs)
    messages = [{pair.message for pair in split} for split in splits.values()]
    assert [len(found) for found in messages] == [172, 10, 10]
    assert len(set.union(*messages)) == 192
    assert Counter(pair for split in splits.values() for pair in split) == Counter(pairs)


def test_what_is_dropped_is_counted_by_cause(tmp_path, caplog):
    kept = [("a", LONG), ("b", "Yes, I do."), ("c", "我今天很想和你吃火锅"), ("d", LONG)]
    dropped = [
        ("e", "only four words here"),
        ("f", "今天天气不错"),
        ("", LONG),
        ("g", ""),
        ("", ""),
    ]
    with caplog.at_level(logging.INFO, "onmt_reat"):
        splits = splits_of(tmp_path, train=kept + dropped)
    assert sorted(pair for split in splits.values() for pair in split) == kept
    for said in ("words): 2", "empty message: 1", "empty response: 1", "sample: a  ->  one two"):
        assert said in caplog.text


def test_given_held_out_pairs_lose_the_messages_of_training(tmp_path):
    train, valid = [("a", LONG), ("b", LONG)], [("a", LONG), ("c", LONG), ("d", LONG)]
    splits = splits_of(tmp_path, train=train, valid=valid, test=[("b", LONG), ("d", LONG)])
    assert splits == {"train": train, "valid": [("c", LONG)], "test": [("d", LONG)]}


@pytest.mark.parametrize(
    ("pairs", "cause"),
    [
        ([], "it is empty"),
        ([("a", "no"), ("b", "yes")], "--min-response-words"),
        ([("a", LONG), ("a", LONG + "!")], r"too few distinct training messages \(1\)"),
    ],
)
def test_unusable_corpora_are_refused(tmp_path, pairs, cause):
    with pytest.raises(ReatError, match=cause):
        splits_of(tmp_path, train=pairs)


def test_conversations_stay_whole_but_for_messages_that_training_has(caplog):
    conversations = [exchanges(["hello", f"{n} a", f"{n} b", f"{n} c"]) for n in range(100)]
    with caplog.at_level(logging.INFO, "onmt_reat"):
        splits = build_splits({"train": conversations}, seed=1)
    owners = [Counter(pair.response.split()[0] for pair in split) for split in splits.values()]
    assert [sorted(found.values()) for found in owners] == [[3] * 90, [2] * 5, [2] * 5]
    assert len(set().union(*owners)) == 100
    assert caplog.text.count("dropped 5 pairs whose message is in another split") == 2


@pytest.mark.parametrize("copies", [1, 50])
def test_one_conversation_or_many_alike_are_split_by_message(copies):
    splits = build_splits({"train": [exchanges("abcdefg")] * copies}, seed=1)
    assert [len(split) for split in splits.values()] == [4 * copies, copies, copies]
