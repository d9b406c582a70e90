"""OpenNMT-py behaves as it does without the plugin."""

import re
import sysconfig

import pytest
import torch

import toy

# -S skips the .pth files. The two packages that the everyday environment leaves out are stubbed.
WITHOUT_PLUGIN = (
    f"import sys, types; sys.path.append({sysconfig.get_path('purelib')!r}); "
    "sys.modules.update({n: types.ModuleType(n) for n in ('spacy', 'fasttext')}); "
)


def with_and_without_plugin(folder, code, *arguments):
    processes = []
    for name, flags, prelude, loaded in (
        ("with", [], "", True),
        ("without", ["-S"], WITHOUT_PLUGIN, False),
    ):
        (folder / name).mkdir()
        check = f"import sys, onmt; assert ('onmt_reat.plugin' in sys.modules) is {loaded}; "
        script = prelude + check + code
        processes.append(toy.start("python", *flags, "-c", script, *arguments, cwd=folder / name))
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


@pytest.mark.parametrize(
    "imports", ["onmt_reat.plugin", "onmt.bin.train, onmt_reat.plugin", "onmt_reat.models.decoder"]
)
def test_a_plain_import_does_the_hooks_job(imports):
    import onmt_reat

    script = (
        f"{WITHOUT_PLUGIN} sys.path.append({onmt_reat.__path__[0]!r} + '/..'); import {imports}; "
        "import onmt.bin.train as script, onmt; "
        "print(script.main.__module__, onmt.decoders.str2dec['reat'].__name__)"
    )
    assert toy.run("python", "-S", "-c", script).stdout == "onmt_reat.plugin.routing Decoder\n"
