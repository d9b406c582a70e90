"""Stock OpenNMT-py's attention LSTM, given the tokens of a prepared folder."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np

from onmt_reat.corpus.folder import PreparedFolder
from onmt_reat.corpus.sequences import EOS
from onmt_reat.storage.atomic import write_lines

# Its checkpoints are pickles. These ones were written a moment ago, by the benchmark itself.
ENVIRONMENT = {"TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD": "1"}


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
