import asyncio

import pytest
from hypothesis import given
from hypothesis import strategies as st

from onmt_reat.corpus.text import count_words, normalise
from onmt_reat.responding.results import SILENCE, Answer
from onmt_reat.serving.shortening import answers_to_ends, shortened

STORY = "It rained all day long. " * 40


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Short.\nAs it is", "Short.\nAs it is"),
        (f"Hi. {STORY}Is it open?\nThanks", "Hi. … Is it open? Thanks"),
        (f"{STORY}Is it open? {STORY}Bye.", "Is it open? … Bye."),
        ("今天一直在下雨。" * 40 + "你们明天开门吗？", "你们明天开门吗？"),
        ("هطل المطر طوال اليوم. " * 40 + "هل المتجر مفتوح اليوم؟", "هل المتجر مفتوح اليوم؟"),
    ],
    ids=lambda text: ascii(text[-12:]),
)
def test_questions_and_ends_stay(text, expected):
    assert shortened(text, 8) == expected


def test_a_message_without_full_stops_keeps_its_last_words():
    found = shortened("it rained all day " * 99 + "so are you open", 8)
    assert " it rained all day so are you open".endswith(f" {found}")
    assert found.endswith("so are you open")


@given(st.text("ab ?.\n雨ก。\ud83d", max_size=80), st.integers(1, 9))
def test_any_text_fits_its_limit(text, limit):
    assert count_words(normalise(shortened(text, limit).replace("…", ""))) <= limit


def test_only_what_was_cut_or_unanswered_is_asked_again():
    asked = []

    async def reply(conversations):
        """It reads 30 words, and knows only one question."""
        texts = [turns[-1] for turns in conversations]
        asked.append(len(texts))
        return [
            Answer(text, [SILENCE] * ("open" in text), [], 0, len(text.split()) > 30)
            for text in texts
        ]

    messages = [["Hi"], ["Hello", f"{STORY}Is it open?"], [STORY], ["It rained. " * 9]]
    short, long, unknown, read_whole = asyncio.run(answers_to_ends(messages, reply))
    assert (short.message, short.was_cut) == ("Hi", False)
    assert long.message.endswith("Is it open?") and len(long.message.split()) <= 30
    assert long.was_cut and unknown.was_cut
    assert (read_whole.message, read_whole.was_cut) == (messages[3][0], False)
    assert asked[:2] == [4, 2]


def test_without_drafts_silence_is_no_reason_to_read_less():
    asked = []

    async def reply(conversations):
        asked.extend(turns[-1] for turns in conversations)
        return [Answer(turns[-1], [], [], 0, False) for turns in conversations]

    message = "It rained. " * 20
    asyncio.run(answers_to_ends([[message]], reply, insists=False))
    assert asked == [message]
    asyncio.run(answers_to_ends([[message]], reply))
    assert asked[-1] == shortened(message, 16) != message


@pytest.mark.parametrize(("words_read", "limits"), [(100, [100]), (40, [100, 40])])
def test_a_long_message_gets_no_shorter_than_the_model_needs(words_read, limits):
    asked, message = [], f"{STORY}Is it open?"

    async def reply(conversations):
        ((text,),) = conversations
        asked.append(text)
        return [Answer(text, [SILENCE], [], 0, len(text.split()) > words_read)]

    (answer,) = asyncio.run(answers_to_ends([[message]], reply))
    assert asked == [shortened(message, limit) for limit in limits]
    assert answer.was_cut and answer.message == asked[-1]
