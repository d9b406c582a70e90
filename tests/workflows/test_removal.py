"""What `reat index` removes is gone from every file, and its changes outlast `prepare`."""

import json
import shutil
from pathlib import Path

import pytest

from onmt_reat import Responder
from onmt_reat.corpus.folder import PreparedFolder
from onmt_reat.retrieval.edits import Edits
from onmt_reat.storage.digests import digest_value
from onmt_reat.workflows import indexing

import toy

SECRET = "Ask for Zebulon, 202-555-0143, at the back door"
ADDED = ("Do wombats like kites?", "Wombats have never seen a kite.")
SHORT = ("-train_steps", 2, "-reat_discriminator_steps", 0, "-reat_adversarial_rounds", 0)


def holders(folder, text):
    files = (path for path in folder.rglob("*") if path.is_file())
    return [path.name for path in files if text.encode() in path.read_bytes().lower()]


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder, pairs = tmp_path_factory.mktemp("removal"), toy.small_talk()[:90]
    secret = [(pairs[0][0], SECRET), (SECRET.upper(), "and so the talk went on")]
    toy.write_tsv(folder / "train.tsv", pairs + secret)
    toy.write_tsv(folder / "test.tsv", [("Who?", SECRET.lower()), ("Do you?", ADDED[1])])
    prepare(folder, "--prototypes")
    toy.train(folder / "data", folder / "model", *SHORT)
    return folder


def prepare(folder, *options):
    held_out = ("--test", folder / "test.tsv", "--ranker-steps", 2)
    return toy.prepare(folder / "train.tsv", folder / "data", *held_out, *options)


@pytest.fixture
def project(original, tmp_path):
    return shutil.copytree(original, tmp_path / "project")


def test_a_removal_covers_every_copy_and_both_kinds_of_change_last(project):
    model, data = project / "model_best.safetensors", project / "data"
    responder = Responder.load(model)
    assert {"train.src", "test.tgt", "train.candidates.jsonl"} <= set(holders(data, "zebulon"))
    toy.reat("index", "add", model, toy.write_tsv(project / "new.tsv", [ADDED]))
    toy.reat("index", "remove", model, "--reply", SECRET.swapcase())
    assert holders(data, "zebulon") == []
    folder = PreparedFolder.open(data)
    encoded = folder.tokenizer.encode([pair.response for pair in folder.pairs("train")])
    assert list(folder.tokenised("train").responses) == list(encoded)
    edit = ("-encoder_type", "edit", "-decoder_type", "edit")  # It reads the prototypes too.
    toy.train(data, project / "next", *SHORT, *edit)

    prepare(project)
    prepare(project, "--overwrite")
    assert holders(data, "zebulon") == []
    assert ADDED[1] not in (data / "test.candidates.jsonl").read_text()
    for loaded in (responder, Responder.load(model)):
        assert loaded.reply([ADDED[0]])[0].candidates[0].response == ADDED[1]

    prepare(project, "--overwrite", "--no-mask")
    assert holders(data, "zebulon") == []
    assert Edits.of(PreparedFolder.open(data)).added == (ADDED,)


def test_removed_is_said_only_after_the_commit(project, monkeypatch, capsys):
    monkeypatch.setattr(indexing, "commit", lambda *_, **__: Path("/dev/full").write_text("x"))
    with pytest.raises(SystemExit, match="No space"):
        toy.reat("index", "remove", project / "model_best.safetensors", "--reply", SECRET)
    assert "Removed" not in capsys.readouterr().err
    assert not list(project.glob("data/.*"))


def test_an_earlier_releases_changes_are_known(project):
    data = project / "data"
    toy.reat(
        "index", "add", project / "model_best.safetensors", toy.write_tsv(project / "n", [ADDED])
    )
    (data / "index.1" / "added.tsv").unlink()
    (data / "index.1" / "removed.txt").write_text(f"{digest_value('Old Reply')}\n")
    edits = Edits.of(PreparedFolder.open(data))
    assert edits.added == (ADDED,)
    assert edits.bars("Old Reply") and not edits.bars("another reply")


@pytest.mark.parametrize("tokenizer", ["sentencepiece", "word"])
def test_the_tokenizer_learns_no_word_of_two_conversations(tmp_path, tokenizer):
    named = [[f"Zebulon here, order {n}", "Hello Zebulon, we are on it"] * 9 for n in range(2)]
    others = [[f"Marigold, part {n}", "Hello Marigold, we are on it"] for n in range(40)]
    (tmp_path / "train.json").write_text(json.dumps(named + others))
    toy.write_tsv(tmp_path / "valid.tsv", [("one", "a reply of five words")])
    toy.write_tsv(tmp_path / "test.tsv", [("two", "a reply of five words")])
    options = ["--valid", tmp_path / "valid.tsv", "--test", tmp_path / "test.tsv"]
    options += ["--tokenizer", tokenizer, "--ranker-steps", 0]
    data = toy.prepare(tmp_path / "train.json", tmp_path / "data", *options)
    pieces = {piece.lstrip("▁") for piece in toy.lines(data / "vocab.txt")}
    assert "Marigold" in pieces
    assert not [piece for piece in pieces if len(piece) > 2 and piece in "Zebulon"]
