"""Export a blind sheet for raters, report on filled sheets, or check a judge against people."""

import json
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from onmt_reat.bounds import POSITIVE_COUNT, SEED, encoding
from onmt_reat.errors import ReatError

_SHARES = {
    "answered": "Answered",
    "sensible": "Sensible",
    "specific": "Specific",
    "ssa": "SSA",
    "usable": "Usable",
    "invents": "Invents",
}


def add_arguments(parser: ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True)
    export = actions.add_parser("export", help="write the sheet and its key")
    add = export.add_argument
    add("replies", type=Path, nargs="+", metavar="FILE", help="a system's replies; names it")
    add("--src", type=Path, required=True, metavar="FILE", help="the messages; tabs part turns")
    add(
        "--rubric",
        choices=("paper", "ssa"),
        default="paper",
        help="the paper's three aspects (default), or a grade for sense and a flag for invention",
    )
    add("--data", type=Path, metavar="DIR", help="adds the human and the top retrieved reply")
    add("--out", type=Path, default=Path("ratings.xlsx"), help="default: ratings.xlsx")
    add("--messages", type=POSITIVE_COUNT, default=200, metavar="N", help="default: 200")
    add("--seed", type=SEED, default=1, metavar="N", help="default: 1")
    report = actions.add_parser("report", help="each system's figures, and Fleiss' kappa")
    add = report.add_argument
    add("sheets", type=Path, nargs="+", metavar="SHEET", help="one for each rater: xlsx, csv, tsv")
    add("--key", type=Path, default=Path("ratings.key.json"), help="default: ratings.key.json")
    check = actions.add_parser("check", help="a judge's correlation with people's ratings")
    check.add_argument("ratings", type=Path, metavar="FILE", help="JSON, in the layout of GRADE")
    add = check.add_mutually_exclusive_group(required=True).add_argument
    add("--coherence", action="store_true", help="the pretrained judge of coherence")
    add("--data", type=Path, metavar="DIR", help="that corpus's judge of relevance")
    add("--judge", metavar="MODEL", help="a sentence-transformers model")
    for action in (report, check):
        action.add_argument("--json", action="store_true", help="print one JSON object")
    for action in (export, report, check):
        action.add_argument("--encoding", type=encoding, help="default: UTF-8")


def run(arguments: Namespace) -> None:
    {"export": _export, "report": _report, "check": _check}[arguments.action](arguments)


def _export(arguments: Namespace) -> None:
    from onmt_reat.evaluation.ratings import export_sheet, key_path
    from onmt_reat.evaluation.rubrics import RUBRICS
    from onmt_reat.workflows.rating_sheet import gather_replies

    out, rubric = arguments.out, RUBRICS[arguments.rubric]
    if out.suffix != ".xlsx":
        raise ReatError("--out must end in .xlsx: in a CSV, a reply could be run as a formula")
    messages, replies = gather_replies(
        arguments.src, arguments.replies, arguments.data, arguments.encoding
    )
    export_sheet(out, messages, replies, arguments.messages, arguments.seed, rubric)
    print(f"Give each rater a copy of {out}. Keep {key_path(out)} from them.")


def _report(arguments: Namespace) -> None:
    from onmt_reat.evaluation.ratings import summarise_sheets

    rubric, summary = summarise_sheets(arguments.key, arguments.sheets, arguments.encoding)
    if arguments.json:
        print(json.dumps(summary, indent=1, ensure_ascii=False))
    else:
        {"paper": _print_aspects, "ssa": _print_shares}[rubric.name](summary)


def _check(arguments: Namespace) -> None:
    from onmt_reat.evaluation.agreement import agreement, read_rated_replies
    from onmt_reat.workflows.evaluate import chosen_judge

    rated = read_rated_replies(arguments.ratings, arguments.encoding)
    found = agreement(chosen_judge(arguments.data, arguments.judge), rated)
    if arguments.json:
        print(json.dumps(found, indent=1, ensure_ascii=False))
        return
    rows = [
        [half, name, str(cell["replies"]), _correlation(cell)]
        for half, data_sets in found.items()
        for name, cell in data_sets.items()
    ]
    _print_table(["Half", "Data set", "Replies", "Spearman (95% interval)"], rows)


def _print_aspects(summary: dict[str, Any]) -> None:
    rows = []
    for system, aspects in summary.items():
        for aspect, found in aspects.items():
            shares = [f"{share:.1%}" for share in found["shares"].values()]
            rows.append([system, aspect, f"{found['mean']:.2f}", *shares, _kappa(found["kappa"])])
    _print_table(["System", "Aspect", "Mean", "+2", "+1", "0", "Kappa"], rows)


def _print_shares(summary: dict[str, Any]) -> None:
    def cell(found: dict[str, Any]) -> str:
        low, high = found["interval"]
        return f"{found['share']:.0%} ({100 * low:.0f} to {100 * high:.0f})"

    agreement = summary["grade_kappa_by_system"]
    rows = [
        [name, *(cell(own[key]) for key in _SHARES), _kappa(agreement[name])]
        for name, own in summary["systems"].items()
    ]
    columns = None if summary["raters"] > 1 else -1  # One rater has no kappa.
    _print_table(["System", *_SHARES.values(), "Kappa"][:columns], [row[:columns] for row in rows])
    kappas = ", ".join(f"{name} {_kappa(value)}" for name, value in summary["kappa"].items())
    print(f"\nShares of {summary['messages']} messages, with 95% intervals.")
    if summary["raters"] > 1:
        print(f"Fleiss' kappa among {summary['raters']} raters: {kappas}.")


def _kappa(value: float | None) -> str:
    return "undefined" if value is None else f"{value:.2f}"


def _correlation(found: dict[str, Any]) -> str:
    if found["spearman"] is None:
        return "undefined"
    return "{:.3f} ({:.2f} to {:.2f})".format(found["spearman"], *found["interval"])


def _print_table(header: list[str], rows: list[list[str]]) -> None:
    head, *body = (f"| {' | '.join(cells)} |" for cells in (header, *rows))
    print(head, "|" + "---|" * len(header), *body, sep="\n")
