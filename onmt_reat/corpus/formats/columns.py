"""Finds the columns of a table, or the keys of a record, by their usual names."""

from collections.abc import Mapping, Sequence

from onmt_reat.corpus.text import folded
from onmt_reat.errors import ReatError

# For each role, tiers of names. A later tier counts only if no name of an earlier one is there.
_NAMES = {
    "message": (
        "message messages msg question questions query prompt post input instruction request "
        "usermessage customermessage userinput 问题 消息",
        "user customer human src source context text utterance",
    ),
    "response": (
        "response responses reply replies answer answers agentreply agentresponse botresponse "
        "回答 回复 答案",
        "comment output completion",
        "assistant agent bot tgt target",
    ),
    "conversation": (
        "conversationid dialogueid dialogid convid chatid threadid sessionid ticketid 会话",
        "conversation dialogue dialog chat thread session ticket",
    ),
    "speaker": ("role 角色", "speaker sender author from 说话人", "user username name"),
    "text": ("text utterance content message body value msg 内容 消息",),
    "order": (
        "turn turnid turnindex turnnumber sequence seq position",
        "timestamp createdat sentat datetime",
        "time date",
    ),
}
PAIR_ROLES = ("message", "response")
TURN_ROLES = ("conversation", "speaker", "text")


def find_column(header: Sequence[str], role: str, named: Mapping[str, str]) -> list[int]:
    """The places that could hold `role`. Several are an ambiguity."""
    names = [folded(name) for name in header]
    if role in named:
        if named[role].isdecimal():
            return [int(named[role]) - 1]
        return [place for place, name in enumerate(names) if name == folded(named[role])]
    taken = {folded(name) for name in named.values()}
    for tier in _NAMES[role]:
        if places := [n for n, name in enumerate(names) if name in set(tier.split()) - taken]:
            return places
    return []


def find_layout(header: Sequence[str], named: Mapping[str, str]) -> dict[str, int] | None:
    """The place of each role, for a row that holds a pair or else for one that holds a turn."""
    layouts = [(PAIR_ROLES, "conversation"), (TURN_ROLES, "order")]
    # In a chat log, a column such as `comment` or `agent` holds no responses.
    if not set(map(folded, header)) & set(_NAMES["response"][0].split()):
        layouts.reverse()
    for required, optional in layouts:
        found = {role: find_column(header, role, named) for role in (*required, optional)}
        if set(named) <= set(found) and all(found[role] for role in required):
            for role in required:
                if len(found[role]) > 1:
                    choices = " or ".join(repr(header[place]) for place in found[role])
                    raise ReatError(f"the {role} may be {choices}: choose with --{role}-column")
            return {role: places[0] for role, places in found.items() if places}
    return None


def has_usual_names(cells: Sequence[str]) -> bool:
    try:
        return find_layout(cells, {}) is not None
    except ReatError:
        return True  # So many that they are ambiguous.
