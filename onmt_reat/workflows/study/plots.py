"""The report's figures, as inline SVG."""

import io
from statistics import fmean

from matplotlib.figure import Figure

from onmt_reat.workflows.study.tables import Row

CURVE_TITLES = {
    "valid/perplexity": "Validation perplexity",
    "valid/dist2": "Validation Dist-2",
    "valid/sensible": "Predicted share of sensible replies",
    "valid/specific": "Predicted share of specific replies",
    "valid/swap_perplexity_rise": "Rise in perplexity with swapped candidates",
    "valid/swap_accuracy_fall": "Fall in accuracy with swapped candidates",
    "train/discriminator_accuracy": "Discriminator accuracy",
    "train/reward": "Reward",
}
_MARKERS = "os^vDPX<>ph*d8H"


def relevance_against_diversity(systems: dict[str, list[Row]]) -> str:
    figure = Figure(figsize=(12, 5.5), layout="constrained")
    axes = figure.subplots()
    curve = []
    for place, (title, rows) in enumerate(systems.items()):
        if "relevance" not in rows[0]["scores"]:
            return ""
        x, y = (fmean(row["scores"][name] for row in rows) for name in ("dist2", "relevance"))
        if "temperature" in rows[0]:
            curve.append((x, y))
            axes.annotate(f"T={rows[0]['temperature']}", (x, y), (4, 4), textcoords="offset points")
        else:
            axes.scatter(x, y, s=60, marker=_marker(place), label=title, zorder=3)
    if curve:
        axes.plot(*zip(*curve, strict=True), ".-", color="grey", label="Likelihood, sampled")
    axes.set(xlabel="Dist-2", ylabel="Relevance (recall@1 of 10)")
    axes.margins(0.1)
    figure.legend(loc="outside right upper", frameon=False)
    return _svg(figure)


def training_curves(systems: dict[str, list[Row]]) -> str:
    """Of each system's first seed. Adversarial runs count steps from their pre-trained model."""
    figure = Figure(figsize=(12, 12.5), layout="constrained")
    lines = {}
    for axes, (tag, name) in zip(figure.subplots(4, 2).flat, CURVE_TITLES.items(), strict=True):
        axes.set(title=name, xlabel="Step")
        for place, (title, rows) in enumerate(systems.items()):
            if points := rows[0].get("curves", {}).get(tag):
                style = {"color": f"C{place}", "marker": _marker(place), "markersize": 3}
                (lines[title],) = axes.plot(*zip(*points, strict=True), **style)
    figure.legend(list(lines.values()), list(lines), loc="outside right upper", frameon=False)
    return _svg(figure) if lines else ""


def _marker(place: int) -> str:
    return _MARKERS[place % len(_MARKERS)]


def _svg(figure: Figure) -> str:
    text = io.StringIO()
    figure.savefig(
        text, format="svg", metadata=dict.fromkeys(["Date", "Creator", "Type", "Format"])
    )
    return text.getvalue()[text.getvalue().index("<svg") :]
