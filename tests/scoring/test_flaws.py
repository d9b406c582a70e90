from types import SimpleNamespace

import pytest

from onmt_reat.corpus.lexicon import Lexicon
from onmt_reat.corpus.sequences import BOS, EOS
from onmt_reat.corpus.tokenizers import SubwordTokenizer, WordTokenizer
from onmt_reat.models.architecture import Architecture
from onmt_reat.models.texts import Prompt, Response
from onmt_reat.scoring.flaws import Flaws, FluentFlaws, half_copies

import toy

TEXTS = ["I jog, and I'm a jay.", "We sip juice.", "低头思故乡", "故事"]


def flaws(tokenizer, lexicon=None):
    return Flaws(Architecture(), SimpleNamespace(tokenizer=tokenizer), lexicon)


@pytest.fixture(scope="module")
def subwords(tmp_path_factory):
    path = tmp_path_factory.mktemp("flaws") / "tokenizer"
    SubwordTokenizer.train(TEXTS, 400, path)
    return SubwordTokenizer(path)


@pytest.mark.parametrize(
    ("reply", "flawed"),
    [
        ([5, 6, 7, 8, EOS], False),
        ([5, 6, 7, 8], True),
        ([7, 8, 7, 8, EOS], True),
        ([5, 6, 7, EOS], True),
        ([7, 9, 10, EOS], True),
        ([5, 7, 9, EOS], False),
    ],
)
def test_cut_repetitive_and_echoing_replies_are_flawed(reply, flawed):
    tokenizer = toy.Numbers(20)
    tokenizer.joints = lambda ids: set()
    text, finished = tokenizer.decode(reply), reply[-1] == EOS
    own, foreign = Response(text, finished, reply, tokenizer), Response(text, finished)
    found = flaws(tokenizer)([Prompt((f"5 6 {BOS} 9 10",))], [[own, foreign]])
    assert found.tolist() == [[flawed, flawed]]


@pytest.mark.parametrize(
    ("reply", "halved"),
    [
        ("▁j u i c e", True),
        ("▁j o y", True),
        ("▁We ▁j o g .", False),
        ("▁s i p", False),
        ("▁I ' m", False),  # An apostrophe ends a run of letters.
        ("故 事", False),  # Nothing says where a Chinese word ends.
    ],
)
def test_a_word_of_the_message_that_ends_otherwise_is_half_copied(subwords, reply, halved):
    def ids(pieces):
        return [subwords.tokens.index(piece) for piece in pieces.split()]

    assert half_copies([*ids(reply), EOS], ids("▁I ▁j o g , 故 乡"), subwords) is halved


@pytest.mark.parametrize(
    ("reply", "stammers"),
    [
        ("Tarzan is better than tarzan.", True),
        ("The the film", True),
        ("It is the most most.", True),
        ("The film is the most.", False),
        ("I do. Do you?", False),
        ("It is I I'm sure", False),
        ("is island this is", False),
        ("哈哈哈哈", False),
    ],
)
def test_only_common_words_may_recur_and_none_twice_running(reply, stammers):
    lexicon = Lexicon.of(["It is the most, I do."] * 299 + ["Tarzan and Tarzan"])
    assert "tarzan" in lexicon.words
    assert lexicon.stammers(reply) is stammers


def test_each_reply_is_checked_against_its_own_message(tmp_path):
    texts = ["we like tea", "we like maps", "tea , we like tea", "we like Oslo"]
    WordTokenizer.train(texts, 99, tmp_path / "words")
    tokenizer = WordTokenizer(tmp_path / "words")
    encoded = zip(texts, tokenizer.encode(texts), strict=True)
    replies = [[Response(text, True, [*ids, EOS], tokenizer) for text, ids in encoded]] * 2
    asked = ([Prompt(("maps",)), Prompt(("Oslo",))], replies)
    lexicon = Lexicon(frozenset({"we", "like", "tea"}), frozenset({"we"}))
    assert flaws(tokenizer, lexicon)(*asked).tolist() == [[0, 0, 1, 1], [0, 1, 1, 0]]
    assert not flaws(tokenizer)(*asked).any()


@pytest.mark.parametrize(
    ("reply", "flawed"),
    [
        ("A table for two at the inn tonight, is that right?", False),
        ("It leaves at [time] and arrives at [time].", False),
        ("Hello!", False),
        ("I'd like a table for two, tonight.", True),
        ("What can I do for you?", True),
        ("We have a nice table, and we have a nice table.", True),
        ("Sure. So what may I do today?", False),
        ("Sure. So what may I do for you?", True),
        ("[Name] has a table at [time].", False),
        ("It is at [the inn's address].", True),
        ("Of course. Past reply: For what time?", True),
    ],
)
def test_a_fluent_generator_may_confirm_but_not_echo_or_loop(reply, flawed):
    prompt = Prompt(("Hello!", "What can I do for you?", "I'd like a table for two tonight."))
    found = FluentFlaws(Architecture(), None)([prompt], [[Response(reply), Response(reply, False)]])
    assert found.tolist() == [[flawed, True]]
