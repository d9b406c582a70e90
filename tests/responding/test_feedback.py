import signal
import subprocess
import sys

import pytest

from onmt_reat import ReatError, Responder

import toy
from toy_team import FAQ, HOURS, holds, shown

BROKEN = "my parcel is broken"
SORRY = "Sorry, Mr Okafor. Order 88213 will be resent, and we will write to okafor@example.com."
BLANKED = "Sorry, [name]. Order [number] will be resent, and we will write to [email]."


@pytest.fixture(params=["faq", "helper"])
def folder(request):
    """With an encoder, and with none."""
    return request.getfixturevalue(request.param)


def test_a_sent_reply_returns_masked_and_with_blanks_until_it_is_dismissed(folder):
    responder = Responder.load(folder)
    Responder.load(folder).feedback.record([BROKEN], "Oh.", "draft", "edited", SORRY)
    assert shown(responder, "my parcel is broken again") == [("past", BLANKED)]
    assert "Order 88213" in shown(responder, "my parcel 88213 is broken")[0][1]
    assert BLANKED not in dict(shown(responder, "Do cooks like tea?", 3)).values()
    assert not holds(folder, "okafor@")
    responder.feedback.record(["my parcel is broken again"], BLANKED, "past", "dismissed")
    assert ("past", BLANKED) not in shown(responder, "my parcel is broken again")
    assert responder.feedback.counts() == {"sent": 0, "edited": 1, "dismissed": 1, "written": 0}


def test_a_reply_that_was_written_with_no_suggestion_is_learnt(faq):
    responder = Responder.load(faq)
    assert shown(responder, BROKEN) == []
    responder.feedback.record([BROKEN], sent=SORRY)
    assert shown(responder, "my parcel is broken again") == [("past", BLANKED)]
    assert [pair.message for pair in responder.feedback.pairs()] == [BROKEN]
    toy.reat("index", "remove", faq, "--reply", BLANKED)
    assert not holds(faq, "88213")


def test_an_edit_replaces_the_reply_that_it_corrects(faq):
    responder = Responder.load(faq)
    responder.feedback.record([BROKEN], "We will resend it.", "draft", "sent")
    responder.feedback.record(
        [BROKEN], "We will resend it.", "past", "edited", "We will refund it."
    )
    assert shown(responder, BROKEN, 3) == [("past", "We will refund it.")]
    assert [pair.response for pair in responder.feedback.pairs()] == ["We will refund it."]


@pytest.mark.parametrize(("action", "sent"), [("dismissed", None), ("edited", "We refund it.")])
def test_a_reply_that_was_refused_with_its_blanks_is_not_learnt(faq, action, sent):
    feedback, other = Responder.load(faq).feedback, SORRY.replace("88213", "forms")
    feedback.record([BROKEN], sent=SORRY)
    feedback.record([BROKEN], sent=other)
    feedback.record([BROKEN], BLANKED, "past", action, sent)
    first, *rest = (pair.response for pair in feedback.pairs())
    assert "Order forms" in first
    assert rest == ([sent] if sent else [])


def test_a_short_follow_up_needs_a_like_turn_before_it(faq):
    responder = Responder.load(faq)
    responder.feedback.record(["Shall I cancel order?", "yes please"], "Done.", "draft", "sent")
    assert shown(responder, ["shall I cancel my order", "Yes, please"]) == [("past", "Done.")]
    assert shown(responder, ["Reset password?", "yes please"]) == []
    assert shown(responder, "yes please") == []


def test_a_withdrawn_answer_does_not_live_on_in_the_feedback(faq):
    responder = Responder.load(faq)
    responder.feedback.record([FAQ[2][0]], HOURS, "approved", "sent")
    assert len(responder.feedback.pairs()) == 1
    responder.approved.remove([2])
    assert shown(responder, FAQ[2][0]) == responder.feedback.pairs() == []


@pytest.mark.parametrize("named", [SORRY, BLANKED])
def test_index_remove_erases_it_for_good(folder, named):
    responder = Responder.load(folder)
    responder.feedback.record([BROKEN], "Oh.", "draft", "edited", SORRY)
    assert shown(responder, BROKEN) == [("past", BLANKED)]
    toy.reat("index", "remove", folder, "--reply", named)
    assert not holds(folder, "88213")
    responder.feedback.record([BROKEN], SORRY, "past", "sent")
    assert not holds(folder, "88213")
    assert ("past", BLANKED) not in shown(responder, BROKEN)
    assert sum(responder.feedback.counts().values()) == 2


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ((["hi"], "Hello", "human", "sent"), "kind"),
        ((["hi"], "Hello", "draft", "liked"), "action"),
        ((["hi"], "Hello", "draft", "edited"), "needs the sent text"),
        ((["hi"], "Hello", "draft", "dismissed", "Bye"), "dismissed one has none"),
        ((["hi"], None, "draft", "sent", "Bye"), "and the suggestion"),
        ((["hi"], "Hello", "draft", "written", "Bye"), "has no suggestion"),
        ((["hi"], None, None, "written", " "), "needs the sent text"),
        (([], "Hello", "draft", "sent"), "needs a message"),
        ((["hi"], "x" * 20_001, "draft", "sent"), "over 20,000"),
    ],
)
def test_bad_feedback_is_refused(faq, given, cause):
    feedback = Responder.load(faq).feedback
    with pytest.raises(ReatError, match=cause):
        feedback.record(*given)
    assert not any(feedback.counts().values())


def test_a_kill_during_a_write_keeps_all_that_was_written_before(faq):
    Responder.load(faq).feedback.record([BROKEN], "We will resend it.", "draft", "sent")
    script = """if True:
        import os, pathlib, sys
        from onmt_reat.storage.team import TeamStore
        with TeamStore(pathlib.Path(sys.argv[1])).writing() as database:
            database.execute("PRAGMA cache_size = 1")  # So that the file itself changes.
            database.execute("DELETE FROM answers")
            database.execute("UPDATE feedback SET sent = zeroblob(2000000)")
            os.kill(os.getpid(), 9)"""
    assert subprocess.run([sys.executable, "-c", script, faq]).returncode == -signal.SIGKILL
    assert (faq / "team" / "team.sqlite-journal").exists()
    responder = Responder.load(faq)
    assert shown(responder, BROKEN) == [("past", "We will resend it.")]
    assert len(responder.approved.list()) == 3
