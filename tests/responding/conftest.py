import shutil

import pytest

import toy
import toy_hub
import toy_team


@pytest.fixture(scope="session")
def words(tmp_path_factory):
    return toy_hub.bag_of_words(tmp_path_factory.mktemp("hub") / "words", toy_team.TEXTS)


@pytest.fixture(scope="session")
def answers_alone(words, tmp_path_factory):
    folder = tmp_path_factory.mktemp("faq")
    answers = toy_team.write_csv(folder / "faq.csv", toy_team.FAQ)
    toy.reat("fit", "--answers", answers, "--encoder", words, "--out", folder / "model")
    return folder / "model"


@pytest.fixture
def faq(answers_alone, tmp_path):
    """A model of approved answers alone, which a test may change."""
    return shutil.copytree(answers_alone, tmp_path / "faq")


@pytest.fixture
def helper(exported, tmp_path):
    """An LSTM's export, which a test may change."""
    return shutil.copytree(exported, tmp_path / "helper")
