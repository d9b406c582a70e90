"""Blanks, and silence."""

import json
from dataclasses import asdict

import pytest

from onmt_reat import Responder, SearchSettings
from onmt_reat.models.texts import Response
from onmt_reat.responding.screening import is_mostly_blanks

import toy
from toy_team import shown

ASKED = "Do cooks like tea?"
PAST = ("Do cooks like tea, asks Mrs Quigley?", "Order 88213 costs $237 at Harrods today.")


def writing(monkeypatch, responder, *texts):
    """Have the model's search find these, best first."""

    def respond(prompts, settings, *_):
        found = [Response(text.removesuffix("..."), not text.endswith("...")) for text in texts]
        return [found[: settings.n_best] for _ in prompts]

    monkeypatch.setattr(responder.model, "respond", respond)


def test_no_part_of_an_lstms_answer_shows_another_customers_details(helper, tmp_path):
    toy.reat("index", "add", helper, toy.write_tsv(tmp_path / "new.tsv", [PAST]))
    message = "Mrs asks"
    (plain,) = Responder.load(helper, blanks=False, quiet=False).reply([message])
    (answer,) = Responder.load(helper, quiet=False).reply([message])
    assert answer.candidates[0].response == "Order [number] costs [price] at [name] today."
    for detail in ("88213", "237", "Harrods", "Quigley"):
        texts = [json.dumps(asdict(one), default=str) for one in (plain, answer)]
        assert detail in texts[0]
        assert detail not in json.dumps(json.loads(texts[1], parse_float=lambda _: 0))
    before, after = (one.replies[0].attention.candidates[0] for one in (plain, answer))
    assert after.word_weights == before.word_weights
    assert "[…]" in after.words and "today" in after.words


def test_what_the_conversation_an_answer_or_a_term_holds_stays(
    helper, words, tmp_path, monkeypatch
):
    responder = Responder.load(helper, terms=["Harrods"])
    writing(monkeypatch, responder, "Order 88213 costs $237 at Harrods for 2 of us.")
    assert shown(responder, ASKED)[0][1] == (
        "Order [number] costs [price] at Harrods for [number] of us."
    )
    responder.approved.add([(ASKED, "It is 237 dollars.")], str(words))
    assert shown(responder, ["It is order 88213, for two people", "Go on.", ASKED], 2)[1][1] == (
        "Order 88213 costs $237 at Harrods for 2 of us."
    )


def test_onmt_translate_is_exact_unless_asked_for_blanks(helper, tmp_path, monkeypatch):
    from onmt_reat.responding.model import TrainedModel

    said = [Response("Ann and Bob pay $5.")]
    monkeypatch.setattr(TrainedModel, "respond", lambda _, prompts, *a: [said] * len(prompts))
    assert toy.translate(helper, tmp_path, [ASKED, ""]) == [said[0].text] * 2
    options = ("-reat_blanks", "-reat_terms", "Bob")
    assert toy.translate(helper, tmp_path, [ASKED], *options) == ["[name] and Bob pay [price]."]


def test_a_flawed_reply_gives_way_to_the_next_or_to_silence(exported, monkeypatch):
    responder = Responder.load(exported)
    flawed = ["Yes they do they do.", ASKED, "Everybody I know..."]
    writing(monkeypatch, responder, *flawed, "Everybody I know enjoys jazz.")
    assert shown(responder, ASKED) == [("draft", "Everybody I know enjoys jazz.")]
    writing(monkeypatch, responder, *flawed)
    assert responder.reply([ASKED])[0].quiet == "no reply was good enough"
    assert responder.reply([ASKED], SearchSettings(max_length=3))[0].text == "Everybody I know"
    assert responder.reply(["\u200b"])[0].quiet == "the message is empty"
    assert responder.answer([ASKED])[0].text == flawed[0]


def test_replies_that_blanks_make_the_same_are_one(exported, monkeypatch):
    responder = Responder.load(exported)
    writing(monkeypatch, responder, "It costs $5.", "It costs $6.", "$7, Ann")
    assert shown(responder, ASKED, 3) == [("draft", "It costs [price].")]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("[name], [address].", True),
        ("It is [price].", False),
        ("价格是[price]。", False),
        ("?", False),
    ],
)
def test_mostly_blanks(text, expected):
    assert is_mostly_blanks(text) is expected
