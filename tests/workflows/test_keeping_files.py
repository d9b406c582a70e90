"""No command destroys a file that it did not write."""

import json
import os
import shutil
import signal
from pathlib import Path

import pytest

from onmt_reat import ReatError, Responder
from onmt_reat.corpus.folder import PreparedFolder, locked
from onmt_reat.storage.commits import start_staging
from onmt_reat.storage.formats import STUDY
from onmt_reat.storage.locks import exclusive
from onmt_reat.storage.outputs import working_folder
from onmt_reat.workflows.prepare import candidates, stages
from onmt_reat.workflows.study import study

import toy

STORED = Path(__file__).parents[1] / "stored" / "v2"


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def project(tmp_path):
    return shutil.copytree(STORED, tmp_path / "project")


@pytest.mark.parametrize("option", ["-output", "-log_file"])
def test_translate_writes_over_no_part_of_a_model_or_a_folder(project, tmp_path, option):
    toy.reat("export", project / "model_best.safetensors", "--out", project / "out")
    (project / "link").symlink_to("data/valid.tgt")
    before = snapshot(project)
    for name in (
        *("out/model.safetensors", "out/README.md", "model_step_60.safetensors", "link"),
        *("data/test.tgt", "data/test.candidates.jsonl", "data/index/new", "data/manifest.json"),
    ):
        with pytest.raises(SystemExit, match="choose another output"):
            toy.translate(project / "out", tmp_path, ["hello"], option, project / name)
    with exclusive(tmp_path / "replies.txt"), pytest.raises(SystemExit, match="another run"):
        toy.translate(project / "out", tmp_path, ["hello"])
    assert snapshot(project) == before


def test_training_logs_into_no_part_of_a_folder(project):
    with pytest.raises(SystemExit, match="choose another output"):
        toy.train(project / "data", project / "new", "-log_file", project / "data" / "test.tgt")


def test_prepare_keeps_hidden_files_its_inputs_and_a_folder_named_partial(corpus, data, tmp_path):
    out, source = tmp_path / "data", corpus / "train.tsv"
    finished = shutil.copytree(data, tmp_path / "data.partial")
    with pytest.raises(SystemExit, match="holds other files"):
        toy.prepare(source, out)
    finished.rename(out)
    (out / ".git").mkdir()
    (out / ".env").write_text("mine")
    with pytest.raises(SystemExit, match="would replace the input"):
        toy.prepare(out / "train.src", out, "--responses", out / "train.tgt", "--overwrite")
    toy.prepare(source, out, "--overwrite", "--tokenizer", "word", "--ranker-steps", 0)
    assert (out / ".env").read_text() == "mine" and (out / ".git").is_dir()
    assert not (out / "tokenizer.model").exists()
    assert list(tmp_path.iterdir()) == [out]


def test_prepare_does_not_replace_an_export(corpus, project):
    toy.reat("export", project / "model_best.safetensors", "--out", project / "out")
    with pytest.raises(SystemExit, match="did not write"):
        toy.prepare(corpus / "train.tsv", project / "out", "--overwrite")


def test_a_folder_with_older_masking_is_left_and_said_to_be_so(corpus, data, tmp_path, capsys):
    out = shutil.copytree(data, tmp_path / "data")
    manifest = json.loads((out / "manifest.json").read_text())
    del manifest["settings"]["masking_rules"], manifest["identity"], manifest["unchecked_files"]
    (out / "manifest.json").write_text(json.dumps(manifest | {"version": 2}))
    assert PreparedFolder.open(out).identity == PreparedFolder.open(data).identity
    before = snapshot(out)
    held_out = ["--valid", corpus / "valid.tsv", "--test", corpus / "test.tsv"]
    toy.prepare(corpus / "train.tsv", out, *held_out)
    assert "masked by older rules" in capsys.readouterr().out
    assert snapshot(out) == before


def test_the_work_of_a_running_shard_is_not_deleted(corpus, tmp_path):
    staging = PreparedFolder(tmp_path / "data.partial", {})
    start_staging(staging.path, "other settings")
    with (
        candidates.running(staging, candidates.Shard(1, 2)),
        pytest.raises(SystemExit, match="another run .*shard-1-of-2"),
    ):
        toy.prepare(corpus / "train.tsv", tmp_path / "data")


