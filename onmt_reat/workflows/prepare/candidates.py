"""Finds the candidates of every message, in parts that several runs can share."""

import logging
import shutil
import time
from contextlib import AbstractContextManager
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from onmt_reat.corpus.folder import PROTOTYPES_FILE, PreparedFolder, candidates_file, locked
from onmt_reat.corpus.history import Kinship
from onmt_reat.corpus.splitting import SPLITS
from onmt_reat.hardware import CPU, choose_precision
from onmt_reat.retrieval.candidates import CandidateFile, write_candidates
from onmt_reat.retrieval.opening import open_retriever
from onmt_reat.retrieval.prototypes import find_prototypes
from onmt_reat.retrieval.retriever import LuceneRetriever
from onmt_reat.storage.atomic import stored_lines, write_lines
from onmt_reat.storage.locks import check_unlocked, exclusive

log = logging.getLogger(__name__)

# Candidates are found in parts of a fixed size, so the result is the same however they are shared.
# Within a part, a response is encoded once for all the messages that found it.
MESSAGES_IN_A_PART = 65_536
_PARTS_FOLDER = "parts"


class Shard(NamedTuple):
    number: int  # From 1.
    total: int


def running(folder: PreparedFolder, shard: Shard) -> AbstractContextManager[None]:
    return exclusive(folder.path / _PARTS_FOLDER / f"shard-{shard.number}-of-{shard.total}")


def check_no_shard_runs(staging: Path) -> None:
    """Before its parts are merged or deleted."""
    check_unlocked(staging / _PARTS_FOLDER)


def _parts(folder: PreparedFolder, split: str) -> list[tuple[Path, list[str]]]:
    messages = folder.messages(split)
    return [
        (
            folder.path / _PARTS_FOLDER / f"{split}.{start}.jsonl",
            messages[start : start + MESSAGES_IN_A_PART],
        )
        for start in range(0, len(messages), MESSAGES_IN_A_PART)
    ]


def find_candidates(folder: PreparedFolder, shard: Shard, kinship: Kinship | None) -> None:
    if _is_merged(folder):
        return
    log.info("Retrieving candidates")
    retriever = open_retriever(folder)
    parts = [(split, *part) for split in SPLITS for part in _parts(folder, split)]
    parts = [part for part in parts[shard.number - 1 :: shard.total] if not part[1].exists()]
    started, done, total = time.monotonic(), 0, sum(len(messages) for _, _, messages in parts)
    for split, path, messages in parts:
        training = split == "train"
        if isinstance(retriever, LuceneRetriever):
            # Held-out messages get the candidates that they would get at inference, which is fp32.
            precision = choose_precision("auto" if training else "fp32", CPU)
            retriever.ranker.embeddings.precision = precision
        with exclusive(path, wait=True):  # Shards of different totals have parts in common.
            if not path.exists():
                found = retriever.retrieve(messages, training, kinship if training else None)
                write_candidates(path, messages, found)
        done += len(messages)
        left = (time.monotonic() - started) * (total - done) / done
        log.info(f"  {done:,}/{total:,} messages, {left:.0f} s left")
    retriever.index.close()


def _is_merged(folder: PreparedFolder) -> bool:
    return (folder.path / candidates_file(SPLITS[-1])).exists()


def merge_candidates(folder: PreparedFolder) -> None:
    for split in () if _is_merged(folder) else SPLITS:
        lines = chain.from_iterable(stored_lines(path) for path, _ in _parts(folder, split))
        write_lines(folder.path / candidates_file(split), lines)
    shutil.rmtree(folder.path / _PARTS_FOLDER, ignore_errors=True)


def add_prototypes(folder: PreparedFolder) -> None:
    """Write Edit's training prototypes into a prepared folder that lacks them."""
    with locked(folder.path):
        folder = PreparedFolder.open(folder.path)
        if not (folder.path / PROTOTYPES_FILE).exists():
            log.info("Finding Edit's training prototypes")
            pairs = folder.pairs("train")
            candidates = CandidateFile.of(folder, "train")
            messages = (pair.message for pair in pairs)
            write_candidates(
                folder.path / PROTOTYPES_FILE, messages, find_prototypes(pairs, candidates)
            )
