"""Puts blanks in all that an answer shows of other people's conversations."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import regex

from onmt_reat.corpus.history import SEPARATOR
from onmt_reat.corpus.text import count_words
from onmt_reat.models.blanks import Blanks
from onmt_reat.models.interface import AttentionMap
from onmt_reat.responding.results import Answer, Reply
from onmt_reat.retrieval.candidates import Candidate

HIDDEN_LABEL = "[…]"
_BLANK = regex.compile(r"\[[a-z]+\]")
_PUNCTUATION = regex.compile(r"\p{P}")


@dataclass(frozen=True)
class Screen:
    blanks: Blanks
    known: Sequence[str]  # The conversation, and the approved answers that match it.

    def text(self, text: str) -> str:
        return self.blanks.beyond(self.known, text)

    def answer(self, answer: Answer) -> Answer:
        shown = list(map(self._candidate, answer.candidates))
        replies = [self.reply(reply, answer.candidates, shown) for reply in answer.replies]
        return replace(answer, replies=replies, candidates=shown)

    def _candidate(self, found: Candidate) -> Candidate:
        turns = found.matched_message.split(SEPARATOR)
        # A recogniser would spend most of its time on the earlier turns, which few people read.
        asked = SEPARATOR.join(map(self.text, turns[-1:] if self.blanks.has_recogniser else turns))
        return replace(found, response=self.text(found.response), matched_message=asked)

    def reply(
        self, reply: Reply, read: Sequence[Candidate] = (), shown: Sequence[Candidate] = ()
    ) -> Reply:
        """`read` are the candidates that its attention is on, and `shown` those with blanks."""
        text, attention = self.text(reply.text), reply.attention
        if attention:
            sources = zip(attention.candidates, read, shown, strict=False)
            attention = AttentionMap(
                _labels(attention.reply_words, reply.text, text),
                attention.message,
                [replace(s, words=_labels(s.words, a.response, b.response)) for s, a, b in sources],
            )
        return replace(
            reply, text=text, attention=attention, sources=list(map(self.text, reply.sources))
        )


def _labels(words: list[str], text: str, shown: str) -> list[str]:
    """The weights stay the model's own. A label stays only if the shown text still has it."""
    if shown == text:
        return words
    rest = _BLANK.sub(" ", shown)
    return [word if _stands_in(rest, word) else HIDDEN_LABEL for word in words]


def _stands_in(text: str, word: str) -> bool:
    """As a whole, in scripts that part their words: 23 is not in 237."""
    edge = r"(?:(?<![\p{Latin}\d])|(?![\p{Latin}\d]))"
    return bool(regex.search(edge + regex.escape(word) + edge, text))


def is_mostly_blanks(text: str) -> bool:
    """Such a reply saves an agent nothing."""
    rest, blanks = _BLANK.subn(" ", text)
    return blanks > count_words(" ".join(_PUNCTUATION.sub("", rest).split()))
