import logging

import pytest
import torch
from hypothesis import settings

import toy
import toy_hub

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
# The models are tiny, and spinning threads would slow the commands that tests start.
torch.set_num_threads(1)


@pytest.fixture(scope="session")
def corpus(tmp_path_factory):
    """train.tsv, valid.tsv and test.tsv, with no message in two of them."""
    folder = tmp_path_factory.mktemp("corpus")
    pairs = toy.small_talk()
    messages = list(dict.fromkeys(message for message, _ in pairs))
    split_of = dict.fromkeys(messages[:20], "valid") | dict.fromkeys(messages[20:30], "test")
    for split in ("train", "valid", "test"):
        chosen = [p for p in pairs + toy.UNUSUAL_PAIRS if split_of.get(p[0], "train") == split]
        toy.write_tsv(folder / f"{split}.tsv", chosen)
    return folder


@pytest.fixture(scope="session")
def data(corpus, tmp_path_factory):
    """A prepared folder. Tests must not change it."""
    held_out = ["--valid", corpus / "valid.tsv", "--test", corpus / "test.tsv"]
    return toy.prepare(corpus / "train.tsv", tmp_path_factory.mktemp("project") / "data", *held_out)


@pytest.fixture(scope="session")
def other_data(tmp_path_factory):
    """A prepared folder of whole words, from other pairs."""
    folder = tmp_path_factory.mktemp("other")
    corpus = toy.write_tsv(folder / "pairs.tsv", toy.small_talk()[:150])
    return toy.prepare(corpus, folder / "data", "--tokenizer", "word", "--vocab-size", 30)


@pytest.fixture(scope="session")
def model(data):
    """The best checkpoint of a run of all three phases on `data`."""
    return toy.train(data, data.parent / "run" / "model", "-train_steps", 150, "-valid_steps", 75)


@pytest.fixture(autouse=True)
def _forget_log_handlers():
    """A command that ran in this process left handlers on streams that pytest then closed."""
    yield
    for name in ("onmt", "onmt_reat"):
        logging.getLogger(name).handlers = []


@pytest.fixture(scope="session")
def exported(model, tmp_path_factory):
    """Tests must not change it."""
    out = tmp_path_factory.mktemp("export") / "helper"
    toy.reat("export", model, "--out", out)
    return out


@pytest.fixture(scope="session")
def hub(tmp_path_factory):
    """A folder of tiny pretrained models, with random weights."""
    return toy_hub.build(tmp_path_factory.mktemp("hub"))


@pytest.fixture(scope="session")
def encoder_data(corpus, hub, tmp_path_factory):
    """As `data`, with search by meaning."""
    options = [
        "--valid",
        corpus / "valid.tsv",
        "--test",
        corpus / "test.tsv",
        "--encoder",
        hub / "bert",
    ]
    return toy.prepare(corpus / "train.tsv", tmp_path_factory.mktemp("encoder") / "data", *options)
