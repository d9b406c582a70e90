"""Writes the study's results as Markdown, and as one self-contained page."""

from pathlib import Path
from typing import Any

from jinja2 import Environment

from onmt_reat.storage.atomic import write_lines
from onmt_reat.workflows.study import plots
from onmt_reat.workflows.study.tables import by_system, tables

_PAGE = Path(__file__).with_name("report.html.jinja")


def write_reports(folder: Path, results: dict[str, Any]) -> None:
    conditions, systems = results["conditions"], by_system(results)
    search = conditions["search"]
    summary = (
        f"Split {conditions['split']}, recipe {conditions['recipe']}, beam {search['beam_size']}, "
        f"length penalty {search['length_penalty']} with alpha {search['alpha']}, "
        "but for the rows that sample or choose."
    )
    lines = ["# REAT study", "", summary, "", f"`{conditions['signature']}`"]
    for table in tables(results):
        rows = [table.header, ["---"] * len(table.header), *table.rows]
        lines += ["", f"## {table.title}", "", table.note, ""]
        lines += [f"| {' | '.join(row)} |" for row in rows]
    write_lines(folder / "report.md", lines)

    page = Environment(autoescape=True).from_string(_PAGE.read_text("utf-8"))
    html = page.render(
        summary=summary,
        signature=conditions["signature"],
        tables=tables(results),
        trade_off=plots.relevance_against_diversity(systems),
        curves=plots.training_curves(systems),
        examples=results["examples"],
        replies={title: rows[0]["examples"] for title, rows in systems.items()},
    )
    write_lines(folder / "report.html", [html])
