"""Replies that the ranker likes and people do not: it counts every token that matches."""

from collections.abc import Hashable, Iterable, Sequence
from itertools import groupby, pairwise

import regex
import torch
from torch import Tensor

from onmt_reat.corpus.folder import PreparedFolder
from onmt_reat.corpus.lexicon import Lexicon
from onmt_reat.corpus.sequences import BOS, EOS
from onmt_reat.corpus.text import overlap, questions_in, words_without_marks
from onmt_reat.corpus.tokenizers import Tokenizer
from onmt_reat.models.architecture import Architecture
from onmt_reat.models.interface import Scorer
from onmt_reat.models.pretrained.chat import CANDIDATE_LABEL
from onmt_reat.models.texts import Prompt, Response, Responses
from onmt_reat.models.tokens import message_ids, typed_ids

FLAWS_VERSION = 3  # Raise it with any change to what `Flaws` counts: studies cache by it.
_LOOP = 4  # Words that a fluent reply does not say twice.
_ECHO = 0.7  # The share of its bigrams that it may take from one turn.
_SAME_QUESTION = 0.4  # The overlap of their words.
_NO_BLANK = regex.compile(r"\[[^\[\]]*? [^\[\]]*\]")  # A blank is one word.


def repeats_a_bigram(said: Sequence[Hashable]) -> bool:
    """Flaws count tokens, and metrics count words."""
    return len(set(pairwise(said))) < len(said) - 1


def echoes(said: Sequence[Hashable], turns: Iterable[Iterable[Hashable]]) -> bool:
    """Whether over half of the tokens, or words, are in one turn."""
    return any(2 * sum(map(set(turn).__contains__, said)) > len(said) for turn in turns)


def half_copies(reply: Sequence[int], message: Sequence[int], tokenizer: Tokenizer) -> bool:
    """Whether it takes a piece of the message's word and ends it otherwise: "jog" gives "juice"."""
    return any(piece in message for piece, _ in tokenizer.joints(reply) - tokenizer.joints(message))


class Flaws(Scorer):
    """1 for a flawed response, and 0 for any other. Two of the checks need a lexicon."""

    def __init__(
        self, architecture: Architecture, folder: PreparedFolder, lexicon: Lexicon | None = None
    ) -> None:
        super().__init__(architecture, folder)
        self._tokenizer = folder.tokenizer
        self._lexicon = lexicon

    def forward(self, prompts: Sequence[Prompt], responses: Responses) -> Tensor:
        messages = message_ids(prompts, self._tokenizer)
        groups = zip(messages, responses, strict=True)
        return torch.tensor([self._flawed(ids.tolist(), group) for ids, group in groups]).float()

    def _flawed(self, message: list[int], group: Sequence[Response]) -> list[bool]:
        tokenizer, lexicon = self._tokenizer, self._lexicon
        turns = [set(tokens) for _, tokens in groupby(message, BOS.__eq__)]
        asked = tokenizer.decode(message)

        def flawed(response: Response) -> bool:
            own = response.tokenizer is tokenizer
            said = [t for t in response.ids if t != EOS] if own else typed_ids(response, tokenizer)
            return (
                not response.finished
                or repeats_a_bigram(said)
                or echoes(said, turns)
                # Another generator's words were not made of these pieces.
                or (own and half_copies(said, message, tokenizer))
                or (own and lexicon is not None and lexicon.invented(response.text, asked))
                or (lexicon is not None and lexicon.stammers(response.text))
            )

        return list(map(flawed, group))


class FluentFlaws(Scorer):
    """The same for a pretrained generator, which spells well, and may say back a booking."""

    def forward(self, prompts: Sequence[Prompt], responses: Responses) -> Tensor:
        def flawed(response: Response, prompt: Prompt) -> bool:
            checks = (_loops, _repeats_a_turn, _asks_again, _has_stray_markup)
            return not response.finished or any(check(response.text, prompt) for check in checks)

        groups = zip(responses, prompts, strict=True)
        return torch.tensor(
            [[flawed(one, prompt) for one in own] for own, prompt in groups]
        ).float()


def _loops(text: str, _: Prompt) -> bool:
    said = _spoken(text)
    runs = list(zip(*(said[n:] for n in range(_LOOP)), strict=False))
    return len(set(runs)) < len(runs)


def _repeats_a_turn(text: str, prompt: Prompt) -> bool:
    bigrams = list(pairwise(_spoken(text)))
    turns = (set(pairwise(_spoken(turn))) for turn in prompt.turns)
    return any(
        sum(map(turn.__contains__, bigrams)) > max(1, _ECHO * len(bigrams)) for turn in turns
    )


def _asks_again(text: str, prompt: Prompt) -> bool:
    """A question that this side has just had answered."""
    asked = questions_in(".".join(prompt.turns[-2::-2]))
    return any(overlap(new, old) >= _SAME_QUESTION for new in questions_in(text) for old in asked)


def _has_stray_markup(text: str, prompt: Prompt) -> bool:
    """A piece of its prompt, or a blank of its own making, which no one would be asked to fill."""
    read = " ".join((*prompt.turns, *prompt.candidates))
    return CANDIDATE_LABEL in text or any(found not in read for found in _NO_BLANK.findall(text))


def _spoken(text: str) -> list[str]:
    return words_without_marks(text.casefold())
