"""Change the past replies that a trained model draws on, without training."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from onmt_reat.bounds import encoding
from onmt_reat.cli.answering import add_model
from onmt_reat.cli.reading import FILES, add_reading, sources


def add_arguments(parser: ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True)
    adding = actions.add_parser("add", help="add conversations, in any format of `reat prepare`")
    add_model(adding)
    adding.add_argument("files", type=Path, nargs="+", metavar="FILE")
    adding.add_argument("--responses", **FILES, help="line-aligned with each FILE")
    adding.add_argument("--restore", action="store_true", help="let removed replies come back")
    add_reading(adding)
    removing = actions.add_parser("remove", help="remove replies, under whichever message")
    add_model(removing)
    add = removing.add_argument
    add("files", type=Path, nargs="*", metavar="FILE", help="a reply on each line")
    add("--reply", action="append", default=[], metavar="TEXT", help="may be repeated")
    add("--encoding", type=encoding, help="default: UTF-8")


def run(arguments: Namespace) -> None:
    from onmt_reat.corpus.files import read_lines
    from onmt_reat.models.checkpoint import open_model
    from onmt_reat.workflows.indexing import add_pairs, remove_replies

    _, folder = open_model(arguments.model, arguments.data)
    if arguments.action == "add":
        add_pairs(
            folder, sources(arguments.files, arguments.responses, arguments), arguments.restore
        )
    else:
        listed = [line for path in arguments.files for line in read_lines(path, arguments.encoding)]
        remove_replies(folder, arguments.reply + listed)
