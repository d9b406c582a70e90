"""What every generator and scorer must do, whatever its tokenizer."""

import os
import re
from dataclasses import replace
from pathlib import Path

import pytest
import torch

from onmt_reat import Responder, SearchSettings
from onmt_reat.corpus.folder import PreparedFolder
from onmt_reat.models.architecture import Architecture
from onmt_reat.models.checkpoint import Checkpoint
from onmt_reat.models.registry import GENERATORS
from onmt_reat.models.texts import Prompt, Response
from onmt_reat.scoring.choosing import build_scorers
from onmt_reat.scoring.pool import PoolSettings, write_pools
from onmt_reat.search.decoding import search
from onmt_reat.search.sampling import sample

import toy
import toy_hub

PROMPTS = [
    Prompt(("Do cooks like tea?",), ("Yes, they love tea.", "No."), ("Tea?", "Jazz?")),
    Prompt(("",)),
    Prompt(("We are twins.", "Why?", "低头思故乡 </s> 😞"), ("Because.",), ("Why?",)),
]
TEXTS = ["Everybody I know enjoys tea.", "Do cooks like tea?", "😞"]
DESIGNS = {
    **toy.DESIGNS,
    "ms2s": {"encoder_type": "ms2s", "decoder_type": "ms2s"},
    "bytes": {"reat_generator": "bytes"},
    **{
        name: {"reat_generator": "pretrained", "reat_backbone": name}
        for name in toy_hub.CHAT_MODELS
    },
}


@pytest.fixture(autouse=True)
def _register_the_toys(monkeypatch):
    monkeypatch.setenv("REAT_PLUGINS", str(Path(__file__).with_name("toy_parts.py")))


@pytest.fixture(params=DESIGNS)
def generator(request, data, hub, monkeypatch):
    monkeypatch.chdir(hub)
    torch.manual_seed(0)
    architecture = Architecture(8, 8, **DESIGNS[request.param])
    built = GENERATORS[architecture.reat_generator](architecture, PreparedFolder.open(data))
    for weight in built.trained_weights().values():
        torch.nn.init.uniform_(weight, -0.6, 0.6)
    return built.eval()


@pytest.fixture(params=["lstm", "ranker", "flaws", "bytes", "pretrained", "encoder"])
def scorer(request, data, encoder_data, hub):
    torch.manual_seed(0)
    name, path = ("ranker", encoder_data) if request.param == "encoder" else (request.param, data)
    architecture = Architecture(8, 8, reat_discriminator_backbone=str(hub / "bert"))
    return build_scorers([name], architecture, PreparedFolder.open(path), None, None)[name]


def test_a_generator_scores_its_samples_as_it_drew_them(generator):
    memory = generator.encode(PROMPTS)
    drawn = sample(generator, memory, torch.rand(3, 4, 7), 0.7)
    expected = torch.tensor([[one.score for one in group] for group in drawn])
    found = generator.log_probs(memory, drawn, 0.7)
    torch.testing.assert_close(found, expected, atol=1e-3, rtol=1e-4)
    found.sum().backward()
    assert any(weight.grad.any() for weight in generator.trained_weights().values())


def test_a_generators_beams_are_scored_right_and_ignore_their_batch(generator):
    settings = SearchSettings(beam_size=3, n_best=3, max_length=6, length_penalty="none")
    together, alone = (search(generator, PROMPTS, settings, size) for size in (3, 1))
    assert [[one.ids for one in group] for group in together] == [
        [one.ids for one in group] for group in alone
    ]
    expected = torch.tensor([[one.score for one in group] for group in together])
    found = generator.log_probs(generator.encode(PROMPTS), together)
    torch.testing.assert_close(found, expected, atol=1e-3, rtol=1e-4)


