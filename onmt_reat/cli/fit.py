"""Make a reply suggester from your conversations, in one command."""

from argparse import ArgumentParser, Namespace
from dataclasses import fields, replace
from pathlib import Path

from onmt_reat.bounds import bounded
from onmt_reat.cli.answering import TERMS
from onmt_reat.cli.reading import FILES, add_cleaning, add_reading, sources

_CLEANING = ("min_response_words", "context", "mask", "phone_regions", "keep_contacts")


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("files", type=Path, nargs="*", metavar="FILE", help="exports, in any format of `prepare`")
    add("--responses", **FILES, help="line-aligned with each FILE")
    add("--answers", **FILES, help="questions and their approved answers; may be repeated")
    add("--out", type=Path, required=True, metavar="MODEL", help="the folder to make")
    add("--minutes", type=bounded(float, 2), default=30, metavar="N", help="default: 30")
    add("--backbone", metavar="NAME", help="a chat model to start from: a hub name or a folder")
    add("--encoder", metavar="NAME", help="a sentence encoder to start from")
    add("--recogniser", metavar="NAME", help="a token classifier, for names without capitals")
    add(
        "--from",
        dest="earlier",
        type=Path,
        metavar="MODEL",
        help="go on from this model, and learn from its feedback",
    )
    add("--no-blanks", dest="blanks", action="store_false", help="let replies name anything")
    add("--term", **TERMS)
    add_reading(parser)
    add_cleaning(parser, min_response_words=1, context=6)


def run(arguments: Namespace) -> None:
    from onmt_reat.corpus.masking import check_regions
    from onmt_reat.corpus.reading import Source
    from onmt_reat.hardware import reuse_freed_memory
    from onmt_reat.workflows.fit.answers import fit_for_team
    from onmt_reat.workflows.fit.run import PREPARING, FitSettings

    given = vars(arguments)
    check_regions(arguments.phone_regions)
    preparing = replace(PREPARING, **{name: given[name] for name in _CLEANING})
    settings = FitSettings(**{field.name: given[field.name] for field in fields(FitSettings)})
    reuse_freed_memory()
    found = sources(arguments.files, arguments.responses, arguments)
    # The options for reading describe the conversations, where there are any.
    answers = (
        list(map(Source, arguments.answers)) if found else sources(arguments.answers, [], arguments)
    )
    print(*fit_for_team(found, answers, preparing, settings), sep="\n")
