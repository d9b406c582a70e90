"""Long messages. Models read from the start, and a customer's question tends to come last."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from itertools import groupby

import regex

from onmt_reat.corpus.text import count_words, normalise
from onmt_reat.responding.results import Answer

# Words and marks. A sentence encoder reads about the first of these, and the last is one question.
_LIMITS = (100, 40, 16)
_SENTENCE_END = regex.compile(r"(?<=[.!?؟।]\s|[。！？\n])")
_QUESTION_MARK = regex.compile(r"[?？؟]\s*$")
_BROKEN_WORD = regex.compile(r"^\S{0,20}\s+")


def shortened(text: str, most_words: int) -> str:
    """Whole sentences in their order: the questions, the last and the first, then from the end."""
    if _size(text) <= most_words:
        return text
    sentences = [part.strip() for part in _SENTENCE_END.split(text) if part.strip()]
    backwards = range(len(sentences))[::-1]
    questions = [place for place in backwards if _QUESTION_MARK.search(sentences[place])]
    kept, room = set(), most_words
    for place in dict.fromkeys([*questions, backwards[0], 0, *backwards]):
        if (size := _size(sentences[place])) <= room:
            kept.add(place)
            room -= size
        elif not kept:
            return _ending(sentences[place], most_words)
    runs = groupby(range(len(sentences)), kept.__contains__)
    return " … ".join(" ".join(sentences[n] for n in run) for is_kept, run in runs if is_kept)


def _size(text: str) -> int:
    return count_words(normalise(text))


def _ending(sentence: str, most_words: int) -> str:
    while _size(sentence) > most_words:
        sentence = _BROKEN_WORD.sub("", sentence[len(sentence) // 10 + 1 :])
    return sentence


async def answers_to_ends(
    conversations: Sequence[Sequence[str]],
    reply: Callable[[list[list[str]]], Awaitable[list[Answer]]],
    insists: bool = True,
) -> list[Answer]:
    """Each message gets shorter until the model reads all of it and, if it `insists`, replies."""
    asked: dict[int, str] = {}
    answers: dict[int, Answer] = {}
    pending = set(range(len(conversations)))
    for limit in _LIMITS:
        again = {
            row: text
            for row in sorted(pending)
            if (text := shortened(conversations[row][-1], limit)) != asked.get(row)
        }
        if again:
            found = await reply([[*conversations[row][:-1], text] for row, text in again.items()])
            for (row, text), answer in zip(again.items(), found, strict=True):
                if not answer.was_cut and (answer.replies or not insists):
                    pending.remove(row)
                # Silence on a part says no more than silence on the whole did.
                if answer.replies or row not in answers or answers[row].replies:
                    is_whole = text == conversations[row][-1]
                    answers[row] = answer if is_whole else replace(answer, was_cut=True)
            asked |= again
    return [answers[row] for row in range(len(conversations))]
