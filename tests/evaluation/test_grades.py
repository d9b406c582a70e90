import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from onmt_reat.corpus.folder import PreparedFolder
from onmt_reat.corpus.sequences import BOS, EOS, Sequences
from onmt_reat.corpus.splitting import responses_by_message
from onmt_reat.corpus.trigrams import Trigrams
from onmt_reat.evaluation.grades import Grader
from onmt_reat.models.architecture import Architecture
from onmt_reat.models.texts import Prompt, Response

TEXTS = st.lists(st.lists(st.integers(EOS + 1, 6), max_size=5), max_size=8)


def trigrams(ids):
    return list(zip([BOS, *ids], ids, [*ids[1:], EOS], strict=False))


@given(TEXTS.filter(any), TEXTS)
def test_new_trigrams_are_those_that_a_set_lacks(corpus, replies):
    known = {one for ids in corpus for one in trigrams(ids)}
    found = Trigrams(Sequences.of(corpus), 7).count_new(Sequences.of(replies))
    assert found.tolist() == [sum(one not in known for one in trigrams(ids)) for ids in replies]


@pytest.fixture(scope="module")
def mean_grades(data):
    folder = PreparedFolder.open(data)
    messages, responses = zip(*responses_by_message(folder.pairs("valid")).items(), strict=True)
    grader, prompts = Grader(Architecture(), folder), [Prompt.of(one, []) for one in messages]

    def grades(change):
        replies = list(map(Response, change([own[0] for own in responses])))
        return np.mean(grader(range(len(prompts)), prompts, replies), axis=1)

    return grades


@pytest.mark.parametrize(
    "garble",
    [lambda t: f"{t} {t}", lambda t: " ".join(t.split()[::-1]), lambda _: "", lambda _: "."],
)
def test_garbled_replies_are_less_sensible(mean_grades, garble):
    assert mean_grades(lambda texts: map(garble, texts))[0] < mean_grades(list)[0] / 2


def test_other_messages_replies_are_less_specific(mean_grades):
    assert mean_grades(lambda texts: np.roll(texts, 7).tolist())[1] < mean_grades(list)[1]
