"""Parses the command line. Each command imports its libraries only when it runs."""

import argparse
import logging
import sys
from collections.abc import Sequence
from typing import NoReturn, TextIO

from onmt_reat import __version__
from onmt_reat.cli import (
    answers,
    bench,
    chat,
    evaluate,
    export,
    fit,
    index,
    prepare,
    preview,
    ratings,
    recipes,
    serve,
    study,
)
from onmt_reat.engines import check_engines
from onmt_reat.errors import ReatError, reported_in_one_line
from onmt_reat.hook import share_the_machine

_COMMANDS = (
    fit,
    preview,
    prepare,
    recipes,
    export,
    chat,
    serve,
    answers,
    index,
    evaluate,
    ratings,
    study,
    bench,
)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise ReatError(f"{message} (see `{self.prog} --help`)")


def main(argv: Sequence[str] | None = None) -> None:
    parser = _Parser(
        prog="reat",
        description="Retrieval-Enhanced Adversarial Training. "
        "Train with onmt_train, and write replies with onmt_translate.",
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for command in _COMMANDS:
        name = command.__name__.rpartition(".")[2]
        subparser = commands.add_parser(name, help=command.__doc__, description=command.__doc__)
        command.add_arguments(subparser)
        subparser.set_defaults(command=command)

    with reported_in_one_line():
        check_engines()
        share_the_machine()
        arguments = parser.parse_args(argv)
        _log_to(sys.stdout if arguments.command in (prepare, preview) else sys.stderr)
        arguments.command.run(arguments)


def _log_to(stream: TextIO) -> None:
    """Progress is all that `prepare` prints. The other commands keep stdout for their results."""
    handler = logging.StreamHandler(stream)
    handler.setFormatter(logging.Formatter("[%(asctime)s] %(message)s", "%H:%M:%S"))
    log = logging.getLogger("onmt_reat")
    log.handlers = [handler]
    log.setLevel(logging.INFO)
