"""`reat export`: one folder that answers on another machine."""

from pathlib import Path

from onmt_reat import __version__
from onmt_reat.corpus.folder import RANKER_FILE, PreparedFolder, locked
from onmt_reat.models.checkpoint import EXPORTED_WEIGHTS, Checkpoint
from onmt_reat.storage.atomic import write_lines
from onmt_reat.storage.formats import CHECKPOINT
from onmt_reat.storage.outputs import output_folder
from onmt_reat.storage.tensors import save_tensors


def export(model: Path, out: Path, data: Path | None) -> None:
    checkpoint = Checkpoint(model)
    source = checkpoint.open_data(data).path
    with output_folder(out, [model, source]) as staging, locked(source, wait=True):
        folder = checkpoint.open_data(source)  # As it is now that no one can change it.
        names = (folder.index_name, folder.tokenizer.file_name, RANKER_FILE)
        folder.copy_to(staging, *names)
        exported = PreparedFolder(staging, folder.manifest | {"files": {}, "unchecked_files": []})
        exported.list_files(*names)

        weights = {
            f"{name}.{key}": value
            for name in ("generator", "discriminator")
            for key, value in checkpoint.tensors(f"{name}.").items()
        }
        own_data = folder.fingerprint | {"path": "."}
        header = checkpoint.header | {"resumable": False, "data": own_data}
        save_tensors(staging / EXPORTED_WEIGHTS, CHECKPOINT, weights, header)
        write_lines(staging / "README.md", _model_card(checkpoint, folder))


def _model_card(checkpoint: Checkpoint, folder: PreparedFolder) -> list[str]:
    header, model, settings = checkpoint.header, checkpoint.architecture, folder.settings
    masked = (
        f"private details, by rules {settings['masking_rules']}" if settings["mask"] else "nothing"
    )
    facts = {
        "Exported by": f"onmt-reat {__version__}",
        "Design": f"{model.encoder_type}, {model.word_vec_size} / {model.hidden_size} units",
        "Tokenizer": f"{settings['tokenizer']}, {len(folder.tokenizer):,} tokens",
        "Retrieval": f"{settings['candidates']} candidates from {settings['documents']} documents",
        "Earlier turns read": folder.context,
        "Copies tokens": "yes" if model.reat_copy else "no",
        "Checkpoint": f"step {header['step']:,}, {header['phase']} phase",
        "Decoding": "chooses among several replies" if "choosing" in header else "beam search",
        "Training data": f"digest {folder.identity[:12]}",
        "Masked": masked,
        **{
            f"Validation {name}": f"{score:.3f}" for name, score in header.get("scores", {}).items()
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
        "The index holds past messages and replies as plain text, and the weights may have "
        "memorised some of them. Share this folder only with those who may read the corpus.",
        "",
        "Replies can be fluent and false. A person should check one before it is sent.",
    ]
