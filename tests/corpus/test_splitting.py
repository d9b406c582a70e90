import logging
from collections import Counter

import pytest
import toy

from onmt_reat.corpus.reading import PairSource
from onmt_reat.corpus.splitting import build_splits
from onmt_reat.errors import ReatError

LONG = "one two three four five"


def splits_of(folder, seed=1, **pairs):
    sources = {name: PairSource(toy.write_tsv(folder / name, rows)) for name, rows in pairs.items()}
    return build_splits(sources, min_words=5, seed=seed)


@pytest.mark.parametrize("seed", range(3))
def test_drawn_splits_share_no_message_and_lose_no_pair(tmp_path, seed):
    pairs = toy.small_talk() * 2
    splits = splits_of(tmp_path, seed, train=pairs)
    messages = [{pair.message for pair in split} for split in splits.values()]
    assert [len(found) for found in messages] == [172, 10, 10]
    assert len(set.union(*messages)) == 192
    assert Counter(pair for split in splits.values() for pair in split) == Counter(pairs)


def test_what_is_dropped_is_counted_by_cause(tmp_path, caplog):
    kept = [("a", LONG), ("b", "Yes, I do."), ("c", "我今天很想吃火锅"), ("d", LONG)]
    dropped = [("e", "only four words here"), ("f", "今天天气不错"), ("", LONG), ("g", ""), ("", "")]
    with caplog.at_level(logging.INFO, "onmt_reat"):
        splits = splits_of(tmp_path, train=kept + dropped)
    assert sorted(pair for split in splits.values() for pair in split) == kept
    for said in ("words): 2", "empty message: 1", "empty response: 1", "blank line: 1"):
        assert said in caplog.text


def test_given_held_out_pairs_lose_the_messages_of_training(tmp_path):
    train, valid = [("a", LONG), ("b", LONG)], [("a", LONG), ("c", LONG), ("d", LONG)]
    splits = splits_of(tmp_path, train=train, valid=valid, test=[("b", LONG), ("d", LONG)])
    assert splits == {"train": train, "valid": [("c", LONG)], "test": [("d", LONG)]}


@pytest.mark.parametrize(
    ("pairs", "cause"),
    [
        ([], "the file is empty"),
        ([("a", "no"), ("b", "yes")], "--min-response-words"),
        ([("a", LONG), ("a", LONG + "!")], r"too few distinct training messages \(1\)"),
    ],
)
def test_unusable_corpora_are_refused(tmp_path, pairs, cause):
    with pytest.raises(ReatError, match=cause):
        splits_of(tmp_path, train=pairs)
