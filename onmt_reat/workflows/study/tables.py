"""The study's results as tables of text, for the Markdown and HTML reports alike."""

from statistics import fmean, stdev
from typing import Any, NamedTuple

from onmt_reat.evaluation.significance import mean_over_runs
from onmt_reat.workflows.study.systems import COMPARED, SYSTEMS

Row = dict[str, Any]

_PAPERS_METRICS = {
    "unigrams": ("Unigrams", ",.0f"),
    "dist1": ("Dist-1", ".3f"),
    "bigrams": ("Bigrams", ",.0f"),
    "dist2": ("Dist-2", ".3f"),
    "originality": ("Originality", ".3f"),
    "relevance": ("Relevance", ".3f"),
}
_GUARDS = {
    "bleu": ("BLEU", ".1f"),
    "chrf": ("chrF", ".1f"),
    "mean_length": ("Words", ".1f"),
    "repetition": ("Repeat a bigram", ".1%"),
    "echo": ("Echo", ".1%"),
    "invented": ("Unknown word", ".1%"),
    "top_share": ("Most common", ".1%"),
    "copied": ("Copied", ".1%"),
    "adjusted_distinct": ("Adjusted distinct", ".3f"),
}
_CANDIDATE_USE = {
    "swap_perplexity_rise": ("Rise in perplexity", "+.1%"),
    "swap_chrf_fall": ("Fall in chrF", "+.1%"),
    "discriminator_accuracy": ("Discriminator's accuracy", ".1%"),
    "swap_accuracy_fall": ("Fall in accuracy", "+.1%"),
}
_TABLE4 = {
    "without": ("Without candidates", ".2%"),
    "with": ("With candidates", ".2%"),
    "gain": ("Gain", "+.2%"),
    "swap_accuracy_fall": ("Fall with swapped candidates", "+.2%"),
}
_NAMES = {name: heading for name, (heading, _) in (_PAPERS_METRICS | _GUARDS).items()}


class Table(NamedTuple):
    title: str
    note: str
    header: list[str]
    rows: list[list[str]]


def by_system(results: dict[str, Any]) -> dict[str, list[Row]]:
    """Each system's rows, one for each seed, under its title and in the paper's order."""
    order = {name: place for place, name in enumerate(["human", *SYSTEMS])}
    rows = sorted(
        results["rows"].values(),
        key=lambda row: (order.get(row["system"], len(order)), row["system"], row["seed"] or 0),
    )
    grouped: dict[str, list[Row]] = {}
    for row in rows:
        grouped.setdefault(_title(row), []).append(row)
    return grouped


def _title(row: Row) -> str:
    if row["system"] in SYSTEMS:
        return SYSTEMS[row["system"]].title
    if variant := row["system"].partition("best.")[2]:
        return f"Best, on {variant}"
    return "Human" if row["system"] == "human" else f"Likelihood, sampled at {row['temperature']}"


def tables(results: dict[str, Any]) -> list[Table]:
    systems = by_system(results)
    marked = {name + _marks(rows, results["choosing"]): rows for name, rows in systems.items()}
    found = [
        _scores(
            "Diversity, originality and relevance (table 5)",
            "One seed shows its 95% bootstrap interval, and several their mean ± standard "
            "deviation. † marks a best checkpoint from before the adversarial phase, ‡ a "
            "row that chose in another way than this study now does, and § a run that collapsed.",
            marked,
            _PAPERS_METRICS,
        ),
        _scores("Guards", "Nonsense is diverse too.", marked, _GUARDS),
        Table(
            "Staying quiet",
            "The replies of the best system that reach a confidence.",
            ["Seed", "Least confidence", "Answered", "Relevance"],
            [
                [
                    str(row["seed"]),
                    f"{at['least']:.3f}",
                    f"{at['answered']:.0%}",
                    f"{at['relevance']:.3f}",
                ]
                for row in systems.get(SYSTEMS["best"].title, [])
                for at in row.get("coverage", [])
            ],
        ),
        _significance(systems),
        _across_seeds(systems),
        Table(
            "Use of the candidates",
            "What a model loses when each message gets another message's candidates, with 95% "
            "bootstrap intervals. A model that ignores them loses nothing.",
            ["System", "Seed", *(heading for heading, _ in _CANDIDATE_USE.values())],
            [
                [name, str(row["seed"]), *cells]
                for name, rows in marked.items()
                for row in rows
                if any(cells := _figures(row.get("candidate_use", {}), _CANDIDATE_USE))
            ],
        ),
        Table(
            "Discriminator accuracy (table 4)",
            "Both are trained and tested on the same samples of the AL generator. The intervals "
            "are 95% bootstrap intervals.",
            ["Seed", *(heading for heading, _ in _TABLE4.values())],
            [[seed, *_figures(found, _TABLE4)] for seed, found in results["table4"].items()],
        ),
    ]
    return [table for table in found if table.rows]


