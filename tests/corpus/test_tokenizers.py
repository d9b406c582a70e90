import pytest
from hypothesis import given
from hypothesis import strategies as st

from onmt_reat.corpus.sequences import EOS, UNK
from onmt_reat.corpus.text import normalise
from onmt_reat.corpus.tokenizers import SubwordTokenizer, WordTokenizer
from onmt_reat.errors import ReatError

import toy

TEXTS = [text for pair in toy.small_talk() + toy.UNUSUAL_PAIRS for text in pair]


@pytest.fixture(scope="module")
def subwords(tmp_path_factory):
    path = tmp_path_factory.mktemp("subwords") / "model"
    SubwordTokenizer.train(TEXTS, 500, path)
    return SubwordTokenizer(path)


@given(st.text(st.characters(codec="utf-8", exclude_characters="▁\ufffd")) | st.sampled_from(TEXTS))
def test_subwords_spell_any_text_without_special_tokens(subwords, text):
    ids = subwords.encode([normalise(text)])[0]
    assert all(token > EOS for token in ids)
    assert subwords.decode(ids) == normalise(text)


@given(st.lists(st.integers(0, 400)))
def test_any_generated_ids_make_one_clean_line(subwords, ids):
    text = subwords.decode(ids)
    assert text == normalise(text)
    assert subwords.canonical(ids) == subwords.encode([text])[0]


def test_too_small_a_vocabulary_names_the_option(tmp_path):
    with pytest.raises(ReatError, match="--vocab-size 100 is too small"):
        SubwordTokenizer.train(TEXTS, 100, tmp_path / "model")


def test_words_are_the_most_frequent(tmp_path):
    WordTokenizer.train(["b a, b", "b, a c", "低头思故乡 故乡，思，"], 6, tmp_path / "words")
    tokenizer = WordTokenizer(tmp_path / "words")
    assert tokenizer.tokens[4:] == ["b", "a", ",", "思", "故乡", "，"]
    assert tokenizer.encode(["a c <s>"])[0] == [5, UNK, UNK, UNK, UNK]
    assert tokenizer.decode([4, 6, UNK, 7, 8, 9, EOS]) == "b, <unk> 思故乡，"


def test_no_piece_joins_common_words_into_a_rare_name(tmp_path):
    conversations = [["王 ， 小明 ， 你好吗"]] * 3 + [["王，小明王小明你好吗"] * 50]
    SubwordTokenizer.train_on_shared_words(conversations, 400, tmp_path / "model")
    tokens = SubwordTokenizer(tmp_path / "model").tokens
    assert "▁你好吗" in tokens
    assert not [token for token in tokens if "王小" in token or "明王" in token or "\t" in token]


@pytest.mark.parametrize("text", ["word " * 1000, "长" * 70_000, "a \u2585 b", "\uffff"], ids=len)
def test_texts_that_sentencepiece_would_skip_are_learnt_from(tmp_path, text):
    SubwordTokenizer.train([text], 300, tmp_path / "model")
    tokenizer = SubwordTokenizer(tmp_path / "model")
    assert text[0] in tokenizer.tokens
    assert tokenizer.decode(tokenizer.encode([text])[0]) == text.strip()
