"""The swap test, planted candidates and the oracle check."""

import math
import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch

from onmt_reat.corpus.embeddings import resized
from onmt_reat.corpus.folder import PROTOTYPES_FILE, PreparedFolder
from onmt_reat.corpus.sequences import EOS
from onmt_reat.evaluation.metrics import mean_of, whole
from onmt_reat.evaluation.significance import estimate
from onmt_reat.models.architecture import Architecture
from onmt_reat.models.checkpoint import Checkpoint
from onmt_reat.models.texts import Prompt, Response
from onmt_reat.retrieval.candidates import Candidate, write_candidates
from onmt_reat.training import candidate_use
from onmt_reat.training.candidate_use import SwapTest
from onmt_reat.training.examples import Examples
from onmt_reat.training.planting import Planting, load_examples
from onmt_reat.training.settings import ReatSettings
from onmt_reat.training.validation import Validator

import toy

PRETRAINING = ("-reat_discriminator_steps", 0, "-reat_adversarial_rounds", 0)


@pytest.fixture(scope="module")
def folder(data):
    return PreparedFolder.open(data)


def test_the_rise_in_perplexity_by_hand(model, folder):
    torch.manual_seed(0)
    generator = toy.randomised(Checkpoint(model).generator(folder))  # Trained, it ignores them.
    examples = load_examples(folder, "valid", generator.architecture, ReatSettings(oracle=True))
    # With two messages, each must get the other's candidates.
    pairs = np.array([0, np.flatnonzero(examples.pairs.message_of)[-1]])
    a, b = examples.prompts_of(pairs)
    human = [[one] for one in examples.responses_of(pairs)]

    @torch.no_grad()
    def perplexity(*prompts):
        nats = -generator.log_probs(generator.encode(prompts), human).sum()
        return math.exp(nats / sum(len(one.ids) for (one,) in human))

    swapped = perplexity(Prompt(a.turns, b.candidates), Prompt(b.turns, a.candidates))
    (rise,) = SwapTest(examples, pairs).measures(generator, None, 1).values()
    assert whole(rise, 2) == pytest.approx(swapped / perplexity(a, b) - 1, rel=0.01)
    assert SwapTest(examples, pairs[:1]).measures(generator, None, 1) == {}


def test_a_discriminator_that_only_looks_up_loses_half_its_accuracy(folder):
    examples = Examples.load(folder, "valid", Architecture())
    texts = [f"reply {message}" for message in examples.pairs.message_of]
    prompts = [Prompt(one.turns, (f"reply {n}",)) for n, one in enumerate(examples.prompts)]
    test = SwapTest(replace(examples, prompts=prompts, texts=texts), np.arange(len(examples)))
    assert test.size == len(prompts) < len(examples)

    def looks_up(prompts, groups):
        pairs = zip(prompts, groups, strict=True)
        return torch.tensor([[(r.text in p.candidates) - 0.5 for r in own] for p, own in pairs])

    samples = [Response("sample")] * len(examples)
    found = [whole(test.accuracy(looks_up, samples, swap), test.size) for swap in (False, True)]
    assert found == [1, 0.5]


def test_a_generator_that_only_quotes_loses_all_its_chrf(folder, monkeypatch):
    examples = Examples.load(folder, "valid", Architecture())
    # No two messages' replies share a character.
    said = [chr(0x4E00 + message) * 6 for message in range(len(examples.prompts))]
    prompts = [Prompt(one.turns, (text,)) for one, text in zip(examples.prompts, said, strict=True)]
    texts = [said[message] for message in examples.pairs.message_of]
    test = SwapTest(replace(examples, prompts=prompts, texts=texts), np.arange(len(examples)))
    for reply, fall in ((lambda prompt: prompt.candidates[0], 1), (lambda _: said[0], 0)):
        monkeypatch.setattr(
            candidate_use, "search", lambda _, asked, __, r=reply: [[Response(r(p))] for p in asked]
        )
        assert whole(test.chrf_fall(None, None), test.size) == fall


def test_validation_agrees_with_the_swap_test_alone(model, folder):
    generator = Checkpoint(model).generator(folder)
    validator = Validator(folder, generator, ReatSettings(valid_messages=7))
    (rise,) = validator._swap_test.measures(generator, None, 1).values()
    assert validator(generator)[0].swap_perplexity_rise == pytest.approx(whole(rise, 7), abs=1e-5)


