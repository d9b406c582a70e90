"""The options for reading corpus files, which several commands share."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from itertools import zip_longest
from pathlib import Path
from typing import TYPE_CHECKING, Any

from onmt_reat.bounds import COUNT, encoding
from onmt_reat.corpus.formats.options import COLUMN_ROLES, FORMATS, ReadOptions
from onmt_reat.errors import ReatError
from onmt_reat.workflows.prepare_settings import PrepareSettings

if TYPE_CHECKING:
    from onmt_reat.corpus.reading import Source

FILES: dict[str, Any] = {"type": Path, "action": "append", "default": [], "metavar": "FILE"}


def add_reading(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("reading, where a file does not tell").add_argument
    add("--format", choices=FORMATS, help="default: by file name, then by content")
    add("--encoding", type=encoding, help="default: UTF-8")
    add("--delimiter", type=_delimiter, metavar="CHARACTER", help="between columns, or `tab`")
    add("--sheet", metavar="NAME", help="of a workbook with several")
    add("--layout", type=Path, metavar="FILE", help="YAML that declares a product's fields")
    for role in COLUMN_ROLES:
        add(f"--{role}-column", type=_column, metavar="NAME", help="a name, or a number from 1")
    add(
        "--responder",
        action="append",
        default=[],
        metavar="NAME",
        help="an answering speaker; may be repeated",
    )


def add_cleaning(parser: ArgumentParser, **defaults: Any) -> None:
    """The settings that `read_clean` follows."""
    usual = PrepareSettings(**defaults)
    for name, default, meaning in (
        ("--min-response-words", usual.min_response_words, "drop shorter responses"),
        ("--context", usual.context, "earlier turns to read with each message"),
    ):
        parser.add_argument(
            name, type=COUNT, default=default, metavar="N", help=f"{meaning} (default: {default})"
        )
    add = parser.add_argument_group("private data").add_argument
    add("--no-mask", dest="mask", action="store_false", help="keep private details")
    add(
        "--phone-regions",
        type=lambda text: text.upper().replace(",", " ").split(),
        default=usual.phone_regions,
        metavar="US,CN",
        help=f"whose national spellings to mask (default: {','.join(usual.phone_regions)})",
    )
    add(
        "--keep-contact",
        dest="keep_contacts",
        action="append",
        default=[],
        metavar="CONTACT",
        help="your own e-mail address or phone number; may be repeated",
    )


def _delimiter(text: str) -> str:
    character = "\t" if text in ("tab", "\\t") else text
    if len(character) != 1 or character in '" \r\n':
        raise ArgumentTypeError(f"expected one character, or `tab`, not {text!r}")
    return character


def _column(text: str) -> str:
    if text.isdecimal() and int(text) == 0:
        raise ArgumentTypeError("columns count from 1")
    return text


def sources(files: list[Path], responses: list[Path], arguments: Namespace) -> "list[Source]":
    from onmt_reat.corpus.reading import Source

    if responses and len(responses) != len(files):
        raise ReatError(
            f"{len(responses)} files of responses were given for {len(files)} of messages"
        )
    columns = {
        role: name for role in COLUMN_ROLES if (name := getattr(arguments, f"{role}_column"))
    }
    options = ReadOptions(
        arguments.format,
        arguments.encoding,
        arguments.delimiter,
        arguments.sheet,
        columns,
        arguments.responder,
        arguments.layout,
    )
    # A thread runs through several mails, and through the inbox and the sent mail.
    mails = [path for path in files if path.suffix.lower() in (".eml", ".mbox") and not responses]
    later = set(mails[1:]) - set(mails[:1])
    return [
        Source(path, aligned, options, tuple(mails[1:]) if [path] == mails[:1] else ())
        for path, aligned in zip_longest(files, responses)
        if path not in later
    ]
