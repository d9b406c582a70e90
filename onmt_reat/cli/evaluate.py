"""Score any system's replies: diversity, originality, relevance, and guards against nonsense."""

import json
from argparse import ArgumentParser, Namespace
from dataclasses import fields
from pathlib import Path
from typing import Any

from onmt_reat.bounds import encoding


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--hyp", type=Path, metavar="FILE", required=True, help="the replies, one on each line")
    add("--src", type=Path, metavar="FILE", help="their messages; a repeated one counts once")
    add("--data", type=Path, metavar="DIR", help="gives references, candidates, training, judge")
    add("--ref", type=Path, metavar="FILE", help="references, line-aligned with the replies")
    add("--train", type=Path, metavar="FILE", help="the training responses, for originality")
    add("--against", type=Path, metavar="FILE", help="another system's replies, for paired tests")
    add("--judge", metavar="MODEL", help="a sentence-transformers model, to judge relevance")
    add("--coherence", action="store_true", help="add the pretrained judge's rating, from 1 to 5")
    add("--encoding", type=encoding, help="default: UTF-8")
    add("--json", action="store_true", help="print one JSON object")


def run(arguments: Namespace) -> None:
    from onmt_reat.workflows.evaluate import EvaluationInputs, evaluate

    given = {field.name: getattr(arguments, field.name) for field in fields(EvaluationInputs)}
    report = evaluate(EvaluationInputs(**given))
    print(json.dumps(report, indent=1) if arguments.json else _table(report))


def _table(report: dict[str, Any]) -> str:
    lines = [f"{'':18}{'score':>10}{'95% interval':>22}"]
    if "comparison" in report:
        lines[0] += f"{'difference':>12}{'permutation p':>15}{'t-test p':>10}"
    for name, (low, high) in report["intervals"].items():
        places = 0 if isinstance(report[name], int) else 4 if high < 2 else 2
        line = f"{name:18}{report[name]:10.{places}f}{f'{low:.{places}f} to {high:.{places}f}':>22}"
        if test := report.get("comparison", {}).get(name):
            line += f"{test['difference']:+12.{places}f}{test['permutation_p']:15.3f}"
            line += "" if test["t_test_p"] is None else f"{test['t_test_p']:10.3f}"
        lines.append(line)
    if "human_relevance" in report:
        lines.append(
            f"The judge's recall@1 of 10 on human replies: {report['human_relevance']:.4f}"
        )
    if "human_coherence" in report:
        lines.append(f"The coherence of human replies: {report['human_coherence']:.2f}")
    return "\n".join([*lines, report["signature"]])
