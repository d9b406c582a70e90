import pickle
import re

import pytest

from onmt_reat import ReatError
from onmt_reat.corpus.details import Blanker
from onmt_reat.corpus.details.recognition import Recogniser, everyday_words, needs_recogniser
from onmt_reat.models.pretrained.names import NameTagger

import toy_hub

CHANCES = {"black": 0.9, "cat": 0.9, "cafe": 0.01, "city": 0.01, "pillow": 0.001, "italian": 0.9}


def chances(text):
    return [CHANCES.get(word.lower(), 0) for word in re.findall(r"\w+|\W", text) for _ in word]


EVERYDAY = {"cafe", "city", *map(str, range(798))}
blank = Blanker(["black friday"], Recogniser(chances, EVERYDAY)).blank


@pytest.mark.parametrize(
    ("reply", "known", "shown"),
    [
        ("try the black cat cafe at 5 pm", "", "try the [name] at [time]"),
        ("TRY THE BLACK CAT CAFE", "", "TRY THE [name]"),
        ("Hello! we like black cat", "", "Hello! we like [name]"),
        ("Hi, it is at the black cat cafe.", "", "Hi, it is at the [name]."),
        ("Thanks. I sent Ann to black cat.", "", "Thanks. I sent [name] to [name]."),
        ("try the black cat cafe", "Is Black Cat Cafe open?", "try the black cat cafe"),
        ("which city, and which cafe?", "", "which city, and which cafe?"),
        ("shall i play pillow?", "", "shall i play [name]?"),
        ("italian food on black friday", "", "italian food on black friday"),
    ],
)
def test_names_of_ordinary_words_become_blanks(reply, known, shown):
    assert blank(reply, [known]) == blank(shown, [known]) == shown


@pytest.mark.parametrize("count", [0, 80])
def test_a_short_history_needs_more_than_a_faint_suspicion(count):
    blanker = Blanker((), Recogniser(chances, list(map(str, range(count)))))
    assert blanker.blank("is the pillow at black cat?", []) == "is the pillow at [name]?"


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("Thanks, i have sent it.", True),
        ("Sorry, i'm out of those.", True),
        ("It was sent to london.", True),
        ("It should come on friday.", True),
        ("Mark will bring it to London on Friday.", False),
        ("Run npm and see amazon.com, i.e. the shop.", False),
        ("Ho spedito i pacchi a Roma.", False),
    ],
)
def test_a_phones_first_capitals_do_not_hide_a_history_without_any(reply, expected):
    assert needs_recogniser([reply] + ["We will send it today."] * 9) is expected


def test_a_history_needs_one_only_if_many_replies_lack_capitals():
    cased, lower = "We will send it today.", "we will send it today"
    assert needs_recogniser([cased] * 9 + [lower])
    assert not needs_recogniser([cased] * 99 + [lower] + ["ok thanks"] * 99)
    assert not needs_recogniser(["今天 就 给 您 发货"])


def test_a_word_that_recurs_in_one_conversation_is_not_an_everyday_one():
    assert everyday_words(["Table at Fork, Fork, Fork", "a table", "table?"]) == {"table"}


def test_the_tagger_reads_to_the_end_of_a_long_text(tmp_path):
    tagger = NameTagger(str(toy_hub.name_tagger(tmp_path, ["cat"])))
    text = "so " * 700 + "cat"
    marked = [chance > 0.5 for chance in pickle.loads(pickle.dumps(tagger))(text)]
    assert marked == [letter in "cat" for letter in text]


def test_a_model_that_tags_no_names_is_refused(hub):
    with pytest.raises(ReatError, match="no recogniser of names"):
        NameTagger(str(hub / "bert"))