def _scores(
    title: str, note: str, systems: dict[str, list[Row]], metrics: dict[str, tuple[str, str]]
) -> Table:
    lines = [
        [name, str(len(rows))]
        + [_cell(rows, metric, form) for metric, (_, form) in metrics.items()]
        for name, rows in systems.items()
    ]
    return Table(title, note, ["System", "Runs", *(_NAMES[metric] for metric in metrics)], lines)


def _marks(rows: list[Row], choosing: object) -> str:
    system = SYSTEMS.get(rows[0]["system"].partition(".")[0])
    if system is None:
        return ""
    trained = SYSTEMS[system.chooses_for] if system.chooses_for else system
    early = trained.starts_from and any(row["best_phase"] != "adversarial" for row in rows)
    stale = system.chooses_for and any(row.get("choosing") != choosing for row in rows)
    collapsed = any(row.get("collapsed_by") for row in rows)
    return " †" * bool(early) + " ‡" * bool(stale) + " §" * collapsed


def _cell(rows: list[Row], metric: str, form: str) -> str:
    values = [row["scores"][metric] for row in rows if metric in row["scores"]]
    if len(values) > 1:
        return f"{fmean(values):{form}} ± {stdev(values):{form}}"
    if values and metric in COMPARED:
        return _with_interval(form, values[0], *rows[0]["scores"]["intervals"][metric])
    return "".join(format(value, form) for value in values)


def _with_interval(form: str, value: float, *interval: float) -> str:
    bounds = " to ".join(format(bound, form) for bound in interval)
    return f"{value:{form}} ({bounds})" if interval else format(value, form)


def _figures(found: dict[str, Any], metrics: dict[str, tuple[str, str]]) -> list[str]:
    """A cell stays empty where a figure does not apply, or an earlier release stored none."""
    intervals = found.get("intervals", {})
    return [
        _with_interval(form, found[name], *intervals.get(name, ())) if name in found else ""
        for name, (_, form) in metrics.items()
    ]


def _across_seeds(systems: dict[str, list[Row]]) -> Table:
    def cell(tests: list[dict[str, Any]], metric: str) -> str:
        differences = [test[metric]["difference"] for test in tests if metric in test]
        return _with_interval("+.3f", *mean_over_runs(differences)) if differences[1:] else ""

    lines = [
        [name, SYSTEMS[other].title, str(len(tests)), *(cell(tests, m) for m in COMPARED)]
        for name, rows in systems.items()
        for other in SYSTEMS
        if len(tests := [row["against"][other] for row in rows if other in row["against"]]) > 1
    ]
    return Table(
        "Differences across seeds",
        "The mean difference between runs with the same seed, and its 95% interval by Student's "
        "t. One seed's p-value says nothing of how much training varies; this does.",
        ["System", "Against", "Seeds", *map(_NAMES.__getitem__, COMPARED)],
        lines,
    )


def _p(value: float | None) -> str:
    return "none" if value is None else "<0.001" if value < 0.0005 else f"{value:.3f}"


def _significance(systems: dict[str, list[Row]]) -> Table:
    def cell(test: dict[str, Any] | None) -> str:
        if test is None:
            return ""
        return f"{test['difference']:+.3f} ({_p(test['permutation_p'])}; {_p(test['t_test_p'])})"

    lines = [
        [name, str(row["seed"]), SYSTEMS[other].title, *(cell(tests.get(m)) for m in COMPARED)]
        for name, rows in systems.items()
        for row in rows
        for other, tests in row["against"].items()
    ]
    note = "The difference, then the p-values of the paired permutation test and t-test."
    return Table(
        "Significance",
        note,
        ["System", "Seed", "Against", *map(_NAMES.__getitem__, COMPARED)],
        lines,
    )