def test_index_add_keeps_a_folder_with_the_next_name_and_excludes_other_runs(project):
    model, mine = project / "model_best.safetensors", project / "data" / "index.1" / "notes"
    mine.parent.mkdir()
    mine.write_text("mine")
    new = toy.write_tsv(project / "new.tsv", [("Kites?", "Wombats have never seen a kite.")])
    for _ in range(2):
        toy.reat("index", "add", model, new)
    assert mine.read_text() == "mine"
    assert sorted(path.name for path in project.glob("data/*index*")) == ["index.1", "index.3"]
    with locked(project / "data"), pytest.raises(SystemExit, match="another run"):
        toy.reat("index", "add", model, new)


def test_an_export_holds_the_folders_lock_and_sigterm_leaves_no_copy(project, monkeypatch):
    def stopped(*arguments):
        copy_to(*arguments)
        with pytest.raises(ReatError, match="another run"), locked(project / "data"):
            pass
        os.kill(os.getpid(), signal.SIGTERM)

    before, received, copy_to = snapshot(project), [], PreparedFolder.copy_to
    monkeypatch.setattr(PreparedFolder, "copy_to", stopped)
    previous = signal.signal(signal.SIGTERM, lambda number, _: received.append(number))
    try:
        with pytest.raises(SystemExit):
            toy.reat("export", project / "model_best.safetensors", "--out", project / "out")
    finally:
        signal.signal(signal.SIGTERM, previous)
    assert (received, snapshot(project)) == ([signal.SIGTERM], before)


def test_a_study_writes_over_no_report_of_the_users(data, tmp_path, monkeypatch):
    monkeypatch.setattr("onmt_reat.workflows.study.study.held_out_test_set", None)
    (tmp_path / "test").mkdir()
    (tmp_path / "test" / "report.md").write_text("mine")
    with pytest.raises(SystemExit, match="report.md was not written by this command"):
        toy.reat("study", "--data", data, "--out", tmp_path, "--systems", "rtr")


def test_a_full_disk_leaves_no_empty_recipe_and_no_lone_key(tmp_path, monkeypatch):
    (tmp_path / "replies").write_text("hello \uffff there\n", "utf-8")
    write = Path.write_bytes
    rating = ("ratings", "export", tmp_path / "replies", "--src", tmp_path / "replies", "--out")
    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", lambda p, b: write(Path("/dev/full") if b else p, b))
        for command in (("recipes", tmp_path), (*rating, tmp_path / "sheet.xlsx")):
            with pytest.raises(SystemExit, match="No space"):
                toy.reat(*command)
    assert [path.name for path in tmp_path.iterdir()] == ["replies"]
    toy.reat(*rating, tmp_path / "sheet.xlsx")  # U+FFFF has no spelling in XML.
    assert (tmp_path / "sheet.key.json").exists()


def test_a_model_refuses_another_ranker(corpus, data, model, tmp_path, monkeypatch):
    out = shutil.copytree(data, tmp_path / "data")
    monkeypatch.setattr(stages, "train_embeddings", None)  # They are kept.
    held_out = ["--valid", corpus / "valid.tsv", "--test", corpus / "test.tsv"]
    toy.prepare(corpus / "train.tsv", out, *held_out, "--overwrite", "--ranker-steps", 0)
    with pytest.raises(ReatError, match="the ranker differs"):
        Responder.load(model, data=out)


def test_an_earlier_releases_study_is_known_by_its_results(tmp_path):
    (tmp_path / "test").mkdir()
    (tmp_path / "test" / "results.json").write_text(STUDY.dumps({"rows": {"rtr": {}}}))
    for name in ("rtr.txt", "report.md", "reat.seed1.txt"):
        (tmp_path / "test" / name).touch()
    study._record_older_files(tmp_path, "test")
    with working_folder(tmp_path) as out:
        out.claim("test/rtr.txt"), out.claim("test/report.md")
        with pytest.raises(ReatError, match="not written by this command"):
            out.claim("test/reat.seed1.txt")
