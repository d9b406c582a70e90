"""What every log holds, whichever product wrote it."""

from enum import StrEnum
from typing import NamedTuple

# Why a message is left out.
PRIVATE = "private note"
SYSTEM = "system notice"
AUTOMATIC = "automatic reply"
DELETED = "deleted or unsent"
FORWARDED = "forwarded"
NO_TEXT = "no text"
REJECTED = "rejected or zero-weight reply"
NEGATIVE = "negative label"

OPENING = "opening"  # The time of a ticket's own text, which comes before its replies.
QUOTED = "quoted"  # The time of a mail that is known only from a reply's quotation.


class Kind(StrEnum):
    """How the messages of a conversation relate."""

    CHAT = "chat"  # Each answers the one before, unless it names another.
    CHANNEL = "channel"  # The same, but several people may be asking different things.
    DESK = "desk"  # A chat between a customer and a team, whose sides must be known.
    PEERS = "peers"  # A chat in which everyone responds.
    FORUM = "forum"  # Each answers only the one that it names.
    MAIL = "mail"  # A forum, between customers and a team.


class Message(NamedTuple):
    text: str
    speaker: str = ""  # Folded, as is the role.
    role: str = ""
    time: str = ""  # Or a turn's number.
    id: str = ""
    parent: str = ""
    thread: str = ""  # The id of the message that started its thread.
    recipients: str = ""  # Folded, between spaces.
    left_out: str = ""
    kind: str = Kind.CHAT.value
