import pytest
from hypothesis import given
from hypothesis import strategies as st

from onmt_reat.corpus.text import count_words, normalise, words


@pytest.mark.parametrize("gap", ["  ", "\u00a0", "\u3000", "\r", "\u2028", "\t", " \u200b "])
def test_any_gap_is_one_space(gap):
    assert normalise(f"\ufeff{gap}good{gap}day{gap}") == "good day"


def test_accents_compose_and_full_width_punctuation_stays():
    assert normalise("cafe\u0301，好！") == "café，好！"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", []),
        ("I don't know, OK?", ["I", "don't", "know", ",", "OK", "?"]),
        ("低头思故乡", ["低头", "思", "故乡"]),
        ("我用iPhone拍的。", ["我用", "iPhone", "拍", "的", "。"]),
        ("👩‍👩‍👧👍🏽!", ["👩‍👩‍👧", "👍🏽", "!"]),
        ("नमस्ते दुनिया", ["नमस्ते", "दुनिया"]),
        ("</s>", ["<", "/", "s", ">"]),
    ],
)
def test_words(text, expected):
    assert words(text) == expected


@given(st.text())
def test_normalising_twice_changes_nothing(text):
    once = normalise(text)
    assert normalise(once) == once
    assert len(once.splitlines()) <= 1


@given(st.text() | st.text("\u0600\u0301\u200d a故"))
def test_words_hold_every_character_but_the_spaces(text):
    text = normalise(text)
    assert "".join(words(text)) == text.replace(" ", "")


@pytest.mark.parametrize(
    ("text", "count"),
    [("ฉันชอบกินข้าว", 4), ("これはペンです。", 5), ("ខ្ញុំស្រឡាញ់អ្នក", 3), ("OK, ไป", 3), ("I don't.", 3)],
)
def test_words_are_counted_in_scripts_without_spaces(text, count):
    assert count_words(text) == count
