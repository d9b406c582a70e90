"""Turns the messages of one conversation into pairs."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

from onmt_reat.corpus.conversations import Branched, Conversation, Pair, Sided
from onmt_reat.corpus.formats.messages import AUTOMATIC, NEGATIVE, OPENING, REJECTED, Kind, Message
from onmt_reat.corpus.formats.sides import Sides

ORPHAN = "reply to a message that is missing or left out"
INTERNAL = "mail within the team"


@dataclass(slots=True, eq=False)
class _Turn:
    """A run of messages from one side. One without texts was rejected, and only parts others."""

    texts: list[str]
    speaker: str
    responds: bool
    parent: Self | None
    root: int
    is_named: bool  # By a reply.
    is_answered: bool = False
    place: int | None = None  # Of the pair whose response it is.
    joined: str = ""

    @property
    def text(self) -> str:
        self.joined = self.joined or " ".join(self.texts)
        return self.joined


def pair_up(
    messages: list[Message], sides: Sides, staff: set[str], left_out: Counter[str]
) -> Iterator[Conversation]:
    """`messages` are in order of time. Each thread among them is a conversation of its own."""
    threads: dict[int, list[_Turn]] = {}
    for turn in _turns(_without_copies(messages, left_out), sides, staff, left_out):
        asked = turn.parent
        if not (turn.responds and turn.texts and asked and asked.texts):
            continue
        if not asked.responds if sides.team else not _same_speaker(turn.speaker, asked.speaker):
            threads.setdefault(turn.root, []).append(turn)
    for responses in threads.values():
        yield _conversation(responses, bool(sides.team))


def _same_speaker(one: str, other: str) -> bool:
    return one == other != ""


def _without_copies(messages: list[Message], left_out: Counter[str]) -> list[Message]:
    """Exports overlap, and a ticket's text may be its first comment."""
    if messages[0].time == OPENING:
        replies = [message for message in messages if message.time != OPENING]
        repeated = replies and replies[0].text == messages[0].text
        messages = replies if repeated else [messages[0], *replies]
    seen, kept = set(), []
    for message in messages:
        if message.id and (message.id, message.time, message.text) in seen:
            left_out["copy of a message"] += 1
        else:
            seen.add((message.id, message.time, message.text))
            kept.append(message)
    return kept


def _parents_first(messages: list[Message]) -> Iterator[Message]:
    """Clocks disagree, and some logs have no times."""
    places = {message.id: place for place, message in enumerate(messages) if message.id}
    done = bytearray(len(messages))
    for start in range(len(messages)):
        line = []
        place: int | None = start
        while place is not None and not done[place]:
            done[place] = True
            line.append(messages[place])
            place = places.get(messages[place].parent)
        yield from reversed(line)


def _reason(message: Message, responds: bool, sides: Sides, staff: set[str]) -> str:
    if message.left_out:
        # Some training sets give every customer's turn the weight 0.
        return "" if message.left_out in (REJECTED, NEGATIVE) and not responds else message.left_out
    if (message.speaker, message.role) in sides.bots:
        return AUTOMATIC
    if responds and message.recipients and staff.issuperset(message.recipients.split()):
        return INTERNAL
    return ""


def _turns(
    messages: list[Message], sides: Sides, staff: set[str], left_out: Counter[str]
) -> list[_Turn]:
    kind = messages[0].kind
    named = {message.parent for message in messages} - {""}
    links = sum(bool(message.parent) for message in messages)
    is_tree = kind in (Kind.FORUM, Kind.MAIL) or (
        kind != Kind.CHANNEL and 2 * links > len(messages)
    )
    one_asker = kind != Kind.CHANNEL and not named
    turns: list[_Turn] = []
    by_id: dict[str, _Turn] = {}
    latest: dict[str, _Turn] = {}  # In each thread, and under "" outside any.
    for message in _parents_first(messages) if named else messages:
        responds = not sides.team or (message.speaker, message.role) in sides.team
        if message.id and message.id == message.thread:
            latest.pop("", None)  # Its answers are in its thread, not after it.
        if reason := _reason(message, responds, sides, staff):
            left_out[reason] += 1
            if reason not in (REJECTED, NEGATIVE):
                continue
        if message.parent:
            parent = by_id.get(message.parent)
            left_out[ORPHAN] += parent is None and responds and not reason
        else:
            parent = None if is_tree else latest.get(message.thread) or by_id.get(message.thread)
        speaker, is_named = message.speaker or message.role, message.id in named
        same_side = parent is not None and (
            parent.responds == responds
            and (
                _same_speaker(speaker, parent.speaker)
                or (bool(sides.team) and (responds or one_asker))
            )
        )
        if parent and same_side and not parent.texts:
            parent, same_side = parent.parent, False  # A second try, after a rejected one.
        if (
            parent
            and same_side
            and not reason
            and not parent.is_answered
            # Two questions that get a reply each stay two.
            and not (is_named and parent.is_named and not message.parent)
        ):
            turn = parent
            turn.texts.append(message.text)
            turn.is_named |= is_named
        else:
            root = parent.root if parent else len(turns)
            turn = _Turn(
                [] if reason else [message.text], speaker, responds, parent, root, is_named
            )
            if parent and same_side and reason:
                turn.parent = None
            turns.append(turn)
            if parent:
                parent.is_answered = True
        latest[message.thread] = turn
        if message.id:
            by_id[message.id] = turn
    return turns


def _conversation(responses: list[_Turn], sided: bool) -> Conversation:
    pairs, follows = [], []
    opening: list[str] = []
    for place, turn in enumerate(responses):
        assert turn.parent
        turn.place = place
        pairs.append(Pair(turn.parent.text, turn.text))
        before = turn.parent.parent if sided else turn.parent
        follows.append(before.place if before else None)
        if sided and not place and before and before.responds and before.texts:
            opening = [before.text]
    if follows != [None, *range(len(pairs) - 1)]:
        branched = Branched(pairs)
        branched.follows = follows
        return branched
    if not sided:
        return pairs
    conversation = Sided(pairs)
    conversation.opening = opening
    return conversation
