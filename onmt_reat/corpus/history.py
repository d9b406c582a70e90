"""Earlier turns. With `--context`, a message is stored as its turns between tabs, oldest first.

Normalised text has no tab, so nothing that people type can pass for the end of a turn.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from onmt_reat.corpus.conversations import Branched, Conversation, Pair, Sided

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


def chained(conversations: Iterable[Conversation]) -> Iterator[Conversation]:
    """Join each lone pair to the conversation before it, if it answers that one's last response."""
    last: Conversation = []
    for pairs in conversations:
        alone = len(pairs) == 1 and not isinstance(pairs, Sided) and not isinstance(last, Sided)
        if alone and last and pairs[0].message == last[-1].response != "":
            last.append(pairs[0])
            continue
        if last:
            yield last
        last = pairs
    if last:
        yield last


def with_history(conversation: Conversation, context: int) -> Conversation:
    sided = isinstance(conversation, Sided)
    if not sided and len({pair.message for pair in conversation}) == 1:  # A post's comments.
        return conversation
    opening = conversation.opening if isinstance(conversation, Sided) else ()
    follows = conversation.follows if isinstance(conversation, Branched) else ()
    pairs: Conversation = []
    for place, (message, response) in enumerate(conversation):
        before = follows[place] if follows else place - 1 if place else None
        turns = [*opening] if before is None else SEPARATOR.join(pairs[before]).split(SEPARATOR)
        if (sided and not follows) or turns[-1:] != [message]:  # Else it was the last response.
            turns.append(message)
        pairs.append(Pair(SEPARATOR.join(recent_turns(turns, context)), response))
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
