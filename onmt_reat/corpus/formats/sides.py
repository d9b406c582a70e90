"""Tells the team, whose turns are responses, from the people whom it answers."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from itertools import product

from onmt_reat.corpus.formats.messages import Kind, Message
from onmt_reat.corpus.text import folded
from onmt_reat.errors import ReatError


def names(text: str) -> frozenset[str]:
    return frozenset(text.split())


def joined(*parts: str) -> frozenset[str]:
    """Each name of one word from each part, such as `internalnote`."""
    return frozenset(map("".join, product(*map(str.split, parts))))


TEAM, CUSTOMER = "agent", "customer"
ANSWERING = names(
    "assistant agent gpt chatgpt bot chatbot model ai support operator staff advisor adviser admin "
    "teammate rep representative supportagent customersupport customerservice helpdesk answer "
    "outbound outgoing out sent outboundapi outboundreply agente berater conseiller atendente "
    "客服 助手 坐席 答 оператор オペレーター 상담원"
)
ASKING = names(
    "user human customer client visitor guest prompter enduser contact lead requester caller "
    "question inbound incoming in received cliente kunde 用户 客户 顾客 访客 问 клиент お客様 고객"
)
_BOTS = names("bot chatbot")
_STAFF = names("agent admin operator staff advisor teammate representative")
_INSIDERS = "agent agents staff team admin operator support"
# These mean a note wherever they stand. "Private" alone may describe a whole channel.
SURE_NOTES = joined("internal private", "note notes comment memo") | names(
    "internenotiz notainterna noteinterne 内部备注"
)
NOTES = (
    SURE_NOTES
    | names("note notes internal private whisper worknote worknotes 备注")
    | joined(_INSIDERS, "note notes private internal whisper only")
    | joined(_INSIDERS, "internal private", "note comment")
    | joined("internal", "only")
)
NOT_SPEAKING = NOTES | names(
    "system developer tool function functioncall observation ipython automation trigger 系统"
)
_SHOWN_NAMES = 8

Voice = tuple[str, str]  # A speaker, and the role in which they spoke.
Conversations = Callable[[], Iterable[list[Message]]]


def plain_role(name: str) -> str:
    return name.rstrip("0123456789")  # Such as `Agent 2`.


def is_a_role(name: str) -> bool:
    role = plain_role(name)
    return role in ANSWERING or role in ASKING or role in NOT_SPEAKING


@dataclass
class People:
    """Who spoke in a log, and what it says about them."""

    voices: Counter[Voice] = field(default_factory=Counter)
    names: dict[str, str] = field(default_factory=dict)  # As they are shown.
    roles: dict[str, str] = field(default_factory=dict)  # From a list of users.
    note_writers: set[str] = field(default_factory=set)
    colleagues: set[str] = field(default_factory=set)  # Of the team, though they may never reply.

    def aliases(self, speaker: str, role: str) -> set[str]:
        return {speaker, role, folded(self.names.get(speaker, ""))} - {""}

    def listed(self, voices: Collection[Voice]) -> str:
        """The busiest first, each by a name that --responder takes."""
        counts: Counter[str] = Counter()
        for speaker, role in voices:
            counts[self.names.get(speaker) or speaker or role] += self.voices[speaker, role]
        shown = [repr(name[:40]) for name, _ in counts.most_common(_SHOWN_NAMES)]
        more = len(counts) - len(shown)
        return ", ".join(shown) + f" and {more:,} more" * bool(more)


@dataclass
class Sides:
    team: set[Voice]  # Empty among peers, who all respond.
    reason: str
    unknown: set[Voice] = field(default_factory=set)
    bots: set[Voice] = field(default_factory=set)  # That work beside a team of people.


def find_sides(
    people: People, responders: Collection[str], kinds: Collection[str], log: Conversations
) -> Sides:
    voices = set(people.voices) - {("", "")}
    if responders and voices:
        named = set(map(folded, responders))
        team = {voice for voice in voices if people.aliases(*voice) & named}
        if not team:
            raise ReatError(f"--responder names none of the speakers: {people.listed(voices)}")
        return Sides(team, "named by --responder")
    labels = _labels(people, voices, kinds)
    found = set(labels.values())
    answering = {label for label in found if plain_role(label) in ANSWERING}
    asking = {label for label in found if plain_role(label) in ASKING}
    if found == {"q", "a"}:
        answering, asking = {"a"}, {"q"}
    elif found in ({"user", "customer"}, {"user", "contact"}):  # A help desk's users are staff.
        answering, asking = {"user"}, found - {"user"}
    elif len(found) > 1 and set(map(plain_role, found)) == {"user"}:
        asking = set()
    others = found - answering - asking
    team = {voice for voice in voices if labels[voice] in answering}
    if others and (people.roles or not asking) and {Kind.DESK, Kind.MAIL} & set(kinds):
        customers = {voice for voice in voices if labels[voice] in asking}
        return _by_conduct(people, team, customers, log, Kind.MAIL in kinds)
    if (answering and asking and others) or (asking and not answering and not others):
        raise _cannot_tell(people, voices)
    bots = {voice for voice in team if labels[voice] in _BOTS}
    if bots and answering & _STAFF:
        return Sides(team - bots, "by their role", bots=bots)
    if answering or asking:
        return Sides(team or {v for v in voices if labels[v] in others}, "by their role")
    if voices and not {Kind.FORUM, Kind.PEERS} & set(kinds) and _serves_visitors(log):
        raise _cannot_tell(people, voices)
    return Sides(set(), "no one has a role, so each answers the others")


def _labels(people: People, voices: set[Voice], kinds: Collection[str]) -> dict[Voice, str]:
    """Each voice's role, or its name where the roles say nothing."""
    roles = {(speaker, role): role or people.roles.get(speaker, "") for speaker, role in voices}
    alike = len(set(roles.values())) == 1 and not set(roles.values()) & {TEAM, CUSTOMER}
    labels = dict(roles)
    named = [voice for voice, role in roles.items() if voice[0] and (alike or not role)]
    for voice in named:
        is_id = Kind.CHANNEL in kinds or not is_a_role(voice[0])  # Telegram's are `user123`.
        labels[voice] = (is_id and folded(people.names.get(voice[0], ""))) or voice[0]
    if {Kind.CHANNEL, Kind.FORUM, Kind.PEERS} & set(kinds):
        # In a crowd, someone is bound to be called `bot` or `user7`.
        like_roles = [voice for voice in named if is_a_role(labels[voice])]
        if 4 * sum(people.voices[voice] for voice in like_roles) < people.voices.total():
            labels |= dict.fromkeys(like_roles, "someone")
    return labels


