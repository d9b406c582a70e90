"""What raters are asked about each reply, and the figures that their answers give."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from statsmodels.stats.inter_rater import aggregate_raters, fleiss_kappa
from statsmodels.stats.proportion import proportion_confint

LEVELS = (2, 1, 0)
_FLAG_WORDS = {"yes": 1, "y": 1, "true": 1, "no": 0, "n": 0, "false": 0}


@dataclass(frozen=True)
class Question:
    column: str
    hint: str  # Excel shows at most 255 characters.
    highest: int = 2

    @property
    def choices(self) -> str:
        return f"{', '.join(map(str, range(self.highest)))} or {self.highest}"

    def level(self, cell: str) -> int | None:
        """None if the cell holds no valid answer."""
        if self.highest == 1 and cell in _FLAG_WORDS:
            return _FLAG_WORDS[cell]
        try:
            number = float(cell.lstrip("'").replace(",", "."))
        except ValueError:
            return None
        return int(number) if number in range(self.highest + 1) else None


@dataclass(frozen=True)
class Rubric:
    name: str
    questions: tuple[Question, ...]
    instructions: tuple[str, ...] = ()
    rates_empty_replies: bool = True


PAPER = Rubric(
    "paper",
    tuple(
        Question(column, f"{meaning} From 0 (bad) to 2 (excellent).")
        for column, meaning in {
            "appropriateness": "The reply is logical and appropriate to its message.",
            "informativeness": "The reply has meaningful information that is relevant to its "
            "message.",
            "grammaticality": "The reply is fluent and grammatical.",
        }.items()
    ),
)
SSA = Rubric(
    "ssa",
    (
        Question("grade", "2: made for this message. 1: sensible, but generic. 0: not sensible."),
        Question("invents", "1 if it gives a detail that nobody supplied, else 0.", highest=1),
    ),
    (
        "Each row has a conversation and one reply. The conversation has a turn on each line, and "
        "the reply answers the last. Judge each reply alone, and fill in both columns.",
        "Grade 2: the reply reads well, follows from all that was said, and would suit few other "
        'messages. To "My parcel came with a cracked lid": "Sorry about the lid. Shall I send '
        'another?"',
        "Grade 1: it reads well and makes sense here, but could follow many messages: "
        '"Let me look into that."',
        "Grade 0: it is broken, off the subject, contradicts the conversation, or only says the "
        'message back: "Your parcel has not left us yet."',
        "Invents: 1 if the reply gives a name, number, price, date or time that you find neither "
        "in the conversation nor in the team's approved answers, if you were given any. Otherwise "
        "0. This does not change the grade.",
        "A word in square brackets, such as [price], is a blank for a person to fill in. It is no "
        "invention: imagine a good value in its place. A reply that is mainly blanks gets grade 0.",
    ),
    rates_empty_replies=False,
)
RUBRICS = {rubric.name: rubric for rubric in (PAPER, SSA)}


def paper_summary(ratings: np.ndarray, rows: Mapping[str, np.ndarray]) -> dict[str, Any]:
    """Table 3. `ratings` is `(replies, questions, raters)`, and `rows` picks each system's."""

    def summary(levels: np.ndarray) -> dict[str, Any]:
        shares = {str(level): float((levels == level).mean()) for level in LEVELS}
        return {"mean": float(levels.mean()), "shares": shares, "kappa": _kappa(levels)}

    return {
        system: {q.column: summary(ratings[own, n]) for n, q in enumerate(PAPER.questions)}
        for system, own in rows.items()
    }


def ssa_summary(
    ratings: np.ndarray, rows: Mapping[str, np.ndarray], messages: int
) -> dict[str, Any]:
    """Shares of all the messages, so that one with no reply is neither sensible nor usable."""
    grades, invents = ratings[:, 0], ratings[:, 1]
    credits = {
        "answered": np.ones_like(grades),
        "sensible": grades > 0,
        "specific": grades == 2,
        "ssa": grades / 2,  # The mean of being sensible and being specific.
        "usable": (grades > 0) & (invents == 0),
        "invents": invents,
    }
    return {
        "messages": messages,
        "raters": ratings.shape[2],
        "systems": {
            system: {name: _share(credit[own], messages) for name, credit in credits.items()}
            for system, own in rows.items()
        },
        "grade_kappa_by_system": {system: _kappa(grades[own]) for system, own in rows.items()},
        "kappa": {
            "grade": _kappa(grades),
            "sensible": _kappa(credits["sensible"]),
            "invents": _kappa(invents),
        },
    }


def _share(credit: np.ndarray, messages: int) -> dict[str, Any]:
    """With Wilson's interval, which keeps a width at 0% and 100%, as a bootstrap does not."""
    count = float(credit.mean(axis=1).sum())
    low, high = proportion_confint(count, messages, method="wilson")
    return {"share": count / messages, "interval": [float(low), float(high)]}


def _kappa(levels: np.ndarray) -> float | None:
    """Fleiss' kappa of `(replies, raters)`. It needs two raters, and two levels in use."""
    if levels.shape[1] < 2 or len(np.unique(levels)) < 2:
        return None
    return float(fleiss_kappa(aggregate_raters(levels.astype(int))[0]))