def test_a_model_that_reads_no_candidates_pays_and_gets_nothing(data, tmp_path, monkeypatch):
    for name in ("score_responses", "sample"):
        monkeypatch.delattr(candidate_use, name)
    blind = ("-reat_generator_candidates", "false", "-reat_discriminator_candidates", "false")
    planting = ("-reat_planted_prototypes", 0.5)  # `data` has none.
    best = Checkpoint(toy.train(data, tmp_path / "model", "-train_steps", 2, *blind, *planting))
    scores = best.header["scores"]
    assert scores["swap_perplexity_rise"] is scores["swap_accuracy_fall"] is None


def test_the_interval_of_a_gain_may_be_negative():
    found = estimate(mean_of([-1, 1] * 200), 400, signed=True)
    assert found == pytest.approx((0, -1.96 / 20, 1.96 / 20), abs=0.015)


def test_planting_takes_its_shares_and_leaves_the_rest(data, tmp_path):
    folder = PreparedFolder.open(shutil.copytree(data, tmp_path / "data"))
    messages = [pair.message for pair in folder.pairs("train")]
    near = ([Candidate(f"near {pair}", "other")] for pair in range(len(messages)))
    write_candidates(folder.path / PROTOTYPES_FILE, messages, near)
    examples = Examples.load(folder, "train", Architecture())
    prompts = [Prompt(one.turns, ("a", "b"), ("x", "y")) for one in examples.prompts]
    settings = ReatSettings(planted_replies=0.2, planted_prototypes=0.4)
    planting = Planting(replace(examples, prompts=prompts), folder, settings, Architecture())

    batch = np.arange(3000) % len(examples)
    found = planting.prompts_of(batch, np.arange(len(batch)), (1,))
    kinds = []
    for pair, prompt in zip(batch, found, strict=True):
        human, near = examples.texts[pair], f"near {pair}"
        possible = [(human, "b"), ("a", human), (near, "b"), ("a", near), ("a", "b")]
        kinds.append(possible.index(prompt.candidates))
        assert prompt.stored_message == messages[pair]
    assert np.bincount(kinds) / len(batch) == pytest.approx([0.1, 0.1, 0.2, 0.2, 0.4], abs=0.025)
    assert planting.prompts_of(batch, np.arange(1, len(batch), 2), (1,)) == found[1::2]


def test_planted_candidates_reach_pretraining(data, tmp_path):
    plain, planted = (
        Checkpoint(
            toy.train(
                data,
                tmp_path / str(share),
                *PRETRAINING,
                "-train_steps",
                2,
                "-reat_planted_replies",
                share,
            )
        )
        for share in (0, 1)
    )
    assert plain.header["scores"]["perplexity"] != planted.header["scores"]["perplexity"]


@pytest.mark.parametrize("split", ["train", "valid"])
def test_the_oracle_gives_each_pair_its_own_reply(folder, split):
    examples = load_examples(folder, split, Architecture(), ReatSettings(oracle=True))
    prompts = examples.prompts_of(np.arange(len(examples)))
    pairs = list(zip(prompts, folder.pairs(split), strict=True))
    assert all(prompt.stored_message == pair.message for prompt, pair in pairs)
    assert {prompt.candidates.index(pair.response) for prompt, pair in pairs} == {0, 1}


def test_an_oracle_run_warns_and_reports_both_models(data, tmp_path, capsys):
    toy.train(data, tmp_path / "model", "-train_steps", 2, "-reat_oracle", "true")
    log = capsys.readouterr().err
    assert "this run is a check" in log
    pretrained, adversarial = (line for line in log.splitlines() if "Validation at" in line)
    assert "swap perplexity rise" in pretrained
    assert "accuracy" not in pretrained  # The discriminator is still untrained.
    assert "swap accuracy fall" in adversarial


@pytest.mark.parametrize("units", [16, 48])
def test_the_output_layer_may_start_from_word2vec_and_the_counts(data, folder, tmp_path, units):
    options = ("-train_steps", 0, "-hidden_size", units, "-word_vec_size", 32, *PRETRAINING)
    best = toy.train(data, tmp_path / "model", *options, "-reat_word2vec_output", "true")
    layer = Checkpoint(best).tensors("generator.output.")
    said = [token for ids in folder.tokenised("train").responses for token in (*ids, EOS)]
    counts = torch.tensor([1 + said.count(token) for token in range(len(folder.tokenizer))])
    torch.testing.assert_close(layer["bias"].softmax(0), counts / counts.sum())
    # A state that holds a token's vector favours that token.
    vectors = resized(folder.embeddings(), min(units, 32))
    logits = vectors @ layer["weight"][:, :32].T
    torch.testing.assert_close(logits.diagonal(), logits.amax(1))
    assert logits.diagonal().min() > 1
