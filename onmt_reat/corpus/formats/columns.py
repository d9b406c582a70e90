"""Finds what each column of a table, or each key of a record, holds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

import regex

from onmt_reat.corpus.formats.flags import is_privacy_flag, tells_sides, usual_rules
from onmt_reat.corpus.formats.layouts import Layout, Test, declared, products
from onmt_reat.corpus.formats.messages import PRIVATE, SYSTEM, Kind
from onmt_reat.corpus.formats.options import ReadOptions
from onmt_reat.corpus.formats.sides import CUSTOMER, NOTES, SURE_NOTES, TEAM
from onmt_reat.corpus.formats.values import key_of
from onmt_reat.errors import ReatError


def _each(heads: str, *tails: str) -> str:
    return " ".join(head + tail for head in heads.split() for tail in tails)


_WHO = (
    "speaker sender author from creator createdby postedby sentby actor participant fromuser user"
)
_TALKS = "conversation dialogue dialog conv chat thread session ticket case"
# For each role, tiers of names. A later tier counts only if no name of an earlier one is there.
_NAMES = {
    "message": (
        "message messages msg question questions query prompt post input instruction request "
        "usermessage customermessage userinput 问题 消息",
        _each("user customer client", "query", "question", "text", "request", "inquiry"),
        "user customer human src source context text utterance",
    ),
    "response": (
        "chosen chosenresponse responsechosen groundtruthutterance",
        "response responses reply replies answer answers agentreply agentresponse botresponse "
        "回答 回复 答案",
        _each("agent support assistant", "answer", "response", "reply", "message", "text"),
        "comment comments output completion",
        "assistant agent bot tgt target",
    ),
    "conversation": (
        f"{_each(_TALKS, 'id')} 会话 会话id",
        f"{_TALKS} {_each(_TALKS, 'number', 'no', 'key', 'ref', 'uuid', 'sid')}",
        "messagetreeid issuekey issueid interactionid channelid roomid",
    ),
    "speaker": (
        _each(_WHO.removesuffix(" user"), "id", "idx", "accountid"),
        "speaker sender author from creator createdby postedby sentby who 说话人 发送者",
        _each(_WHO, "name", "displayname", "username", "email", "address"),
        "userid",
        "user name nickname",
    ),
    "speaker_name": (_each(_WHO, "", "name", "displayname", "username"), "name"),
    "role": ("role 角色", _each(_WHO, "role", "type"), "side party direction"),
    "text": (
        "text utterance content message body value msg 内容 消息",
        "bodytext plainbody textbody messagetext messagebody messagecontent",
        "commentbody commenttext",
        "htmlbody bodyhtml bodycontent contenttext contentbody",
        "textcontent contentparts parts datacontent",
    ),
    "time": (
        "turn turnid turnindex turnidx turnnumber utteranceidx sequence seq position",
        "timestamp timestampms createdat sentat datetime created createdutc createddate "
        "createdtime createddatetime datecreated createdon createtime senton senttime datesent "
        "sentdate postedat timestamputc createdatutc 时间",
        "date time ts sent",
    ),
    "id": ("messageid msgid tweetid commentid utteranceid postid", "id uuid"),
    "parent": (
        _each("replyto inreplyto inresponseto parent", "", "id", "messageid", "msgid", "tweetid")
        + " parentcommentid inreplytostatusid quotedmessageid",
    ),
    "thread": ("threadts",),
    "recipient": ("to recipient receiver recipientid receiverid",),
    "label": ("label", "labels"),
    "detail": ("input context",),
    "earlier": ("history",),
    "rejected": ("rejected rejectedresponse responserejected",),
    "transcript": ("transcript chattranscript chosen conversation dialogue dialog chat text",),
}
_TIERS = {role: [frozenset(tier.split()) for tier in tiers] for role, tiers in _NAMES.items()}
_PAIR = ("message", "response", "conversation", "label", "earlier", "rejected")
_TURN = (
    *("conversation", "speaker", "speaker_name", "role", "text", "time", "id", "parent", "thread"),
    *("recipient", "label"),
)
_MAY_GROUP = regex.compile(r".+(?:id|no|number|ref|key)|channel|room|subject|topic|title|contact")
_WHOLE = ("chat", "channel", "conversation", "room", "customer", "account")  # Not of one message.


@dataclass(frozen=True, eq=False)
class Columns:
    """For each role, the places to look in, in order."""

    header: Sequence[str]
    layout: Layout
    places: Mapping[str, tuple[int, ...]]
    exclusions: Sequence[tuple[str, int, Test]]
    sides: Sequence[tuple[str, int, Test]]
    kind: str
    markup: str
    may_group: Sequence[str]  # Unused columns that could be the conversation.
    unknown: Sequence[int]  # The places of those whose meaning is not known.

    @property
    def holds_turns(self) -> bool:
        return "text" in self.places

    @property
    def is_grouped(self) -> bool:
        """Whether it tells which turns belong together."""
        has_one = self.layout.name and (self.layout.is_own or self.kind != Kind.DESK)
        return bool(has_one or {"conversation", "parent", "recipient"} & set(self.places))

    def __str__(self) -> str:
        if self.layout.name:
            return f"{self.layout.name} layout"
        return ", ".join(
            f"{role.replace('_', ' ')} in "
            + (repr(self.header[place]) if place < len(self.header) else f"column {place + 1}")
            for role, (place, *_) in self.places.items()
        )


class Finder:
    """Knows the layouts, and the columns that the user named."""

    def __init__(self, options: ReadOptions) -> None:
        self.named = options.columns
        self.own = declared(options.layout) if options.layout else ()
        self._seen: set[str] = set()  # The fields of the records that a user's layout fitted.
        self.find = lru_cache(maxsize=1024)(self._find)

    def is_header(self, cells: Sequence[str]) -> bool:
        try:
            columns = self.find(tuple(cells), by_number=False)
        except ReatError:
            return True  # So many names that they are ambiguous.
        return columns is not None and "transcript" not in columns.places

    def check_used(self) -> None:
        """A misspelt field would let the notes that it marks be learnt."""
        for layout in self.own:
            if not layout.has <= self._seen or not self._seen:
                raise ReatError(f"no record has the fields of {layout.name}: {sorted(layout.has)}")
            for _, key, _ in layout.rules:
                if key not in self._seen:
                    raise ReatError(f"{layout.name} names the field {key!r}, which no record has")

    def by_position(self) -> Columns:
        return _columns((), [], Layout(), {"message": (0,), "response": (1,)})

    def _find(self, header: tuple[str, ...], by_number: bool = True) -> Columns | None:
        keys = [key_of(name[:100]) for name in header]
        named = {r: name for r, name in self.named.items() if by_number or not name.isdecimal()}
        layout = next((one for one in (*self.own, *products()) if one.has <= set(keys)), Layout())
        if layout.is_own:
            self._seen.update(keys)
        found = {role: _places(keys, role, named, layout) for role in _NAMES}
        if "label" in keys and {"context", "utterance"} <= set(keys) and not found["response"]:
            found["message"], found["response"] = [keys.index("context")], [keys.index("utterance")]
        is_instruction = "instruction" in keys and "message" not in named
        if is_instruction:
            found["message"] = [keys.index("instruction")]
        if not (found["speaker"] or found["role"]):
            found["role"] = [place for place, key in enumerate(keys) if key in ("type", "event")][
                :1
            ]
        texts = {keys[place]: place for place in found["text"] if place < len(keys)}
        if "text" not in named and "text" not in layout.fields:
            if set(texts) == {"text", "body"}:  # Mail, with and without its HTML.
                found["text"] = [texts["text"]]
            elif "content" in texts and "role" in keys:
                found["text"] = [texts["content"]]
        if "speaker" in named and found["role"] == found["speaker"]:
            found["role"] = []
        if found["speaker_name"][:1] == found["speaker"][:1]:
            found["speaker_name"] = []
        if "time" not in layout.fields and {keys[n] for n in found["time"]} == {"date", "time"}:
            found["hour"], found["time"] = [keys.index("time")], [keys.index("date")]

        roles = self._roles(keys, found, named, layout)
        if roles is None:
            return None
        roles = (*roles, "hour") if roles is _TURN else (*roles, *["detail"] * is_instruction)
        places = {role: tuple(found[role]) for role in roles if found.get(role)}
        for role in ("message", "response", "text"):
            if len(places.get(role, ())) > 1 and not layout.name:
                if role == "text" and keys[places[role][0]] not in _TIERS[role][0]:
                    continue
                choices = " or ".join(repr(header[place]) for place in places[role])
                raise ReatError(f"the {role} may be {choices}: choose with --{role}-column")
        if "text" in roles:
            places.setdefault("text", ())  # A photo or a tool call has no such key.
        return _columns(header, keys, layout, places)

    def _roles(
        self,
        keys: list[str],
        found: Mapping[str, list[int]],
        named: Mapping[str, str],
        layout: Layout,
    ) -> tuple[str, ...] | None:
        """Those of a pair, of a turn, or of a whole transcript."""
        if not all(found[role] for role in named):
            return None
        has_author = found["speaker"] or found["role"] or any(map(tells_sides, keys))
        is_pair = found["message"] and found["response"] and set(named) <= set(_PAIR)
        is_turn = set(named) <= set(_TURN) and (
            (found["text"] and (has_author or found["parent"]))
            or (layout.name and not layout.is_own and not named)
        )
        # In a chat log, a column such as `comment` or `agent` holds no responses.
        is_log = is_turn and (layout.name or found["conversation"] or found["parent"])
        surely_pairs = set(keys) & (_TIERS["response"][0] | _TIERS["response"][1])
        if is_pair and (
            not is_log
            or (
                surely_pairs
                and (not layout.name or "response" in layout.fields or "response" in named)
            )
        ):
            return _PAIR
        if is_turn:
            return _TURN
        return ("transcript", "rejected") if found["transcript"] and not named else None


def _places(keys: list[str], role: str, named: Mapping[str, str], layout: Layout) -> list[int]:
    if role in named:
        if named[role].isdecimal():
            return [int(named[role]) - 1]
        return [place for place, key in enumerate(keys) if key == key_of(named[role])]
    if role in layout.fields:
        return [keys.index(name) for name in layout.fields[role] if name in keys]
    taken = {key_of(name) for name in named.values()}
    taken |= {keys[int(n) - 1] for n in taken if n.isdecimal() and int(n) <= len(keys)}
    if role == "role":  # A log keeps its sides, whichever column is named as the speaker.
        taken = set()
    for tier in _TIERS[role]:
        if places := [n for n, key in enumerate(keys) if key in tier and key not in taken]:
            return places
    return []


def _columns(
    header: Sequence[str], keys: list[str], layout: Layout, places: Mapping[str, tuple[int, ...]]
) -> Columns:
    is_turn = "text" in places
    said = {n for role in ("message", "response", "text") for n in places.get(role, ())}
    used = {place for found in places.values() for place in found}
    rules = [(outcome, keys.index(key), test) for outcome, key, test in layout.rules if key in keys]
    own_notices = {(outcome, key) for outcome, key, _ in layout.rules if outcome == SYSTEM}
    unknown = []
    for place, key in enumerate(keys):
        usual = [] if place in said else [*usual_rules(key, is_turn)]
        rules += [(o, place, test) for o, test in usual if (o, key) not in own_notices]
        if not (layout.name or place in used):
            unknown += [] if usual else [place]
            if is_turn:  # Whatever the column is called.
                notes = SURE_NOTES if key.startswith(_WHOLE) else NOTES
                rules.append((PRIVATE, place, notes.__contains__))
    grouping = "".join(keys[n] for n in places.get("conversation", ()) if n < len(keys))
    if layout.kind:
        kind = layout.kind
    elif any(map(is_privacy_flag, keys)) or grouping.startswith(("ticket", "case")):
        kind = Kind.DESK.value
    else:
        kind = Kind.FORUM.value if "parent" in places and not grouping else Kind.CHAT.value
    if kind in (Kind.DESK, Kind.MAIL) and is_turn:
        markup = "mail"
    elif is_turn:  # Training sets, which have no times, hold code.
        markup = "html" if grouping or {"time", "parent"} & set(places) else "plain"
        markup = "whole-html" if markup == "html" and "role" in keys else markup
    else:
        markup = "plain" if {"instruction", "prompt", "chosen"} & set(keys) else "whole-html"
    return Columns(
        header,
        layout,
        places,
        sorted((r for r in rules if r[0] not in (TEAM, CUSTOMER)), key=lambda r: r[0] != PRIVATE),
        [rule for rule in rules if rule[0] in (TEAM, CUSTOMER)],
        kind,
        layout.markup or markup,
        [header[n] for n, key in enumerate(keys) if n not in used and _MAY_GROUP.fullmatch(key)],
        unknown,
    )
