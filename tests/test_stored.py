"""What an earlier release stored must still open, whole. Never regenerate these folders."""

import json
import shutil
from dataclasses import asdict
from pathlib import Path

import pytest
from safetensors import safe_open

from onmt_reat import Responder
from onmt_reat.corpus.folder import PreparedFolder
from onmt_reat.models.checkpoint import Checkpoint
from onmt_reat.storage.formats import CHECKPOINT, MANIFEST
from onmt_reat.storage.tensors import HEADER_KEY
from onmt_reat.workflows.prepare_settings import PrepareSettings

import toy

STORED = Path(__file__).parent / "stored"
VERSIONS = sorted(STORED.iterdir())


@pytest.fixture(params=VERSIONS, ids=lambda path: path.name)
def stored(request, tmp_path):
    return shutil.copytree(request.param, tmp_path / "stored")


@pytest.mark.parametrize("name", ["model_best", "model_step_60"])
def test_a_stored_model_gives_its_stored_replies(stored, tmp_path, name):
    messages = toy.lines(stored / "data" / "test.src")
    model = stored / f"{name}.safetensors"
    # The stored replies are beam-searched, which a model that chooses does only when asked.
    search = ("-beam_size", 5) if "choosing" in Checkpoint(model).header else ()
    replies = toy.translate(model, tmp_path, messages, "-precision", "fp32", *search)
    assert replies == toy.lines(stored / "replies.txt")


def test_the_current_formats_have_a_stored_folder():
    newest = VERSIONS[-1]
    with safe_open(newest / "model_best.safetensors", framework="pt") as file:
        assert json.loads(file.metadata()[HEADER_KEY])["version"] == CHECKPOINT.version
    manifest = json.loads((newest / "data" / "manifest.json").read_text())
    assert manifest["version"] == MANIFEST.version


@pytest.mark.parametrize(("version", "seen"), [("v3", "Wet-0tter"), ("v4", "[password]")])
def test_a_stored_folder_masks_by_its_own_rules(version, seen):
    folder = PreparedFolder.open(STORED / version / "data")
    assert folder.stored_form("My password is Wet-0tter") == f"My password is {seen}"


@pytest.mark.parametrize("version", ["v3", "v4"])
def test_a_stored_way_of_choosing_opens_whole(version):
    model = STORED / version / "model_best.safetensors"
    responder = Responder.load(model)
    choosing = responder.model.choosing
    assert "love" in choosing.lexicon.common
    assert choosing.stored() == Checkpoint(model).header["choosing"]
    assert responder.answer(["Hello"])[0].confidence is not None


def test_a_stored_run_resumes(stored, capsys):
    toy.train(stored / "data", stored / "model", "-config", stored / "recipe.yaml")
    assert "Resuming from" in capsys.readouterr().err
    assert (stored / "model_step_63.safetensors").exists()


def test_a_stored_model_is_exported_and_takes_new_pairs(stored, tmp_path):
    toy.reat("export", stored / "model_best.safetensors", "--out", tmp_path / "export")
    pair = ("Do wombats like kites?", "Wombats have never seen a kite.")
    new = toy.write_tsv(tmp_path / "new.tsv", [pair])
    for model in (stored / "model_best.safetensors", tmp_path / "export"):
        toy.reat("index", "add", model, new)
        assert Responder.load(model).reply([pair[0]])[0].candidates[0].response == pair[1]


@pytest.mark.parametrize(
    ("version", "option"),
    [
        ("v1", "-reat_copy"),
        ("v1", "-reat_flaw_penalty"),
        ("v4", "-reat_planted_replies"),
        ("v4", "-reat_discriminator_memory"),
    ],
)
def test_an_option_that_is_newer_than_a_run_is_still_a_change(tmp_path, version, option):
    run = shutil.copytree(STORED / version, tmp_path / "stored")
    changed = (option, "true" if option.endswith(("copy", "memory")) else 0.5)
    with pytest.raises(SystemExit, match=f"{option} was"):
        toy.train(run / "data", run / "model", "-config", run / "recipe.yaml", *changed)


def test_a_stored_folder_has_every_setting(stored):
    data = stored / "data"
    settings = json.loads((data / "manifest.json").read_text())["settings"]
    opened = PreparedFolder.open(data).settings
    assert opened == asdict(PrepareSettings(**{"masking_rules": 1} | settings))


def test_a_newer_format_is_refused(stored, tmp_path):
    manifest = stored / "data" / "manifest.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"version": 99}))
    with pytest.raises(SystemExit, match="manifest format 99.*upgrade onmt-reat"):
        toy.translate(stored / "model_best.safetensors", tmp_path, ["hello"])
