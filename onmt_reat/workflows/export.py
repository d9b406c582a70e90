"""`reat export`: one folder that answers on another machine."""

import json
from pathlib import Path
from typing import Any

from torch import Tensor

from onmt_reat import __version__
from onmt_reat.corpus.folder import RECOGNISER_FOLDER, PreparedFolder, locked
from onmt_reat.models.checkpoint import EXPORTED_WEIGHTS, Checkpoint, open_model
from onmt_reat.storage.atomic import write_lines
from onmt_reat.storage.formats import CHECKPOINT
from onmt_reat.storage.outputs import output_folder
from onmt_reat.storage.team import TeamStore
from onmt_reat.storage.tensors import prefixed, save_tensors


def export(model: Path, out: Path, data: Path | None) -> None:
    source = open_model(model, data)[1].path
    with output_folder(out, [model, source]) as staging:
        write_export(model, source, staging)


def write_answers_alone(out: Path, settings: dict[str, Any]) -> PreparedFolder:
    """Into an empty folder: a model that has no generator and no index."""
    about = "It suggests approved answers. Use it with `reat chat`, `reat serve` or `reat answers`."
    write_lines(out / "README.md", ["# A REAT reply model", "", about])
    return PreparedFolder.without_index(out, settings)


def write_export(model: Path, data: Path, out: Path) -> None:
    """Into an empty folder, with the team's answers and feedback."""
    checkpoint, folder = open_model(model, data)
    TeamStore(data).copy_to(out)
    if checkpoint is None:
        write_answers_alone(out, folder.settings)
        PreparedFolder(out, folder.manifest).save_manifest()
        return
    with locked(data, wait=True):
        folder = checkpoint.open_data(data)  # As it is now that no one can change it.
        names = [folder.index_name, folder.tokenizer.file_name, folder.ranker_name]
        names += [RECOGNISER_FOLDER] * folder.has_recogniser
        folder.copy_to(out, *names)
        manifest: dict[str, Any] = folder.manifest | {"files": {}, "unchecked_files": []}
        PreparedFolder(out, manifest).list_files(*names)

    weights: dict[str, Tensor] = {}
    architecture, in_folders = dict(checkpoint.header["architecture"]), []
    for name, load in (
        ("generator", checkpoint.generator),
        ("discriminator", checkpoint.discriminator),
    ):
        if part := load(folder):
            architecture |= part.export(out)
            if (out / name).exists():
                in_folders.append(name)
            else:
                weights |= prefixed(f"{name}.", part.trained_weights())
    header = checkpoint.header | {
        "architecture": architecture,
        "parts_in_folders": in_folders,
        "resumable": False,
        "data": folder.fingerprint | {"path": "."},
    }
    save_tensors(out / EXPORTED_WEIGHTS, CHECKPOINT, weights, header)
    write_lines(out / "README.md", _model_card(checkpoint, folder, _credits(out)))


def _credits(out: Path) -> dict[str, str]:
    """Of each pretrained part."""
    found = {path.parent.name: json.loads(path.read_bytes()) for path in out.glob("*/credit.json")}
    wording = "{name}, revision {revision}, licence {licence}"
    return {
        part.title(): ("" if part == RECOGNISER_FOLDER else "tuned from ")
        + wording.format(**credit)
        for part, credit in sorted(found.items())
    }


def _model_card(
    checkpoint: Checkpoint, folder: PreparedFolder, credits: dict[str, str]
) -> list[str]:
    header, model, settings = checkpoint.header, checkpoint.architecture, folder.settings
    masked = (
        f"private details, by rules {settings['masking_rules']}" if settings["mask"] else "nothing"
    )
    searching = "chooses among several replies" if "choosing" in header else "beam search"
    scores = {} if "report" in header else header.get("scores", {})  # `fit` barely validates.
    from_scratch = {
        "Design": f"{model.encoder_type}, {model.word_vec_size} / {model.hidden_size} units",
        "Tokenizer": f"{settings['tokenizer']}, {len(folder.tokenizer):,} tokens",
        "Copies tokens": "yes" if model.reat_copy else "no",
    }
    facts = {
        "Exported by": f"onmt-reat {__version__}",
        **({} if "Generator" in credits else from_scratch),
        **credits,
        "Retrieval": f"{settings['candidates']} candidates from {settings['documents']} documents",
        "Earlier turns read": folder.context,
        "Trained with blanks": "yes" if model.reat_blanks else "no",
        "Checkpoint": f"step {header['step']:,}, {header['phase']} phase",
        "Decoding": "suggests past replies" if header.get("serves_retrieval") else searching,
        "Training data": f"digest {folder.identity[:12]}",
        "Masked": masked,
        **{
            f"Validation {name}": f"{score:.3f}"
            for name, score in scores.items()
            if score is not None
        },
    }
    return [
        "# A REAT reply model",
        "",
        "It suggests a reply to a message. Use it with `reat chat`, `reat serve`, "
        "`onmt_translate -model` or `onmt_reat.Responder.load`, given this folder.",
        "",
        "| | |",
        "|---|---|",
        *(f"| {name} | {value} |" for name, value in facts.items()),
        "",
        *(f"{line}\n" for line in header.get("report", ())),
        "The index holds past messages and replies as plain text, and the weights may have "
        "memorised some of them. Share this folder only with those who may read the corpus.",
        "",
        "Replies can be fluent and false. A person should check one before it is sent.",
    ]
