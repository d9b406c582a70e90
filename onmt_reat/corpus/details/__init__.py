"""Keeps a reply from stating details that its conversation does not hold.

>>> Blanker().blank("2 tickets at 3:45 pm cost $23.", ["Two for 15:45, please."])
'2 tickets at 3:45 pm cost [price].'
"""

from collections.abc import Iterable, Sequence
from functools import lru_cache

import regex

from onmt_reat.corpus.details.detail import HIDDEN, Detail
from onmt_reat.corpus.details.figures import find_figures
from onmt_reat.corpus.details.known import CACHED_TEXTS, Known
from onmt_reat.corpus.details.names import find_names
from onmt_reat.corpus.details.recognition import Recogniser
from onmt_reat.corpus.text import normalise

KINDS = ("name", "price", "time", "date", "number", "address", "code")

# What may stand between two lacking details that are one, and the kind of the whole.
_PARTS_OF_ONE = {
    ("name", "name"): (
        r" ?|-|: (?:The )?| (?:and|with|and the|in the|on the|for the|to the) ",
        "name",
    ),
    ("name", "number"): (r" ", "name"),
    ("name", "code"): (r"[ -]", "name"),
    ("code", "name"): (r" ", "name"),
    ("name", "address"): (r"", "address"),
    ("date", "date"): (r",? ?", "date"),
    **{("address", kind): (r"\.?,? ", "address") for kind in ("name", "number", "code")},
}
_BLANK_IN_ANY_CASE = regex.compile(rf"(?i)\[(?:{'|'.join(KINDS)})\]")  # A draft may start with one.
_SUFFIXES = {1: "st", 2: "nd", 3: "rd", 21: "st", 22: "nd", 23: "rd", 31: "st"}


class Blanker:
    """`terms` are the team's own names, figures and contacts, which always stay."""

    def __init__(self, terms: Iterable[str] = (), recogniser: Recogniser | None = None) -> None:
        self.recogniser = recogniser
        self.terms = sorted(set(filter(None, map(normalise, terms))))
        self._kept = regex.compile(
            r"\[[a-z]+\]"
            r"|(?:(?<![\p{Latin}\d]|\d[.,:])|(?=\p{Han}))(?i:\L<terms>)"
            r"(?:(?![\p{Latin}\d]|[.,:]\d)|(?<=\p{Han}))",
            terms=self.terms or [HIDDEN],
        )
        self.details = lru_cache(maxsize=CACHED_TEXTS)(self._find)

    def __reduce__(self) -> tuple[type, tuple[list[str], Recogniser | None]]:
        return type(self), (self.terms, self.recogniser)  # Worker processes get no cache.

    def blank(self, reply: str, known: Sequence[str]) -> str:
        """The reply, with a typed blank for each detail that none of the known texts holds."""
        held = Known(known)
        reply = _BLANK_IN_ANY_CASE.sub(lambda blank: blank[0].lower(), reply)
        # A blank changes how the words beside it read, and blanking twice must change nothing.
        while (blanked := self._blank_once(reply, held)) != reply:
            reply = blanked
        return reply

    def _find(self, text: str) -> list[Detail]:
        figures, rest = find_figures(self._kept.sub(lambda kept: HIDDEN * len(kept[0]), text))
        names = find_names(rest, self.recogniser.read(text) if self.recogniser else None)
        details = [*(figure for figure in figures if figure.states_fact), *names]
        return sorted(details, key=lambda detail: detail.start)

    def _blank_once(self, reply: str, known: Known) -> str:
        lacking: list[Detail] = []
        for detail in self.details(reply):
            if not known.holds(detail, reply[detail.start : detail.end]):
                if lacking and (whole := _joined(reply, lacking[-1], detail)):
                    lacking[-1] = whole
                else:
                    lacking.append(detail)
        parts, done = [], 0
        for detail in lacking:
            parts += [reply[done : detail.start], _stand_in(reply, detail, known)]
            done = detail.end
        return "".join(parts) + reply[done:]


def _joined(reply: str, first: Detail, second: Detail) -> Detail | None:
    between, kind = _PARTS_OF_ONE.get((first.kind, second.kind), (None, ""))
    house_number = regex.fullmatch(r"\d{3,5}", reply[first.start : first.end])
    if house_number and second.kind == "name":
        between, kind = " ", "address"
    if between is None or not regex.fullmatch(between, reply[first.end : second.start]):
        return None
    return Detail(first.start, second.end, kind)


def _stand_in(reply: str, detail: Detail, known: Known) -> str:
    """Where a customer gave only "the 11th", that is what is left of "March 11th"."""
    date = known.day_alone(detail)
    if date and date.day and date.month and reply[detail.start : detail.end].isascii():
        article = "" if reply[: detail.start].lower().endswith("the ") else "the "
        return f"{article}{date.day}{_SUFFIXES.get(date.day, 'th')}"
    return f"[{detail.kind}]"
