"""Gives a plain list of turns for records that hold a dialogue in some other shape."""

from collections.abc import Mapping
from typing import Any

from onmt_reat.corpus.formats.sides import ASKING, CUSTOMER, TEAM
from onmt_reat.corpus.formats.values import key_of, plain

_PROMPTS = ("prompt", "messages", "conversations", "context", "input", "question", "instruction")
_ANSWERS = ("chosen", "preferredoutput", "completion", "response", "answer", "output")
REJECTED_KEYS = {"rejected", "nonpreferredoutput"}


def preferred_turns(fields: Mapping[str, Any]) -> list[Any] | None:
    """Of DPO's and KTO's records in which the prompt or the answer is a list of turns."""
    answer = next((fields[key] for key in _ANSWERS if fields.get(key)), None)
    prompt: Any = next((fields[key] for key in _PROMPTS if fields.get(key)), [])
    if isinstance(prompt, dict):
        prompt = prompt.get("messages", [prompt])
    if isinstance(answer, dict):
        answer = [answer]
    if answer is None or not (_are_turns(prompt) or _are_turns(answer)):
        return None
    if isinstance(answer, str):
        answer = [{"role": TEAM, "content": answer}]
    if not _are_turns(answer):
        return None
    if any(_role(turn) in ASKING for turn in answer[:-1]):  # The answer repeats its prompt.
        return list(answer)
    if isinstance(prompt, str):
        prompt = [{"role": CUSTOMER, "content": prompt}]
    return [*prompt, *answer] if isinstance(prompt, list) else None


def _role(turn: Mapping[str, Any]) -> str:
    return key_of(plain(turn.get("role") or turn.get("from")))


def _are_turns(value: object) -> bool:
    return (
        isinstance(value, list)
        and bool(value)
        and all(isinstance(turn, dict) and _role(turn) for turn in value)
    )


def without_snapshots(items: list[Any]) -> list[Any]:
    """Persona-Chat as JSON has the history at each turn, and the true reply last of many."""
    last = items[-1] if items and isinstance(items[-1], dict) else {}
    if not all(isinstance(last.get(key), list) for key in ("history", "candidates")):
        return items
    return [
        turn for turn in (*last["history"], *last["candidates"][-1:]) if turn != "__ SILENCE __"
    ]


def shown_branch(nodes: dict[str, Any], last: object) -> list[Any]:
    """Of ChatGPT's tree of a conversation. The other branches were edited away or regenerated."""
    nodes, turns = dict(nodes), []
    while isinstance(node := nodes.pop(str(last), None), dict):
        turns.append(node.get("message"))
        last = node.get("parent")
    return [
        {key: turn.get(key) for key in ("author", "content", "weight")}
        for turn in reversed(turns)
        if isinstance(turn, dict) and turn.get("recipient", "all") == "all"
    ]
