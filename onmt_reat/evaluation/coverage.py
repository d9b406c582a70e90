"""How good the remaining replies are, when the less confident ones are withheld."""

import numpy as np

COVERAGES = (1.0, 0.75, 0.5, 0.25, 0.1)


def quality_by_coverage(confidence: np.ndarray, **qualities: np.ndarray) -> list[dict[str, float]]:
    """At each coverage: the `least` confidence, the share `answered`, and their means."""
    found = []
    for coverage in COVERAGES:
        least = 0.0 if coverage == 1 else float(np.quantile(confidence, 1 - coverage))
        kept = confidence >= least
        means = {name: float(values[kept].mean()) for name, values in qualities.items()}
        found.append({"least": least, "answered": float(kept.mean()), **means})
    return found
