import json
import shutil
import subprocess
from itertools import permutations
from pathlib import Path

import pytest

from onmt_reat.corpus.folder import JUDGE_FILE, PROTOTYPES_FILE, PreparedFolder
from onmt_reat.storage.locks import exclusive
from onmt_reat.storage.ownership import listed_names
from onmt_reat.workflows.prepare import candidates, stages

import toy


def contents(folder):
    """Lucene gives each index a random id, so its files and their digest are left out."""
    paths = [p for p in folder.rglob("*") if p.is_file() and "lucene" not in p.parts]
    return {p.relative_to(folder): p.read_bytes() for p in paths if p.name != "manifest.json"}


def test_the_folder_holds_what_the_docs_list(data):
    on_request = {JUDGE_FILE, PROTOTYPES_FILE}
    assert {path.name for path in data.iterdir()} == listed_names(data) - on_request
    for split in ("train", "valid", "test"):
        messages = toy.lines(data / f"{split}.src")
        records = [json.loads(line) for line in toy.lines(data / f"{split}.candidates.jsonl")]
        assert len(messages) == len(toy.lines(data / f"{split}.tgt"))
        assert [record["message"] for record in records] == list(dict.fromkeys(messages))
        assert list(records[0]["candidates"][0]) == ["response", "matched_message", "score"]


def test_the_rankers_recall_is_reported_beside_bm25s(tmp_path, capsys):
    """One wrong response has the right words in the wrong order, which BM25 cannot see."""
    pairs = [
        (f"{n} from {start} to {end}", f"go from {start} to {end} now")
        for start, end in permutations(toy.THINGS[:4], 2)
        for n in range(200)
    ]
    corpus = toy.write_tsv(tmp_path / "pairs", pairs)
    data = toy.prepare(corpus, tmp_path / "data", "--ranker-steps", 150)
    recall = PreparedFolder.open(data).manifest["recall_at_1_of_10"]
    assert recall["ranker"] > 0.9
    assert 0.5 < recall["bm25"] < 0.7
    assert f"ranker {recall['ranker']:.3f}, BM25 {recall['bm25']:.3f}" in capsys.readouterr().out


def test_shards_and_a_stopped_run_give_the_same_files(corpus, tmp_path, monkeypatch):
    monkeypatch.setattr(candidates, "MESSAGES_IN_A_PART", 40)
    source = corpus / "train.tsv"
    whole = toy.prepare(source, tmp_path / "whole")

    with monkeypatch.context() as patch, pytest.raises(SystemExit, match="No space"):
        patch.setattr(stages, "save_ranker", lambda *_: Path("/dev/full").write_text("x"))
        toy.prepare(source, tmp_path / "shared")
    monkeypatch.setattr(stages, "train_embeddings", None)  # A finished stage must not run again.
    for shard in ("2/2", "1/2"):
        assert not toy.prepare(source, tmp_path / "shared", "--shard", shard).exists()
    monkeypatch.setattr(candidates, "write_candidates", None)
    assert contents(toy.prepare(source, tmp_path / "shared")) == contents(whole)


def test_aligned_files_give_the_pairs_of_the_tsv(data, tmp_path):
    options = ["--responses", data / "train.tgt"]
    for split in ("valid", "test"):
        options += [
            f"--{split}",
            data / f"{split}.src",
            f"--{split}-responses",
            data / f"{split}.tgt",
        ]
    assert contents(toy.prepare(data / "train.src", tmp_path / "data", *options)) == contents(data)


def test_nothing_is_replaced_unasked(corpus, data, tmp_path):
    out = shutil.copytree(data, tmp_path / "data")
    with pytest.raises(SystemExit, match="give --overwrite"):
        toy.prepare(corpus / "train.tsv", out)
    (out / "notes.txt").write_text("mine")
    with pytest.raises(SystemExit, match="such as notes.txt"):
        toy.prepare(corpus / "train.tsv", out, "--overwrite")
    (out / "notes.txt").unlink()
    assert contents(out) == contents(data)
    toy.prepare(corpus / "train.tsv", out, "--overwrite", "--candidates", 3)
    assert len(json.loads(toy.lines(out / "test.candidates.jsonl")[0])["candidates"]) == 3


def test_the_smallest_corpus_trains_and_replies(tmp_path):
    data = toy.prepare(toy.write_tsv(tmp_path / "pairs", toy.UNUSUAL_PAIRS[:4]), tmp_path / "data")
    assert all(toy.translate(toy.train(data, tmp_path / "model"), tmp_path, ["😞", "hello"]))


def test_the_script_reports_bad_input_in_one_line(tmp_path):
    script = Path(__file__).parents[2] / "tools" / "build_index.sh"
    environment = {"PATH": f"{toy.BIN}:/usr/bin:/bin"}
    result = subprocess.run(
        [script, "absent.tsv"], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert (result.returncode, result.stderr) == (
        1,
        "error: absent.tsv: No such file or directory\n",
    )
    assert not list(tmp_path.iterdir())


def test_recipes_are_copied_without_replacing_edits(tmp_path):
    (tmp_path / "tiny.yaml").write_text("mine")
    toy.reat("recipes", tmp_path)
    assert (tmp_path / "tiny.yaml").read_text() == "mine"
    assert (tmp_path / "reat.yaml").read_bytes() == (toy.RECIPES / "reat.yaml").read_bytes()


def test_private_details_reach_no_file_and_no_log(tmp_path, capsys):
    private = [
        ("I am at 202-555-0143", "I will write to someone@example.com from help@example.com")
    ]
    corpus = toy.write_tsv(tmp_path / "a.tsv", private * 2 + toy.small_talk())
    (tmp_path / "b.json").write_text(json.dumps([["Card?", "It is 4111 1111 1111 1111, I think"]]))
    toy.reat(
        "prepare",
        corpus,
        tmp_path / "b.json",
        "--out",
        tmp_path / "data",
        "--ranker-steps",
        0,
        "--keep-contact",
        "help@example.com",
    )
    log = capsys.readouterr().out
    stored = b"".join(
        path.read_bytes() for path in (tmp_path / "data").rglob("*") if path.is_file()
    )
    for detail in ("555-0143", "someone", "4111 1111"):
        assert detail not in log
        assert detail.encode() not in stored
    assert b"[email] from help@example.com" in stored
    assert "masked: phone: 2; email: 2" in log
    assert "masked: card: 1" in log


def test_a_failed_overwrite_leaves_the_last_good_folder(corpus, data, tmp_path, monkeypatch):
    out = shutil.copytree(data, tmp_path / "data")
    monkeypatch.setattr(
        candidates, "write_candidates", lambda *_: Path("/dev/full").write_text("x")
    )
    with pytest.raises(SystemExit, match="No space"):
        toy.prepare(corpus / "train.tsv", out, "--overwrite")
    assert contents(out) == contents(data)


def test_two_runs_on_one_folder_are_refused(corpus, data, tmp_path):
    with exclusive(tmp_path / "busy"):
        with pytest.raises(SystemExit, match="another run"):
            toy.prepare(corpus / "train.tsv", tmp_path / "busy")
        with pytest.raises(SystemExit, match="another run"):
            toy.train(data, tmp_path / "busy")
