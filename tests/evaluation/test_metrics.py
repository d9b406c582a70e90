import pytest
import sacrebleu

from onmt_reat.evaluation.metrics import chrf, distinct, repetition


@pytest.mark.parametrize(
    ("replies", "dist1", "dist2", "repeating"),
    [
        ([], 0, 0, 0),
        (["", ""], 0, 0, 0),
        (["a b a b", "a b."], 3 / 7, 3 / 7, 1 / 2),
        (["a", "b"], 1, 0, 0),
        (["低头思故乡", "故乡"], 3 / 4, 2 / 4, 0),
    ],
)
def test_hand_worked_values(replies, dist1, dist2, repeating):
    found = distinct(replies, 1), distinct(replies, 2), repetition(replies)
    assert found == pytest.approx((dist1, dist2, repeating))


def test_chrf_takes_each_messages_own_references():
    replies = ["the cat sat", "dogs bark"]
    found = chrf(replies, [["no", "zzz", "the cat sits"], ["dogs barked"]])
    assert found == sacrebleu.corpus_chrf(replies, [["the cat sits", "dogs barked"]]).score