def _cannot_tell(people: People, voices: Collection[Voice]) -> ReatError:
    return ReatError(
        f"cannot tell who answers, among {people.listed(voices)}: name each with --responder"
    )


def _speakers(messages: list[Message]) -> list[str]:
    return [message.speaker or message.role for message in messages if not message.left_out]


def _serves_visitors(log: Conversations) -> bool:
    """Whether most conversations are between a regular and someone who is never seen again.

    Those are probably customers, and as peers their lines would be learnt as responses.
    """
    visits = Counter(name for messages in log() for name in set(_speakers(messages)))
    total = served = 0
    visitor_responds = False
    for speakers in map(_speakers, log()):
        visitors = {name for name in speakers if visits[name] == 1}
        total += len(set(speakers)) > 1
        if len(visitors) == 1 < len(set(speakers)):
            served += 1
            regular = next(n for n, name in enumerate(speakers) if name not in visitors)
            visitor_responds |= not visitors.isdisjoint(speakers[regular:])
    return visitor_responds and served >= max(3, total / 2)


def _by_conduct(
    people: People, team: set[Voice], asking: set[Voice], log: Conversations, is_mail: bool
) -> Sides:
    """At a help desk, customers open tickets. The team writes notes, and answers many of them."""
    customers = {speaker for speaker, _ in asking}
    staff = ({speaker for speaker, _ in team} | people.note_writers) - customers - {""}
    opened: Counter[str] = Counter()
    answered: dict[str, set[str]] = defaultdict(set)
    parties = set()
    opener_returns = False
    for speakers in filter(None, map(_speakers, log())):
        opener, *others = dict.fromkeys(speakers)
        opened[opener] += 1
        if others:
            parties.add((opener, *others))
            opener_returns |= opener in speakers[speakers.index(others[0]) :]
        for speaker in others if opener not in staff else ():
            answered[speaker].add(opener)
    voices = set(people.voices) - {("", "")}
    if opener_returns and not (staff or asking or is_mail):
        raise _cannot_tell(people, voices)
    staff |= {name for name, whom in answered.items() if len(whom) > max(1, opened[name])}
    staff -= customers
    customers |= set(opened) - staff
    customers |= {name for party in parties if party[0] in staff for name in party} - staff
    # Where no ticket has a bystander, whoever alone replies to a customer is of the team.
    if all(len(set(party) - staff) < 2 for party in parties if len(party) > 2):
        staff |= {party[1] for party in parties if len(party) == 2} - customers
    team = team | {voice for voice in voices - asking if voice[0] in staff}
    if not team:
        raise _cannot_tell(people, voices)
    unknown = {voice for voice in voices - team - asking if voice[0] not in customers}
    return Sides(team, "judged by who opens conversations and who replies: check this", unknown)
