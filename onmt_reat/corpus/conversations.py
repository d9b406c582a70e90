"""Makes message-response pairs from the turns of conversations."""

import logging
from collections.abc import Collection, Iterable
from itertools import groupby, pairwise
from typing import NamedTuple

from onmt_reat.corpus.text import folded
from onmt_reat.errors import ReatError

ANSWERING = frozenset(
    [
        "assistant",
        "agent",
        "gpt",
        "chatgpt",
        "bot",
        "chatbot",
        "model",
        "ai",
        "support",
        "operator",
        "staff",
        "advisor",
        "客服",
        "助手",
    ]
)
ASKING = frozenset(
    ["user", "human", "customer", "client", "visitor", "guest", "prompter", "用户", "客户", "顾客"]
)
NOT_SPEAKING = frozenset(
    {"system", "developer", "tool", "function", "functioncall", "observation", "系统"}
    | {"note", "internal", "internalnote"}
)

log = logging.getLogger(__name__)


class Pair(NamedTuple):
    message: str
    response: str


class Turn(NamedTuple):
    speaker: str | None  # Folded.
    text: str


Conversation = list[Pair]


class Sided(Conversation):
    """A conversation in which only one side responds, so no turn is in two pairs."""

    opening = ""  # What that side said before the first message.


def _among(roles: frozenset[str], speakers: Iterable[str]) -> set[str]:
    return {name for name in speakers if name.rstrip("0123456789") in roles}  # Such as `Agent 2`.


def is_a_role(name: str) -> bool:
    return bool(_among(ANSWERING | ASKING | NOT_SPEAKING, [name]))


def exchanges(texts: Iterable[str]) -> Conversation:
    """Where speakers are unknown, each turn answers the one before it."""
    return [Pair(*pair) for pair in pairwise(texts)]


def pair_up(dialogues: list[list[Turn]], responders: Collection[str]) -> list[Conversation]:
    """Where roles are known, only the answering side responds. A side's run of turns is one."""
    speakers = {turn.speaker for turns in dialogues for turn in turns if turn.speaker is not None}
    answering = _answering_side(speakers, {folded(name) for name in responders})
    silent = NOT_SPEAKING - answering
    if speakers:
        log.info(f"Responses come from {_some(answering & speakers) or 'every speaker'}")
    conversations = []
    for turns in dialogues:
        if all(turn.speaker is None for turn in turns):
            conversations.append(exchanges(turn.text for turn in turns))
            continue
        spoken = (turn for turn in turns if turn.text and turn.speaker not in silent)
        runs = groupby(spoken, lambda t: t.speaker in answering if answering else t.speaker)
        merged = [(side, " ".join(turn.text for turn in run)) for side, run in runs]
        if not answering:
            conversations.append(exchanges(text for _, text in merged))
            continue
        pairs = Sided(Pair(asked, said) for (_, asked), (side, said) in pairwise(merged) if side)
        if merged and merged[0][0]:
            pairs.opening = merged[0][1]
        conversations.append(pairs)
    return conversations


def _answering_side(speakers: set[str], named: set[str]) -> set[str]:
    """Empty if the speakers' names do not tell."""
    if named:
        if speakers and not named & speakers:
            raise ReatError(f"--responder names none of the speakers: {_some(speakers)}")
        return named
    answering, asking = _among(ANSWERING, speakers), _among(ASKING, speakers)
    others = speakers - answering - asking - NOT_SPEAKING
    if (answering and asking and others) or (asking and not answering and not others):
        raise ReatError(
            f"cannot tell who answers, among {_some(speakers)}: name each with --responder"
        )
    return answering or (others if asking else set())


def _some(names: set[str]) -> str:
    return ", ".join(repr(name[:30]) for name in sorted(names)[:8])
