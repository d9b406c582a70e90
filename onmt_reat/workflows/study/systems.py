"""The rows of the study. A trained system's name is that of its recipe."""

from typing import NamedTuple


class System(NamedTuple):
    title: str
    starts_from: str | None = None  # The system whose pre-trained generator it shares.
    chooses_for: str | None = None  # The system whose finished model it decodes in another way.
    ablations: tuple[str, ...] = ()  # The same system with fewer readers of the candidates.


SYSTEMS = {
    "rtr": System("Rtr"),
    "s2s": System("S2S"),
    "ms2s": System("MS2S"),
    "edit": System("Edit"),
    "likelihood": System("REAT before the adversarial phase"),
    "al": System("AL", "s2s"),
    "d_plus": System("D+", "s2s", ablations=("al",)),
    "g_plus": System("G+", "likelihood", ablations=("al",)),
    "reat": System("REAT", "likelihood", ablations=("al", "d_plus", "g_plus")),
    "reat_ranker": System("REAT with the ranker reward", "likelihood"),
    "reat_equation5": System("REAT by equation 5 as printed", "likelihood"),
    "likelihood_choosing": System("Likelihood, choosing", chooses_for="likelihood"),
    "reat_choosing": System("REAT with the ranker reward, choosing", chooses_for="reat_ranker"),
    "copy_likelihood": System("Copying, before the adversarial phase"),
    "copy": System("REAT with copying", "copy_likelihood"),
    "copy_likelihood_choosing": System(
        "Copying, before the adversarial phase, choosing", chooses_for="copy_likelihood"
    ),
    "best": System("Best: copying and choosing", chooses_for="copy"),
}
BASELINES = ("s2s", "likelihood")  # Every row is tested against these, and its own source.
COMPARED = ("dist2", "relevance", "chrf")  # The metrics that are tested.
TEMPERATURES = (0.3, 0.5, 0.7, 1.0)
