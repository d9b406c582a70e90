import random
from itertools import product

import numpy as np
import pytest

from onmt_reat import Responder
from onmt_reat.corpus.conversations import Pair
from onmt_reat.responding.topics import Topics

import toy
from toy_team import shown

OFF_TOPIC = "How do volcanoes erupt?"
BOOKINGS = [
    Pair(f"{opening} {action} my {thing} {day}", f"Your {thing} is ready, what else can I do?")
    for opening, action, thing, day in product(
        ("I want to", "how do I", "can you"),
        ("book", "move", "cancel"),
        ("table", "room", "flight"),
        ("for today", "for tomorrow", "in town"),
    )
]


@pytest.mark.parametrize(
    ("turns", "expected"),
    [
        (["Can you cancel my flight?"], True),
        (["Book my room for Rajesh Patel in Ulan Bator, 14:30, AB1234, [phone]"], True),
        (["Yes please"], True),
        (["Which one?", "the cheaper suite"], True),
        (["Would a hammock or a sofa suit?", "I want to book a hammock"], True),
        (["Our boiler burst and flooded every cellar. " * 9 + "Can you move my room?"], True),
        (["the cheaper suite"], False),
        (["Delete my account"], False),
        ([OFF_TOPIC], False),
        (["Book my table", "It is ready.", "who won the world cup final"], False),
        (["火山为什么会喷发"], False),
    ],
)
def test_a_narrow_history_covers_its_own_topics(turns, expected):
    assert Topics(BOOKINGS).covers(turns) is expected


def test_a_short_history_is_not_taken_for_a_broad_one():
    nouns = ["".join(letters) for letters in product("bdfgklmnps", "aei")]
    pairs = [Pair(f"I want to book a {noun}", "It is booked.") for noun in nouns]
    assert not Topics(pairs).covers([OFF_TOPIC])


def test_a_short_and_varied_history_is_told_by_meaning():
    def encode(texts):  # What is about a bike is alike, and all else is unrelated.
        places = [0 if "bike" in text else 1 + axes.setdefault(text, len(axes)) for text in texts]
        return np.eye(99)[places]

    axes = {}
    words = ["".join(letters) for letters in product("bdfgklmnps", "aei")]
    pairs = [Pair(f"tell me, a bike {word} {word}x {word}y", "Yes.") for word in words]
    assert Topics(pairs).covers(["Tell me a joke"])
    covers = Topics(pairs, encode=encode).covers
    assert not covers(["Tell me a joke"])
    assert covers(["Mend my bike"])
    assert covers(["Hello!"])
    assert covers(["Which one?", "the blue one"])
    assert Topics(BOOKINGS, encode=pytest.fail).covers(["Can you cancel my flight?"])


def test_talk_of_anything_is_never_off_topic():
    draw = random.Random(0)
    vocabulary = ["".join(letters) for letters in product("bdfgklmnps", "aeiou", repeat=2)]
    texts = [" ".join(draw.choices(vocabulary, k=6)) for _ in range(600)]
    assert Topics(list(map(Pair, texts[::2], texts[1::2]))).covers([OFF_TOPIC])


def test_a_model_is_quiet_until_its_index_has_the_topic(helper, tmp_path):
    responder = Responder.load(helper)
    (answer,) = responder.reply([OFF_TOPIC])
    assert (answer.replies, answer.candidates) == ([], [])
    assert answer.quiet == "the message is unlike any that the team has answered"
    assert shown(Responder.load(helper, quiet=False), OFF_TOPIC)
    assert toy.translate(helper, tmp_path, [OFF_TOPIC])[0]
    added = [("How often do volcanoes erupt?", "Most volcanoes seldom erupt, and how!")]
    toy.reat("index", "add", helper, toy.write_tsv(tmp_path / "new.tsv", added))
    assert responder.reply([OFF_TOPIC])[0].candidates
