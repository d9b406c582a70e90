"""The options that `reat chat` and `reat serve` share. They mean what `onmt_translate`'s do."""

from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from onmt_reat.bounds import AMOUNT, COUNT, POSITIVE_COUNT, SHARE

if TYPE_CHECKING:
    from onmt_reat.responding.responder import Responder
    from onmt_reat.search.settings import SearchSettings

TERMS: dict[str, Any] = {
    "dest": "terms",
    "action": "append",
    "default": [],
    "metavar": "TEXT",
    "help": "a name or figure of your own, which is never blanked; may be repeated",
}
_SEARCH_OPTIONS = {
    "beam_size": POSITIVE_COUNT,
    "n_best": POSITIVE_COUNT,
    "min_length": COUNT,
    "max_length": POSITIVE_COUNT,
    "alpha": AMOUNT,
    "block_ngram_repeat": COUNT,
    "min_confidence": SHARE,
}


def add_model(parser: ArgumentParser) -> None:
    parser.add_argument(
        "model", type=Path, metavar="MODEL", help="an exported folder or a checkpoint"
    )
    parser.add_argument(
        "--data", type=Path, metavar="DIR", help="a checkpoint's folder, if it moved"
    )


def add_answering(parser: ArgumentParser) -> None:
    add_model(parser)
    add = parser.add_argument_group("suggestions").add_argument
    add(
        "--blanks",
        action=BooleanOptionalAction,
        help="for details that the conversation lacks (default: on, unless fitted without)",
    )
    add("--term", **TERMS)
    add("--no-quiet", dest="quiet", action="store_false", help="reply even when unsure")
    add = parser.add_argument_group("search, as in onmt_translate").add_argument
    add("--precision", choices=["auto", "fp32", "bf16", "int8"], default="auto")
    add("--gpu", type=int, default=-1, metavar="N")
    add("--length-penalty", choices=["none", "wu", "avg"])
    for name, kind in _SEARCH_OPTIONS.items():
        add(f"--{name.replace('_', '-')}", type=kind, metavar="N")


def load(arguments: Namespace) -> "tuple[Responder, SearchSettings]":
    from onmt_reat.hardware import reuse_freed_memory
    from onmt_reat.responding.responder import Responder
    from onmt_reat.search.settings import SearchSettings

    given = {name: getattr(arguments, name) for name in (*_SEARCH_OPTIONS, "length_penalty")}
    settings = SearchSettings(**{name: value for name, value in given.items() if value is not None})
    reuse_freed_memory()
    responder = Responder.load(
        arguments.model,
        arguments.data,
        precision=arguments.precision,
        gpu=arguments.gpu,
        blanks=arguments.blanks,
        terms=arguments.terms,
        quiet=arguments.quiet,
    )
    responder.check(settings)
    return responder, settings
