import numpy as np
import pytest
import sacrebleu
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from onmt_reat.evaluation.metrics import Replies, mean_of, whole
from onmt_reat.evaluation.scoring import TestSet as Bed
from onmt_reat.evaluation.significance import compare, estimate


def scores(texts, **inputs):
    measures = Bed(len(texts), **inputs).measures(texts)
    return {name: whole(measure, len(texts)) for name, measure in measures.items()}


@pytest.mark.parametrize(
    ("replies", "expected"),
    [
        (["", ""], {"dist1": 0, "dist2": 0, "repetition": 0, "top_share": 1, "mean_length": 0}),
        (["a b a b", "a b."], {"unigrams": 3, "bigrams": 3, "dist2": 3 / 7, "repetition": 1 / 2}),
        (["a", "b", "a", "c"], {"dist1": 3 / 4, "dist2": 0, "top_share": 1 / 2}),
        (["低头思故乡", "故乡"], {"dist1": 3 / 4, "dist2": 2 / 4, "mean_length": 2}),
        (["a a"], {"adjusted_distinct": 1 / (2 - 1 / 30_000)}),
    ],
)
def test_hand_worked_values(replies, expected):
    found = scores(replies)
    assert {name: found[name] for name in expected} == pytest.approx(expected)


def test_an_echo_has_most_of_its_words_from_one_turn():
    messages = ["I like Tea.", "I like tea.", "tea is good\tno", "a\tb", "a"]
    replies = ["i like tea too", "tea? I do", "tea is good", "a b", ""]
    assert scores(replies, messages=messages)["echo"] == 2 / 5


def test_an_invented_word_is_in_neither_the_training_responses_nor_the_message():
    replies = ["TEA, 42!", "tea for Ann", "tea for Anna", "teh", "你好 tea"]
    found = scores(replies, messages=["Ann"] * 5, training_responses=["tea for", "For tea teh"])
    assert found["invented"] == 2 / 5


def test_originality_and_copying_see_through_tokenisation():
    candidates = [["no"], ["x", "Yes, sir."], [], []]
    found = scores(
        ["Yes , sir .", "Yes, sir.", "new", ""],
        training_responses=["Yes, sir."],
        candidates=candidates,
    )
    assert (found["originality"], found["copied"]) == (1 / 2, 1 / 4)


def test_bleu_and_chrf_are_sacrebleus_against_each_messages_references():
    replies = ["the cat sat on the mat", "dogs bark at night", ""]
    references = [["no", "the cat sat on a mat"], ["dogs bark at the night"], ["hello"]]
    streams = [["no", "dogs bark at the night", "hello"], ["the cat sat on a mat", None, None]]
    found = scores(replies, references=references)
    assert found["chrf"] == sacrebleu.corpus_chrf(replies, streams).score > 0
    assert found["bleu"] == sacrebleu.corpus_bleu(replies, streams).score > 0


@given(
    st.lists(st.tuples(st.text("ab ", max_size=9).map(str.strip), st.integers(0, 3)), min_size=1)
)
def test_counting_a_reply_twice_is_listing_it_twice(items):
    items.append(("a b", 1))
    texts, counts = zip(*items, strict=True)
    listed = [text for text, count in items for _ in range(count)]
    measures = Bed(len(texts), references=[["a b a"]] * len(texts)).measures(texts)
    found = {name: measure(np.array(counts)) for name, measure in measures.items()}
    assert found == pytest.approx(scores(listed, references=[["a b a"]] * len(listed)))


def test_the_interval_of_a_mean_is_the_textbook_one():
    values = np.random.default_rng(0).normal(5, 2, 900)
    textbook = stats.norm.interval(0.95, values.mean(), stats.sem(values))
    assert estimate(mean_of(values), 900)[1:] == pytest.approx(textbook, abs=0.015)


def test_the_interval_of_dist2_holds_the_score():
    value, low, high = estimate(Replies([f"w{n} x{n % 50} y" for n in range(300)]).distinct(2), 300)
    assert low < value < high


def test_paired_tests_agree_with_the_textbook():
    random = np.random.default_rng(0)
    shared = random.normal(0, 5, 400)
    first, second = shared + random.normal(0.1, 1, 400), shared + random.normal(0, 1, 400)
    found = compare(mean_of([*first, *second]), 400)
    assert found.permutation_p == pytest.approx(stats.ttest_rel(first, second).pvalue, abs=0.04)
    assert compare(mean_of([*first, *first]), 400) == (0, 1, 1)
    assert max(compare(mean_of([*first + 1, *second]), 400)[1:]) < 0.002


def test_paired_tests_of_dist2_hold_their_level(monkeypatch):
    monkeypatch.setattr("onmt_reat.evaluation.significance.RESAMPLES", 100)
    random = np.random.default_rng(0)
    outputs = ([" ".join(map(str, random.zipf(1.3, 6))) for _ in range(400)] for _ in range(60))
    chance = np.array([compare(Replies(both).distinct(2), 200) for both in outputs])
    assert max((chance[:, 1:] < 0.05).mean(0)) < 0.13


def test_dist2_is_an_opennmt_scorer():
    from onmt.scorers import build_scorers, get_scorers_cls

    scorer = build_scorers(None, get_scorers_cls(["DIST2"]))["DIST2"]["scorer"]
    assert scorer.compute_score(["a b a b", "a b."], ["x", "y"]) == 3 / 7
