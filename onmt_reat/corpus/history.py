"""Earlier turns. With `--context`, a message is stored as its turns between tabs, oldest first.

Normalised text has no tab, so nothing that people type can pass for the end of a turn.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from onmt_reat.corpus.conversations import Conversation, Pair, Sided

SEPARATOR = "\t"

Message = str | Sequence[str]  # Alone, or last after the turns that led to it.


def recent_turns(message: Message, context: int) -> list[str]:
    """The message, after at most `context` earlier turns that are not blank."""
    *earlier, last = [message] if isinstance(message, str) else message or [""]
    said = [turn for turn in earlier if turn.strip()] if context and last.strip() else []
    return [*said[-context:], last]


def turns_in_line(line: str, context: int) -> list[str]:
    """In a file, tabs part the turns. For a model without context they are only spaces."""
    return line.strip().split(SEPARATOR) if context else [line]


def last_turn(stored: str) -> str:
    return stored.rpartition(SEPARATOR)[2]


def chained(conversations: Iterable[Conversation]) -> list[Conversation]:
    """Join each lone pair to the conversation before it, if it answers that one's last response."""
    joined: list[Conversation] = []
    for pairs in conversations:
        alone = len(pairs) == 1 and not isinstance(pairs, Sided)
        if alone and joined and pairs[0].message == joined[-1][-1].response != "":
            joined[-1].append(pairs[0])
        else:
            joined.append(pairs)
    return joined


def with_history(conversation: Conversation, context: int) -> Conversation:
    sided = isinstance(conversation, Sided)
    if not sided and len({pair.message for pair in conversation}) == 1:  # A post's comments.
        return conversation
    turns = [conversation.opening] if isinstance(conversation, Sided) else []
    pairs = []
    for message, response in conversation:
        if sided or turns[-1:] != [message]:  # Else it was also the last response.
            turns.append(message)
        pairs.append(Pair(SEPARATOR.join(recent_turns(turns, context)), response))
        turns = [*recent_turns(turns, context), response]
    return pairs


class Kinship:
    """Knows which stored messages share a conversation."""

    def __init__(self, conversations: Iterable[Conversation]) -> None:
        self._homes: dict[str, set[int]] = defaultdict(set)
        for number, conversation in enumerate(conversations):
            for pair in conversation:
                self._homes[pair.message].add(number)

    def related(self, one: str, other: str) -> bool:
        return not self._homes[one].isdisjoint(self._homes[other])
