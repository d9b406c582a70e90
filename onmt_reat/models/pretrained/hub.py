"""Finds, loads and stores pretrained models. It reads only safetensors, and runs no code."""

import json
import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import psutil
import torch
import transformers
from huggingface_hub import errors, metadata_load, snapshot_download
from safetensors import SafetensorError, safe_open

from onmt_reat.errors import ReatError

_FILES = ["*.json", "*.jinja", "*.model", "*.txt", "model*.safetensors", "README.md"]
_SAFE: dict[str, Any] = {"trust_remote_code": False, "local_files_only": True}
_LAYER = re.compile(r"\.\d+\.")
_CREDIT_FILE = "credit.json"

transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()


@cache
def local_folder(name: str) -> Path:
    """`name` is a folder, or `OWNER/MODEL` on the hub, perhaps with `@REVISION`."""
    folder = Path(name) if Path(name).is_dir() else _download(name)
    if not (any(folder.glob("*.safetensors")) and (folder / "config.json").exists()):
        raise ReatError(f"{name} is not a transformers model with safetensors weights")
    return folder


def _download(name: str) -> Path:
    repository, _, revision = name.partition("@")
    wanted = {"revision": revision or None, "allow_patterns": _FILES, "ignore_patterns": "*/*"}
    try:
        return Path(snapshot_download(repository, **wanted))  # type: ignore[call-overload]
    except errors.GatedRepoError:
        cause = "it is gated: accept its terms on the hub, and set HF_TOKEN"
    except (errors.HFValidationError, errors.RepositoryNotFoundError, errors.RevisionNotFoundError):
        cause = "it is neither a folder nor a model on the hub: check its spelling"
    except (OSError, errors.HfHubHTTPError):
        cause = "the hub refused it or is out of reach: check the name and the network"
    raise ReatError(f"cannot get {name}: {cause}")


def pinned(name: str) -> str:
    """A name that will always mean the same weights."""
    folder = local_folder(name)
    return str(folder.resolve()) if Path(name).is_dir() else f"{name.split('@')[0]}@{folder.name}"


def credit(name: str) -> dict[str, str]:
    """The name, revision and licence of the model that `name` is, or was tuned from."""
    folder = local_folder(name)
    if (folder / _CREDIT_FILE).exists():
        return json.loads((folder / _CREDIT_FILE).read_bytes())
    card = (folder / "README.md").exists() and metadata_load(folder / "README.md") or {}
    on_hub = not Path(name).is_dir()
    return {
        "name": name.partition("@")[0] if on_hub else folder.name,
        "revision": folder.name if on_hub else "unknown",
        "licence": str(card.get("license", "unknown")),
    }


@cache
def _sizes(name: str) -> dict[str, int]:
    """Of each tensor, without reading it."""
    sizes: dict[str, int] = {}
    with _explaining(name):
        for path in local_folder(name).glob("*.safetensors"):
            with safe_open(path, "pt") as file:
                keys = file.keys()
                sizes |= {key: math.prod(file.get_slice(key).get_shape()) for key in keys}
    return sizes


def layer_weight_count(name: str) -> int:
    """The weights that every token passes through."""
    return sum(size for key, size in _sizes(name).items() if _LAYER.search(key))


def check_chat_model(name: str) -> None:
    with _explaining(name):
        tokenizer = transformers.AutoTokenizer.from_pretrained(local_folder(name), **_SAFE)
    if not tokenizer.chat_template:
        raise ReatError(f"{name} has no chat template: name a chat model")


def check_memory(name: str, bytes_per_weight: float, advice: str) -> None:
    check_free(name, sum(_sizes(name).values()) * bytes_per_weight, advice)


def check_free(name: str, needed: float, advice: str) -> None:
    free = psutil.virtual_memory().available
    if needed > free:
        raise ReatError(
            f"{name} needs about {needed / 2**30:.1f} GB of memory, and {free / 2**30:.1f} GB "
            f"is free: {advice}"
        )


def load(kind: Any, name: str, as_stored: bool = False, **options: Any) -> tuple[Any, Any]:
    """The model, through one of transformers' `Auto` classes, and its tokenizer.

    It is in fp32, unless it is wanted `as_stored`, which only maps its files into memory.
    """
    folder = local_folder(name)
    check_memory(name, 2.5 if as_stored else 5, "name a smaller model")
    with _explaining(name):
        tokenizer = transformers.AutoTokenizer.from_pretrained(folder, **_SAFE)
        dtype = "auto" if as_stored else torch.float32
        model = kind.from_pretrained(folder, dtype=dtype, use_safetensors=True, **_SAFE, **options)
    return model, tokenizer


def save(model: Any, tokenizer: Any, folder: Path, source: str) -> None:
    """As a folder that transformers loads, with the credit of `source`."""
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    (folder / _CREDIT_FILE).write_text(json.dumps(credit(source), indent=1), "utf-8")


@contextmanager
def _explaining(name: str) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, KeyError, RuntimeError, SafetensorError) as error:
        raise ReatError(f"{name} does not load: {str(error).strip().splitlines()[0]}") from None