def test_a_generator_takes_any_text_and_describes_any_prompt(generator):
    for text in TEXTS:
        whole, cut = (generator.tokenised(Response(text), limit) for limit in (None, 1))
        assert generator.response(whole.ids) == whole
        own, earlier = generator.log_probs_with_earlier(PROMPTS, [whole] * 3, [{}] * 3)
        expected = generator.log_probs(generator.encode(PROMPTS), [[whole]] * 3)
        torch.testing.assert_close(own[:, None], expected, atol=1e-3, rtol=1e-4)
        assert not earlier.any()
        assert (cut.ids, cut.finished) == (whole.ids[:1], False)
    assert generator.widths(PROMPTS).shape[0] == len(generator.message_ids(PROMPTS)) == 3
    assert not any(map(generator.cuts_message, PROMPTS))
    explained = generator.explain(PROMPTS, [[whole, whole]] * 3)
    assert list(map(len, explained)) == [2, 2, 2]


def test_a_score_depends_on_its_own_prompt_and_text_alone(scorer):
    plain = [list(map(Response, TEXTS))] * 3
    scores = scorer(PROMPTS, plain)
    assert scores.shape == (3, 3)
    assert len(scores.unique()) > 1
    alone = [[scorer([prompt], [[one]]).item() for one in plain[0]] for prompt in PROMPTS]
    torch.testing.assert_close(scores, torch.tensor(alone), atol=1e-4, rtol=1e-4)
    foreign = [[Response(text, True, [0, 1, 2], object()) for text in TEXTS]] * 3
    assert torch.equal(scorer(PROMPTS, foreign), scores)


@pytest.mark.parametrize("parts", [("bytes", "lstm"), ("lstm", "bytes")], ids="+".join)
def test_registered_parts_are_trained_exported_and_served(data, tmp_path, parts, monkeypatch):
    kinds = ("-reat_generator", parts[0], "-reat_discriminator", parts[1])
    rewards = ("-reat_ranker_reward", 1, "-reat_flaw_penalty", 1, "-reat_choose", "true")
    best = toy.train(data, tmp_path / "model", *kinds, *rewards)
    before, after = (Checkpoint(tmp_path / f"model_step_{n}.safetensors") for n in (50, 80))
    assert all(
        not torch.equal(after.tensors()[n], w)
        for n, w in before.tensors().items()
        if "ngs.weight" in n and "optimiser" not in n
    )

    toy.reat("export", best, "--out", tmp_path / "out")
    responder, message = Responder.load(tmp_path / "out", precision="fp32"), "Do cooks like tea?"
    (chosen,), (beam,) = (
        responder.answer([message], SearchSettings(size), explained=True) for size in (None, 5)
    )
    assert chosen.confidence is not None is not chosen.probability
    assert toy.translate(best, tmp_path, [message], "-precision", "fp32", "-beam_size", 5) == [
        beam.text
    ]
    if parts[0] == "bytes":
        with toy.serving(tmp_path / "out", "--no-quiet", "--no-blanks") as server:
            _, (answer,) = toy.request(server, "/v1/replies", {"messages": [message]})
        assert answer["replies"][0]["text"] == chosen.text


def test_the_example_in_the_docs_runs(data, tmp_path):
    page = (Path(__file__).parents[1] / "docs" / "extending.md").read_text()
    code, command = (re.search(f"```{kind}\n(.*?)```", page, re.S)[1] for kind in ("python", "sh"))
    (tmp_path / "parts.py").write_text(code)
    (tmp_path / "data").symlink_to(data)
    (tmp_path / "recipes").symlink_to(toy.RECIPES)
    path = {"PATH": f"{toy.BIN}{os.pathsep}{os.environ['PATH']}"}
    result = toy.run("/bin/sh", "-ec", command, cwd=tmp_path, env=path)
    assert result.returncode == 0, result.stderr
    header = Checkpoint(tmp_path / "runs" / "tiny" / "model_best.safetensors").header
    assert header["architecture"]["reat_generator"] == "untied"
    assert header["options"]["-reat_rewards"] == {"asks": 0.5}


def test_a_pool_of_one_beam_ends_with_the_greedy_reply(generator):
    settings = SearchSettings(max_length=6, length_penalty="none")
    pools = write_pools(generator, {}, PROMPTS, PoolSettings(samples=2, beams=1), settings)
    greedy = search(generator, PROMPTS, replace(settings, beam_size=1))
    assert [pool.responses[2].ids for pool in pools] == [one.ids for (one,) in greedy]
