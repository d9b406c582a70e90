"""OpenNMT-py behaves as it does without the plugin."""

import re
import sysconfig
from pathlib import Path

import pytest
import torch
from onmt.model_builder import build_task_specific_model
from onmt.opts import model_opts
from onmt.utils.parse import ArgumentParser

import onmt_reat
from onmt_reat.workflows.bench import peer

import toy

CHECKOUT = str(Path(onmt_reat.__file__).parents[1])


def with_and_without_plugin(folder, code, *arguments):
    """In the benchmark's peer, whose Python is old enough for pyonmttok."""
    hook = f"sys.path.append({CHECKOUT!r}); import onmt_reat.hook; onmt_reat.hook.install(); "
    processes = []
    for name, prelude, loaded in (("with", hook, True), ("without", "", False)):
        (folder / name).mkdir()
        check = f"import onmt; assert ('onmt_reat.plugin' in sys.modules) is {loaded}; "
        script = f"import sys; {prelude}{check}{code}"
        python, options = peer.scripts() / "python", {"cwd": folder / name}
        processes.append(toy.start(python, "-I", "-c", script, *arguments, **options))
    return [(*process.communicate(timeout=400), process.returncode) for process in processes]


def test_opennmts_own_tests_end_the_same(tmp_path):
    # Left out: tests that need files which the wheel lacks, or that download a model.
    modules = (
        "attention beam_search copy_generator embeddings greedy_search models simple translator"
    )
    code = "import unittest; unittest.main(None, verbosity=2)"
    results = with_and_without_plugin(
        tmp_path, code, *(f"onmt.tests.test_{m}" for m in modules.split())
    )
    ours, stock = (
        re.findall(r"^(?:ERROR: |FAIL: |Ran \d+|OK|FAILED).*?(?= in |$)", log, re.M)
        for _, log, _ in results
    )
    assert ours == stock
    assert results[0][1].count("ok\n") > 40


def test_a_stock_config_trains_to_the_same_weights(data, tmp_path):
    words = sorted({word for line in toy.lines(data / "train.tgt") for word in line.split()})
    (tmp_path / "vocab").write_text("\n".join(words), "utf-8")
    (tmp_path / "stock.yaml").write_text(
        f"data: {{corpus: {{path_src: {data}/valid.src, path_tgt: {data}/valid.tgt}}}}\n"
        f"src_vocab: {tmp_path}/vocab\nshare_vocab: true\nsave_model: model\nseed: 1\n"
        "word_vec_size: 8\nhidden_size: 8\ntrain_steps: 3\nnum_workers: 0\nbucket_size: 64\n"
    )
    code = "from onmt.bin.train import main; main()"
    for _, log, status in with_and_without_plugin(
        tmp_path, code, "-config", tmp_path / "stock.yaml"
    ):
        assert status == 0, log
    ours, stock = (
        torch.load(tmp_path / name / "model_step_3.pt", weights_only=False)
        for name in ("with", "without")
    )
    torch.testing.assert_close(ours["model"], stock["model"], rtol=0, atol=0)
    assert vars(ours["opt"]) == vars(stock["opt"])


def test_other_programs_load_only_the_hook():
    result = toy.run("python", "-c", "import sys; print(*sorted(sys.modules))")
    loaded = [name for name in result.stdout.split() if name.startswith(("onmt", "torch", "yaml"))]
    assert loaded == ["onmt_reat", "onmt_reat.hook"]


def test_the_plugin_loads_with_no_warning():
    result = toy.run("python", "-W", "default::SyntaxWarning", "-c", "import onmt.bin.train")
    assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.parametrize("script", ["train", "translate", "build_vocab"])
def test_a_stock_config_without_pyonmttok_gets_one_line(script, tmp_path):
    (tmp_path / "stock.yaml").write_text("save_model: model\n")
    result = toy.run(f"onmt_{script}", "-config", "stock.yaml", cwd=tmp_path)
    assert result.returncode == 1
    assert re.fullmatch("error: .* needs pyonmttok.*\n", result.stderr)
    with pytest.raises(SystemExit, match="typo.yaml: No such file"):
        toy.onmt(script, "-config", tmp_path / "typo.yaml")


def test_reat_prints_a_forgotten_second_command(monkeypatch):
    monkeypatch.setattr("onmt_reat.engines.find_spec", lambda name: name != "pyserini")
    with pytest.raises(SystemExit) as stop:
        toy.reat("recipes")
    command = str(stop.value).rpartition(": ")[2]
    assert command in (Path(CHECKOUT) / "README.md").read_text().splitlines()
    assert all(
        f'"{pin}"' in Path(CHECKOUT, "pyproject.toml").read_text() for pin in command.split()[3:]
    )


@pytest.mark.parametrize(
    "imports", ["onmt_reat.plugin", "onmt_reat, onmt.bin.train, onmt_reat.plugin"]
)
def test_a_plain_import_does_the_hooks_job(imports):
    script = (  # -S skips the .pth files.
        f"import sys; sys.path += [{CHECKOUT!r}, {sysconfig.get_path('purelib')!r}]; "
        f"import {imports}; import onmt.bin.train as script, onmt; "
        "print(script.main.__module__, onmt.decoders.str2dec['reat'].__name__)"
    )
    assert toy.run("python", "-S", "-c", script).stdout == "onmt_reat.plugin.routing Decoder\n"


@pytest.mark.parametrize("design", ["reat", "ms2s", "edit"])
def test_opennmts_builders_make_our_encoders_and_decoders_from_its_options(design):
    parser = ArgumentParser()
    model_opts(parser)
    sizes = "-word_vec_size 5 -hidden_size 8 -share_embeddings"
    opt = parser.parse_args(f"{sizes} -encoder_type {design} -decoder_type {design}".split())
    ArgumentParser.update_model_opts(opt)
    vars(opt).update(
        dropout=[0], optim="adam", freeze_word_vecs_enc=False, freeze_word_vecs_dec=False
    )
    vocabulary = {"<blank>": 1, **{str(number): number for number in range(19)}}
    built = build_task_specific_model(opt, {"src": vocabulary, "tgt": vocabulary})

    ours, rng = toy.random_generator(0, encoder_type=design, decoder_type=design)
    prompts, replies = toy.random_prompts(rng, 3, ours), toy.responses([[[5, 6, 3]]] * 3)
    expected = ours.log_probs(ours.encode(prompts), replies)
    built.encoder.load_state_dict(ours.encoder.state_dict())
    built.decoder.load_state_dict(ours.decoder.state_dict())
    ours.encoder, ours.decoder = built.encoder, built.decoder
    assert torch.equal(ours.log_probs(ours.encode(prompts), replies), expected)
