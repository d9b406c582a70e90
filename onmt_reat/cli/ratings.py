"""Export a blind sheet for human raters, or report on the sheets that they filled."""

import json
from argparse import ArgumentParser, Namespace
from pathlib import Path

from onmt_reat.bounds import POSITIVE_COUNT, SEED, encoding
from onmt_reat.errors import ReatError


def add_arguments(parser: ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True)
    export = actions.add_parser("export", help="write the sheet and its key")
    add = export.add_argument
    add("replies", type=Path, nargs="+", metavar="FILE", help="a system's replies; names it")
    add("--src", type=Path, required=True, metavar="FILE", help="the messages")
    add("--out", type=Path, default=Path("ratings.xlsx"), help="default: ratings.xlsx")
    add("--messages", type=POSITIVE_COUNT, default=200, metavar="N", help="default: 200")
    add("--seed", type=SEED, default=1, metavar="N", help="default: 1")
    report = actions.add_parser("report", help="means, proportions and Fleiss' kappa")
    add = report.add_argument
    add("sheets", type=Path, nargs="+", metavar="SHEET", help="one for each rater: xlsx, csv, tsv")
    add("--key", type=Path, default=Path("ratings.key.json"), help="default: ratings.key.json")
    add("--json", action="store_true", help="print one JSON object")
    for action in (export, report):
        action.add_argument("--encoding", type=encoding, help="default: UTF-8")


def run(arguments: Namespace) -> None:
    (_export if arguments.action == "export" else _report)(arguments)


def _export(arguments: Namespace) -> None:
    from onmt_reat.corpus.files import align, read_lines
    from onmt_reat.corpus.splitting import first_places
    from onmt_reat.evaluation.ratings import export_sheet, key_path

    if arguments.out.suffix != ".xlsx":
        raise ReatError("--out must end in .xlsx: in a CSV, a reply could be run as a formula")
    messages = read_lines(arguments.src, arguments.encoding, _a_turn_on_each_line)
    files = [(path, read_lines(path, arguments.encoding)) for path in arguments.replies]
    align([(arguments.src, messages), *files])
    places = first_places(messages)
    if not places:
        raise ReatError(f"{arguments.src} has no messages")
    by_stem = len({path.stem for path in arguments.replies}) == len(files)
    replies = {
        path.stem if by_stem else str(path): [lines[place] for place in places]
        for path, lines in files
    }
    distinct = [messages[place] for place in places]
    export_sheet(arguments.out, distinct, replies, arguments.messages, arguments.seed)
    print(f"Give each rater a copy of {arguments.out}. Keep {key_path(arguments.out)} from them.")


def _a_turn_on_each_line(line: str) -> str:
    from onmt_reat.corpus.history import SEPARATOR
    from onmt_reat.corpus.text import normalise

    return "\n".join(filter(None, map(normalise, line.split(SEPARATOR))))


def _report(arguments: Namespace) -> None:
    from onmt_reat.evaluation.ratings import summarise_sheets

    summary = summarise_sheets(arguments.key, arguments.sheets, arguments.encoding)
    if arguments.json:
        print(json.dumps(summary, indent=1, ensure_ascii=False))
        return
    print("| System | Aspect | Mean | +2 | +1 | 0 | Kappa |\n|---|---|---|---|---|---|---|")
    for system, aspects in summary.items():
        for aspect, found in aspects.items():
            shares = " | ".join(f"{share:.1%}" for share in found["shares"].values())
            kappa = "undefined" if found["kappa"] is None else f"{found['kappa']:.2f}"
            print(f"| {system} | {aspect} | {found['mean']:.2f} | {shares} | {kappa} |")
