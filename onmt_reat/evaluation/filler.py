"""How much of a reply adds nothing: echoes, blanks and repeated words."""

from collections import Counter
from collections.abc import Sequence

import regex

from onmt_reat.corpus.text import words
from onmt_reat.evaluation.metrics import ngrams

BLANK = regex.compile(r"\[[a-z]+\]")
SHORTEST_RUN = 3  # Good replies often take up two of the message's words, such as a name.


def filler_share(turns: Sequence[str], reply: str) -> float:
    """The share that is blanks, or that says one turn back. It is 1 for a reply with no word."""
    said, blanks = _spoken(reply), len(BLANK.findall(reply))
    if not said:
        return 1.0
    return max([blanks / (blanks + len(said)), *(_echo(said, _spoken(turn)) for turn in turns)])


def repeated_share(reply: str) -> float:
    said = _spoken(reply)
    return 1 - len(set(said)) / len(said) if said else 0.0


def _echo(said: list[str], turn: list[str]) -> float:
    """Runs of words from any part of the turn, or the whole turn's words in any order."""
    runs = set(ngrams(turn, SHORTEST_RUN))
    starts = [start for start, run in enumerate(ngrams(said, SHORTEST_RUN)) if run in runs]
    in_runs = {start + offset for start in starts for offset in range(SHORTEST_RUN)}
    shared = (Counter(said) & Counter(turn)).total()
    return max(len(in_runs) / len(said), 2 * shared / (len(said) + len(turn)))


def _spoken(text: str) -> list[str]:
    """Without blanks or punctuation."""
    return [word for word in words(BLANK.sub(" ", text)) if word[0].isalnum()]
