import io
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

from onmt_reat import ReatError, Responder, SearchSettings
from onmt_reat.models.checkpoint import Checkpoint
from onmt_reat.retrieval import edits

import toy

MESSAGES = [
    "Do cooks like tea?",
    "",
    "低头思故乡😞",
    "Why do twins need maps?",
    "Do cooks like tea?",
]


@pytest.fixture(scope="module")
def responder(exported):
    return Responder.load(str(exported), precision="fp32", quiet=False)


def test_an_export_answers_as_onmt_translate_does_with_the_training_folder_gone(
    data, model, tmp_path
):
    expected = toy.translate(model, tmp_path, MESSAGES, "-precision", "fp32")
    project = shutil.copytree(data.parent, tmp_path / "project")
    toy.reat("export", project / "run" / model.name, "--out", project / "out")
    shipped = (project / "out").rename(tmp_path / "shipped")
    shutil.rmtree(project)
    assert [a.text for a in Responder.load(shipped, precision="fp32").answer(MESSAGES)] == expected
    assert toy.translate(shipped, tmp_path, MESSAGES, "-precision", "fp32") == expected
    assert "Validation perplexity" in (shipped / "README.md").read_text()
    with pytest.raises(SystemExit, match="exists"):
        toy.reat("export", model, "--out", shipped)


def test_an_export_holds_no_optimiser(model, tmp_path):
    toy.reat("export", model.with_name("model_step_190.safetensors"), "--out", tmp_path)
    assert {name.split(".")[0] for name in Checkpoint(tmp_path).tensors()} == {
        "generator",
        "discriminator",
    }


def test_probability_and_attention_are_the_equations(other_data, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(toy.__file__.removesuffix("toy.py") + "models")
    import equations

    responder = Responder.load(toy.train(other_data, tmp_path / "model"), precision="fp32")
    answer, _ = responder.reply(["Do you like tea?", "Why do they need maps and also cats?"])
    reply, encode = answer.replies[0], responder.folder.tokenizer.encode
    message, candidates = (
        encode([answer.message])[0],
        list(encode([c.response for c in answer.candidates])),
    )
    ids = [responder.folder.tokenizer.tokens.index(word) for word in reply.attention.reply_words]
    generator, discriminator = (
        {key: value.double() for key, value in responder.checkpoint.tensors(name).items()}
        for name in ("generator.", "discriminator.")
    )
    expected = equations.discriminator(discriminator, message, candidates, ids[:20])
    assert answer.probability == pytest.approx(expected.item(), abs=1e-4)

    seen, weights = [], equations.attention_weights
    monkeypatch.setattr(
        equations, "attention_weights", lambda *a: seen.append(weights(*a)) or seen[-1]
    )
    equations.generator(generator, message, candidates, ids)
    of_message, first, second, betas = (torch.tensor(seen[start::4]).numpy() for start in range(4))
    sources = [reply.attention.message, *reply.attention.candidates]
    for source, alphas in zip(sources, (of_message, first, second), strict=True):
        np.testing.assert_allclose(source.word_weights, alphas, atol=2e-4)
    np.testing.assert_allclose([c.sentence_weights for c in sources[1:]], betas.T, atol=2e-4)


def test_attention_is_shown_by_word(responder):
    english, blank, chinese = responder.reply(
        ["Do cookmaps like tea?", "", "思😀😞"], SearchSettings(n_best=2)
    )
    assert english.replies[1].attention.message.words == ["Do", "cookmaps", "like", "tea", "?"]
    assert chinese.replies[0].attention.message.words == ["思", "😀", "😞"]
    assert blank.replies[0].attention.candidates == []
    for reply in english.replies:
        assert "".join(reply.attention.reply_words) == reply.text.replace(" ", "")
        np.testing.assert_allclose(np.sum(reply.attention.message.word_weights, 1), 1, atol=1e-3)


def test_a_model_with_no_trained_discriminator_gives_no_probability(model):
    (answer,) = Responder.load(model.with_name("model_step_150.safetensors")).reply(["hello"])
    assert answer.probability is None


def test_threads_get_their_own_replies(responder):
    expected = [responder.reply([message]) for message in MESSAGES]
    with ThreadPoolExecutor(8) as pool:
        assert (
            list(pool.map(lambda message: responder.reply([message]), MESSAGES * 8)) == expected * 8
        )
    assert responder.reply([]) == []
    with pytest.raises(TypeError, match="list of messages"):
        responder.reply("hello")


def test_chat(exported, responder, monkeypatch, capsys):
    monkeypatch.setattr(
        sys, "stdin", io.StringIO("Do cooks like tea?\n/candidates\n/quit\nunread\n")
    )
    toy.reat("chat", exported, "--precision", "fp32")
    (answer,) = responder.reply(MESSAGES[:1])
    lines = capsys.readouterr().out.splitlines()
    assert lines[:2] == [answer.text, f"  1. {answer.candidates[0].response}"]
    assert len(lines) == 5


def test_a_loaded_model_follows_its_index(exported, tmp_path):
    folder = shutil.copytree(exported, tmp_path / "model")
    responder = Responder.load(folder)
    backup = shutil.copytree(folder / "index", folder / "index.2030")

    def candidates():
        return [found.response for found in responder.reply(["refund"])[0].candidates]

    pairs = [("refund", "Write  to someone@example.com about it"), ("refund", "too short")]
    pairs.append((pairs[0][1], "and the conversation went on"))
    adding = ("index", "add", folder, toy.write_tsv(tmp_path / "new.tsv", pairs))
    assert candidates() == []
    toy.reat(*adding)
    assert candidates() == ["Write to [email] about it"]
    toy.reat("index", "remove", folder, "--reply", pairs[0][1])
    assert candidates() == []
    assert not any(b"about it" in p.read_bytes() for p in folder.rglob("*") if p.is_file())
    toy.reat(*adding)
    assert candidates() == []
    toy.reat(*adding, "--restore")
    assert len(candidates()) == 1
    assert sorted(folder.glob("index*")) == [backup, folder / "index.4"]


def test_a_failed_index_change_changes_nothing(exported, responder, tmp_path, monkeypatch):
    folder = shutil.copytree(exported, tmp_path / "model")
    (answer,) = responder.reply(MESSAGES[:1])
    removing = ("index", "remove", folder, "--reply", answer.candidates[0].response)
    with pytest.raises(SystemExit, match="'mistyped' is not in the index"):
        toy.reat(*removing, "--reply", "mistyped")
    with monkeypatch.context() as patch, pytest.raises(SystemExit, match="No space"):
        patch.setattr(edits, "write_lines", lambda *_: open("/dev/full", "wb", 0).write(b"x"))  # noqa: PTH123, SIM115
        toy.reat(*removing)
    assert Responder.load(folder, precision="fp32").reply(MESSAGES[:1]) == [answer]
    toy.reat(*removing)
    assert answer.candidates[0] not in Responder.load(folder).reply(MESSAGES[:1])[0].candidates


def test_bad_input_is_a_reat_error(exported, tmp_path):
    with pytest.raises(ReatError, match="no checkpoint"):
        Responder.load(tmp_path)
    with pytest.raises(ReatError, match="precision must be"):
        Responder.load(exported, precision="fp8")


def test_a_bad_precision_is_refused_before_any_model_is_opened(tmp_path):
    with pytest.raises(ReatError, match="precision must be"):
        Responder.load(tmp_path / "missing", precision="fp8")
