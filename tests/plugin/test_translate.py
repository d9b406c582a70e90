import pickle
import re
import shutil

import pytest
import torch

import toy

MESSAGES = ["Do cooks like tea?", "", "a￨b </s>", "Why do twins need\u2028maps?", "  ", "故乡"]


def test_one_reply_for_each_line_in_its_place(model, tmp_path):
    replies = toy.translate(model, tmp_path, MESSAGES, "-precision", "fp32")
    assert replies == [
        toy.translate(model, tmp_path, [m], "-precision", "fp32")[0] for m in MESSAGES
    ]
    assert all(replies)
    assert len(set(replies)) > 1
    assert toy.translate(model, tmp_path, []) == []


def test_n_best_with_scores(model, tmp_path):
    lines = toy.translate(model, tmp_path, MESSAGES, "-n_best", 3, "-with_score")
    scores = [float(line.split("\t")[1]) for line in lines]
    assert len(scores) == 3 * len(MESSAGES)
    assert all(scores[n] >= scores[n + 1] >= scores[n + 2] for n in range(0, len(scores), 3))


def test_a_candidates_file_gives_the_same_replies_with_no_jvm(data, model, tmp_path):
    expected = toy.translate(model, tmp_path, toy.lines(data / "test.src"), "-precision", "fp32")
    script = (
        "import sys; from onmt.bin.translate import main; main(); assert 'jnius' not in sys.modules"
    )
    options = ("-model", model, "-src", data / "test.src", "-output", "/dev/stdout")
    lookup = ("-reat_candidates", data / "test.candidates.jsonl", "-precision", "fp32")
    result = toy.run("python", "-c", script, *options, *lookup)
    assert (result.returncode, result.stdout.splitlines()) == (0, expected)


def test_the_real_command_prints_nothing_but_replies(model, tmp_path):
    options = ("-model", model, "-src", tmp_path / "messages.txt", "-output", "/dev/stdout")
    expected = toy.translate(model, tmp_path, MESSAGES)
    result = toy.run("onmt_translate", *options)
    assert result.stdout.splitlines() == expected
    assert "PRED SCORE" in result.stderr
    assert len(result.stderr.splitlines()) == 1


def test_gold_score_of_a_reply_is_its_search_score(model, tmp_path, capsys):
    options = ("-length_penalty", "none", "-precision", "fp32")
    toy.translate(model, tmp_path, MESSAGES[:1], *options)
    shutil.copy(tmp_path / "replies.txt", tmp_path / "gold.txt")
    toy.translate(
        model, tmp_path, MESSAGES[:1], *options, "-tgt", tmp_path / "gold.txt", "-verbose"
    )
    log = capsys.readouterr().err
    predicted, gold = (float(re.search(rf"{n} SCORE: (-[\d.]+)", log)[1]) for n in ("PRED", "GOLD"))
    assert gold == pytest.approx(predicted, abs=1e-3)
    assert "CANDIDATE: " in log
    with pytest.raises(SystemExit, match="has 6 lines but .* has 1"):
        toy.translate(model, tmp_path, MESSAGES, "-tgt", tmp_path / "gold.txt")


def test_a_very_long_message_is_answered_and_the_cut_reported(model, tmp_path, capsys):
    long = " ".join(f"word{number}" for number in range(1025))
    assert all(toy.translate(model, tmp_path, ["Hello", long]))
    assert (
        "1 of the messages were cut to the model's 100 tokens, the first on line 2"
        in capsys.readouterr().err
    )


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("-beam_sise 3", "unknown option -beam_sise; did you mean -beam_size"),
        ("-replace_unk", "-replace_unk does not apply"),
        ("-transforms sentencepiece", "-transforms does not apply"),
        ("-coverage_penalty wu", "-coverage_penalty: invalid choice"),
        ("-precision fp16", "-precision: invalid choice"),
        ("-alpha nan", "-alpha must be"),
        ("-max_length_ratio inf", "-max_length_ratio must be"),
        ("-n_best 6", "-n_best must be from 1 to -beam_size"),
        ("-min_length 9 -max_length 8", "-min_length must be"),
        ("-random_sampling_temp 0.5", "does not apply to beam search"),
        ("-ignore_when_blocking nonesuch", "not a token"),
        ("-gpu 99", "GPU 99 was asked for"),
        ("-reat_data nowhere", "not a prepared folder"),
        ("-tgt nowhere", "nowhere: No such file"),
    ],
)
def test_refusals_name_the_cause_and_keep_the_output(model, tmp_path, options, cause):
    (tmp_path / "replies.txt").write_text("precious\n")
    with pytest.raises(SystemExit, match=f"^error: [^\n]*{cause}[^\n]*$"):
        toy.translate(model, tmp_path, MESSAGES, *options.split())
    assert (tmp_path / "replies.txt").read_text() == "precious\n"


def test_a_model_moves_with_its_data(data, model, tmp_path):
    expected = toy.translate(model, tmp_path, MESSAGES)
    moved = shutil.copytree(data.parent, tmp_path / "elsewhere")
    assert toy.translate(moved / "run" / model.name, tmp_path, MESSAGES) == expected
    (moved / "data").rename(moved / "renamed")
    with pytest.raises(SystemExit, match="elsewhere/data is not a prepared folder"):
        toy.translate(moved / "run" / model.name, tmp_path, MESSAGES)


def test_a_model_refuses_data_that_is_not_its_own(data, other_data, model, tmp_path):
    with pytest.raises(SystemExit, match="was not trained on"):
        toy.translate(model, tmp_path, MESSAGES, "-reat_data", other_data)
    with pytest.raises(SystemExit, match="made for other messages"):
        toy.translate(
            model, tmp_path, MESSAGES, "-reat_candidates", data / "valid.candidates.jsonl"
        )


@pytest.mark.parametrize("name", ["tokenizer.model", "ranker.safetensors", "index/messages.txt"])
def test_a_swapped_file_is_named(data, other_data, model, tmp_path, name):
    mixed = shutil.copytree(data, tmp_path / "mixed")
    shutil.copy(other_data / name.replace(".model", ".words"), mixed / name)
    with pytest.raises(SystemExit, match=f"{name.split('/')[0]} does not match manifest.json"):
        toy.translate(model, tmp_path, MESSAGES, "-reat_data", mixed)


def test_nothing_is_unpickled(data, model, tmp_path, monkeypatch):
    for module, name in ((pickle, "load"), (pickle, "loads"), (torch, "load")):
        monkeypatch.setattr(module, name, lambda *_, **__: pytest.fail("unpickled"))
    best = toy.train(data, tmp_path / "model", "-train_from", model, "-train_steps", 0)
    assert all(toy.translate(best, tmp_path, MESSAGES))


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_a_gpu_trains_and_gives_the_cpus_replies(data, tmp_path):
    best = toy.train(data, tmp_path / "model", "-train_steps", 150, "-gpu_ranks", 0)
    on_cpu = toy.translate(best, tmp_path, MESSAGES, "-precision", "fp32")
    assert toy.translate(best, tmp_path, MESSAGES, "-gpu", 0) == on_cpu


@pytest.mark.parametrize("typed", ["model", "model_best"])
def test_a_prefix_for_a_model_names_the_file_that_was_meant(model, tmp_path, typed):
    with pytest.raises(SystemExit, match="did you mean .*model_best.safetensors"):
        toy.translate(model.with_name(typed), tmp_path, MESSAGES)
