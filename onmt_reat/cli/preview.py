"""Show the pairs that would be learnt from, and what would be left out. Nothing is written."""

from argparse import ArgumentParser, Namespace
from dataclasses import asdict
from pathlib import Path

from onmt_reat.bounds import COUNT
from onmt_reat.cli.reading import FILES, add_cleaning, add_reading, sources
from onmt_reat.workflows.prepare_settings import PrepareSettings


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("files", type=Path, nargs="+", metavar="FILE", help="a file, a folder or a zip")
    add("--responses", **FILES, help="line-aligned with each FILE")
    add("--samples", type=COUNT, default=3, metavar="N", help="pairs to show (default: 3)")
    add_reading(parser)
    add_cleaning(parser)


def run(arguments: Namespace) -> None:
    from onmt_reat.corpus.cleaning import stream_clean
    from onmt_reat.corpus.masking import check_regions

    defaults = asdict(PrepareSettings())
    settings = {name: getattr(arguments, name, usual) for name, usual in defaults.items()}
    check_regions(settings["phone_regions"])
    for source in sources(arguments.files, arguments.responses, arguments):
        for _ in stream_clean(source, settings, arguments.samples):
            pass
