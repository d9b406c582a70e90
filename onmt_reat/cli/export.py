"""Write one folder with all that a trained model needs in order to answer."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from onmt_reat.cli.answering import add_model


def add_arguments(parser: ArgumentParser) -> None:
    add_model(parser)
    parser.add_argument(
        "--out", type=Path, default=Path("model"), metavar="DIR", help="default: model"
    )


def run(arguments: Namespace) -> None:
    from onmt_reat.workflows.export import export

    export(arguments.model, arguments.out, arguments.data)
    print(f"Exported {arguments.out}")
