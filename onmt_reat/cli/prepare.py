"""Clean and split a corpus, index it, train the ranker, and retrieve candidates."""

import re
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from dataclasses import asdict
from pathlib import Path

from onmt_reat.bounds import COUNT, POSITIVE_COUNT, SEED
from onmt_reat.cli.reading import FILES, add_cleaning, add_reading, sources
from onmt_reat.workflows.prepare_settings import PrepareSettings

_DEFAULTS = asdict(PrepareSettings())


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("train", type=Path, nargs="+", metavar="TRAIN", help="tables, JSON or dialogue files")
    add("--responses", dest="train_responses", **FILES, help="line-aligned with each TRAIN")
    for split in ("valid", "test"):
        add(f"--{split}", **FILES, help="may be repeated (default: drawn from TRAIN)")
        add(f"--{split}-responses", **FILES, help=f"line-aligned with each --{split}")
    add("--out", type=Path, default=Path("data"), metavar="DIR", help="default: data")
    add("--overwrite", action="store_true", help="replace a folder that was prepared before")
    add("--prototypes", action="store_true", help="also write the Edit baseline's prototypes")
    add("--shard", type=_shard, metavar="I/N", help="find only share I of N of the candidates")
    add("--encoder", metavar="NAME", help="a pretrained sentence encoder, to search by meaning too")
    add("--tokenizer", choices=["sentencepiece", "word"], help="default: %(default)s")
    add("--vocab-size", type=POSITIVE_COUNT, metavar="N", help="default: 8000 pieces, 30000 words")
    for name, kind, meaning in (
        ("--embedding-size", POSITIVE_COUNT, "size of the Word2Vec vectors"),
        ("--documents", POSITIVE_COUNT, "the paper's K: documents to re-rank"),
        ("--candidates", POSITIVE_COUNT, "the paper's N: candidates to keep"),
        ("--ranker-steps", COUNT, "most batches to train the ranker on"),
        ("--seed", SEED, "for the splits, Word2Vec and the ranker"),
    ):
        add(name, type=kind, metavar="N", help=f"{meaning} (default: %(default)s)")

    add_reading(parser)
    add_cleaning(parser)
    parser.set_defaults(**{**_DEFAULTS, "keep_contacts": []})


def _shard(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"(\d+)/(\d+)", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise ArgumentTypeError(f"expected I/N with I from 1 to N, not {text}")
    return int(match[1]), int(match[2])


def run(arguments: Namespace) -> None:
    from onmt_reat.corpus.folder import PreparedFolder
    from onmt_reat.corpus.splitting import SPLITS
    from onmt_reat.hardware import reuse_freed_memory
    from onmt_reat.workflows.prepare import Shard, add_prototypes, prepare

    given = vars(arguments)
    found = {
        split: sources(given[split], given[f"{split}_responses"], arguments) for split in SPLITS
    }
    reuse_freed_memory()
    settings = PrepareSettings(**{name: given[name] for name in _DEFAULTS})
    shard = arguments.shard and Shard(*arguments.shard)
    prepare(
        {split: files for split, files in found.items() if files},
        arguments.out,
        settings,
        arguments.overwrite,
        shard,
    )
    if arguments.prototypes and not shard:
        add_prototypes(PreparedFolder.open(arguments.out))
