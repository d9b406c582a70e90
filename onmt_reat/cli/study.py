"""Train the paper's systems on one prepared folder, compare them, and write a report."""

from argparse import ArgumentParser, Namespace
from dataclasses import fields
from pathlib import Path

from onmt_reat.bounds import AMOUNT, POSITIVE_COUNT, SEED, bounded
from onmt_reat.workflows.study.systems import SYSTEMS


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--data", type=Path, default=Path("data"), metavar="DIR", help="default: data")
    add("--out", type=Path, default=Path("runs/study"), metavar="DIR", help="default: runs/study")
    add("--recipe", type=Path, metavar="FILE", help="sizes and budget (default: small.yaml)")
    add("--systems", nargs="+", choices=list(SYSTEMS), default=list(SYSTEMS), help="default: all")
    add(
        "--variants",
        nargs="+",
        type=Path,
        default=[],
        metavar="DIR",
        help="the same corpus prepared in other ways; each gets a row for `best`",
    )
    add("--seeds", nargs="+", type=SEED, default=[1], metavar="N", help="default: 1")
    add("--split", choices=["valid", "test"], default="test", help="tune on valid (default: test)")
    add(
        "--messages",
        dest="most_messages",
        type=POSITIVE_COUNT,
        default=10_000,
        metavar="N",
        help="most to reply to (default: 10000)",
    )
    add("--length-penalty", choices=["none", "wu", "avg"], default="avg", help="default: avg")
    add("--alpha", type=AMOUNT, default=1.0, help="of the length penalty (default: 1)")
    add("--max-length", type=bounded(int, 1, 10_000), metavar="N", help="in tokens (default: 250)")
    add("--judge", metavar="MODEL", help="a sentence-transformers model, to judge relevance")
    add("--gpu", action="store_true", help="train and decode on the first GPU")


def run(arguments: Namespace) -> None:
    from onmt_reat.workflows.commands import recipe
    from onmt_reat.workflows.study.study import StudySettings, run_study

    arguments.recipe = arguments.recipe or recipe("small")
    run_study(StudySettings(**{f.name: getattr(arguments, f.name) for f in fields(StudySettings)}))
