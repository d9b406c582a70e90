"""With vectors that are placed by hand."""

import numpy as np

from onmt_reat.responding.matching import ENCODER, Matcher, Scale


def first(answers, message):
    def unit(rows):
        return np.array(rows, float) / np.linalg.norm(rows, axis=1, keepdims=True)

    questions = [["question"] * len(own) for own in answers]
    matcher = Matcher(questions, list(map(unit, answers)), Scale(ENCODER, 0.0))
    (found,) = matcher.match(["zzz"], lambda texts: unit([message] * len(texts)))
    return found[0] if found else None


def test_a_lone_answer_fits_what_is_near_and_nothing_else():
    assert first([[[1, 0]]], [1, 0.2]).confidence > 0.9
    assert first([[[1, 0]]], [0.2, 1]) is None


def test_what_varies_among_one_answers_questions_counts_for_less():
    # The last axis is wording. By its cosine, the message is nearer to the second answer.
    answers = [[[1, 0, 1], [1, 0, -1]] * 3, [[0, 1, 1]] * 6]
    assert first(answers, [1, 0.6, 1]).answer == 0


def test_of_two_answers_as_near_the_one_in_a_crowd_loses():
    crowd = [[[1, 0, 0]], [[1, 0, 0.5]], [[1, 0, -0.5]]]
    assert first([*crowd, [[0, 1, 0]]], [1, 0.98, 0]).answer == 3


def test_confidence_falls_when_two_answers_are_as_near():
    answers = [[[1, 0]], [[0, 1]]]
    assert first(answers, [1, 1]).confidence < 0.7 < first(answers, [1, 0.1]).confidence


def test_a_weak_match_is_not_sure_for_want_of_a_runner_up():
    for answers in ([[[1, 0, 0]]], [[[1, 0, 0]], [[0, 1, 0]]]):
        assert first(answers, [0.38, 0, 0.92]).confidence < 0.6


def test_a_shortlist_finds_what_weighing_every_answer_would(monkeypatch):
    rng = np.random.default_rng(0)
    topics = rng.normal(size=(40, 64))
    points = topics[rng.integers(40, size=600)] + 0.7 * rng.normal(size=(600, 64))
    messages = points[:30] + 0.5 * rng.normal(size=(30, 64))
    answers = points[:, None].tolist()
    short = [first(answers, message) for message in messages]
    monkeypatch.setattr("onmt_reat.responding.matching._SHORTLIST", len(answers))
    assert [one.answer for one in short] == list(range(30))
    assert np.allclose(short, [first(answers, message) for message in messages], atol=0.01)
