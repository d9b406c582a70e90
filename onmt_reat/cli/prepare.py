"""Clean and split a corpus, index it, train the ranker, and retrieve candidates."""

import re
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from dataclasses import asdict
from pathlib import Path

from onmt_reat.bounds import COUNT, POSITIVE_COUNT, SEED
from onmt_reat.errors import ReatError
from onmt_reat.workflows.prepare_settings import PrepareSettings

_DEFAULTS = asdict(PrepareSettings())


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("train", type=Path, metavar="TRAIN", help="message<TAB>response lines, plain or .gz")
    add(
        "--responses",
        dest="train_responses",
        type=Path,
        metavar="FILE",
        help="responses line by line, where TRAIN holds only messages",
    )
    for split in ("valid", "test"):
        add(f"--{split}", type=Path, metavar="FILE", help="default: drawn from TRAIN by message")
        add(f"--{split}-responses", type=Path, metavar="FILE", help=f"--responses for --{split}")
    add("--out", type=Path, default=Path("data"), metavar="DIR", help="default: data")
    add("--overwrite", action="store_true", help="replace a folder that was prepared before")
    add("--shard", type=_shard, metavar="I/N", help="find only share I of N of the candidates")
    add("--tokenizer", choices=["sentencepiece", "word"], help="default: %(default)s")
    add("--vocab-size", type=POSITIVE_COUNT, metavar="N", help="default: 8000 pieces, 30000 words")
    for name, kind, meaning in (
        ("--min-response-words", COUNT, "drop shorter responses"),
        ("--embedding-size", POSITIVE_COUNT, "size of the Word2Vec vectors"),
        ("--documents", POSITIVE_COUNT, "the paper's K: documents to re-rank"),
        ("--candidates", POSITIVE_COUNT, "the paper's N: candidates to keep"),
        ("--ranker-steps", COUNT, "most batches to train the ranker on"),
        ("--seed", SEED, "for the splits, Word2Vec and the ranker"),
    ):
        add(name, type=kind, metavar="N", help=f"{meaning} (default: %(default)s)")
    parser.set_defaults(**_DEFAULTS)


def _shard(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"(\d+)/(\d+)", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise ArgumentTypeError(f"expected I/N with I from 1 to N, not {text}")
    return int(match[1]), int(match[2])


def run(arguments: Namespace) -> None:
    from onmt_reat.corpus.reading import PairSource
    from onmt_reat.corpus.splitting import SPLITS
    from onmt_reat.hardware import reuse_freed_memory
    from onmt_reat.workflows.prepare import Shard, prepare

    given = vars(arguments)
    sources = {}
    for split in SPLITS:
        if given[split]:
            sources[split] = PairSource(given[split], given[f"{split}_responses"])
        elif given[f"{split}_responses"]:
            raise ReatError(f"--{split}-responses needs the messages, given with --{split}")
    reuse_freed_memory()
    settings = PrepareSettings(**{name: given[name] for name in _DEFAULTS})
    shard = arguments.shard and Shard(*arguments.shard)
    prepare(sources, arguments.out, settings, arguments.overwrite, shard)
