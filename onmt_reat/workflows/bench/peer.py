"""Stock OpenNMT-py's attention LSTM, given the tokens of a prepared folder."""

import json
import logging
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path

import numpy as np
import torch

from onmt_reat.corpus.folder import PreparedFolder
from onmt_reat.corpus.sequences import EOS
from onmt_reat.errors import ReatError
from onmt_reat.storage.atomic import write_lines
from onmt_reat.storage.locks import exclusive
from onmt_reat.workflows.bench.measure import run

log = logging.getLogger(__name__)

# Its checkpoints are pickles. These ones were written a moment ago, by the benchmark itself.
ENVIRONMENT = {"TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD": "1"}
_PYTHON = ">=3.11,<3.13"  # pyonmttok has no later build.
_NEEDS = (
    *("configargparse", "flask", "numpy", "pyahocorasick", "pyonmttok", "pyyaml", "rapidfuzz"),
    *("sacrebleu", "six", "tensorboard", "waitress", "spacy", "fasttext-community"),
)


@cache
def scripts() -> Path:
    """The `bin` of an environment with stock OpenNMT-py, our PyTorch, and no plugin."""
    try:
        from platformdirs import user_cache_path
        from uv import find_uv_bin
    except ImportError:
        raise ReatError("the peer's environment needs: pip install platformdirs uv") from None

    version = torch.__version__.partition("+")[0]
    home = user_cache_path("onmt-reat") / f"peer-torch-{version}"
    uv = Path(find_uv_bin())
    with exclusive(home, wait=True):
        if not (home / "bin" / "onmt_train").exists():
            log.info(f"Installing stock OpenNMT-py in {home}")
            run(uv, "venv", "--clear", "--no-project", "--python", _PYTHON, home)
            run(uv, "pip", "install", "--python", home, f"torch=={version}", *_NEEDS)
            run(uv, "pip", "install", "--python", home, "--no-deps", "OpenNMT-py==3.5.1")
    return home / "bin"


def as_line(ids: list[int], limit: int) -> str:
    """Each token is written as its id, so that both systems have the very same vocabulary."""
    return " ".join(map(str, ids[:limit]))


def write_tokens(path: Path, sequences: Iterable[list[int]], limit: int) -> Path:
    write_lines(path, (as_line(ids, limit) for ids in sequences))
    return path


def write_config(folder: PreparedFolder, scratch: Path, shared: Mapping[str, int]) -> Path:
    pairs, size = folder.tokenised("train"), len(folder.tokenizer)
    order = np.random.default_rng(0).permutation(len(pairs))  # It is timed on its first bucket.
    messages = (pairs.messages[row] for row in pairs.message_of[order])
    responses = (pairs.responses[pair] for pair in order)
    source = write_tokens(scratch / "peer.src", messages, shared["src_seq_length_trunc"])
    target = write_tokens(scratch / "peer.tgt", responses, shared["tgt_seq_length_trunc"])
    write_lines(scratch / "peer.vocab", map(str, range(EOS + 1, size)))
    config = {
        "data": {"corpus": {"path_src": str(source), "path_tgt": str(target)}},
        "src_vocab": str(scratch / "peer.vocab"),
        "src_vocab_size": size,
        "share_vocab": True,
        "share_embeddings": True,
        "encoder_type": "brnn",
        "layers": 1,
        "global_attention": "mlp",
        "optim": "adam",
        "bucket_size": 32_768,
    }
    write_lines(scratch / "peer.yaml", [json.dumps(config)])
    return scratch / "peer.yaml"
