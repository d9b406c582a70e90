"""Manage the approved answers, which a model suggests first and word for word."""

import json
import logging
from argparse import ArgumentParser, Namespace
from dataclasses import asdict
from pathlib import Path
from textwrap import indent

from onmt_reat.bounds import POSITIVE_COUNT
from onmt_reat.cli.answering import add_model
from onmt_reat.cli.reading import add_reading, sources

log = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True)
    adding = actions.add_parser("add", help="from tables or JSON of questions and answers")
    listing = actions.add_parser("list", help="show each answer with its id and its questions")
    removing = actions.add_parser("remove", help="remove answers, with their questions")
    for action in (adding, listing, removing):
        add_model(action)
    adding.add_argument("files", type=Path, nargs="+", metavar="FILE")
    adding.add_argument(
        "--encoder", metavar="NAME", help="to match by; only with the first answers"
    )
    add_reading(adding)
    listing.add_argument("--json", action="store_true", help="in a form that `add` reads")
    removing.add_argument("ids", type=POSITIVE_COUNT, nargs="+", metavar="ID")


def run(arguments: Namespace) -> None:
    from onmt_reat.models.checkpoint import open_model
    from onmt_reat.responding.approved import Approved
    from onmt_reat.workflows.answers import add_answers, read_answers

    _, folder = open_model(arguments.model, arguments.data)
    approved = Approved(folder)
    if arguments.action == "add":
        pairs = read_answers(sources(arguments.files, [], arguments), folder.masker)
        add_answers(folder, pairs, arguments.encoder)
    elif arguments.action == "remove":
        approved.remove(arguments.ids)
        log.info(f"Removed {len(set(arguments.ids)):,} of the answers")
    elif arguments.json:
        print(json.dumps(list(map(asdict, approved.list())), ensure_ascii=False, indent=1))
    else:
        for found in approved.list():
            print(f"{found.id}\t{indent(found.answer, '\t').lstrip()}")
            print(*(f"\t  Q: {question}" for question in found.questions), sep="\n")
