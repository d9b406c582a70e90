"""Replies that the ranker likes and people do not: it counts every token that matches."""

from collections.abc import Sequence
from itertools import groupby, pairwise

import numpy as np

from onmt_reat.corpus.lexicon import Lexicon
from onmt_reat.corpus.sequences import BOS, EOS, Sequences
from onmt_reat.corpus.tokenizers import Tokenizer

FLAWS_VERSION = 3  # Raise it with any change to what counts as a flaw: studies cache by it.
MOST_ECHOED = 0.5  # Of a reply's tokens.


def is_flawed(reply: Sequence[int], message: Sequence[int]) -> bool:
    """Whether it was cut, repeats a bigram, or is mostly made of one turn's tokens."""
    *said, last = reply
    turns = (set(tokens) for _, tokens in groupby(message, BOS.__eq__))
    return (
        last != EOS
        or len(set(pairwise(reply))) < len(said)
        or any(sum(map(turn.__contains__, said)) > MOST_ECHOED * len(said) for turn in turns)
    )


def half_copies(reply: Sequence[int], message: Sequence[int], tokenizer: Tokenizer) -> bool:
    """Whether it takes a piece of the message's word and ends it otherwise: "jog" gives "juice"."""
    return any(piece in message for piece, _ in tokenizer.joints(reply) - tokenizer.joints(message))


def flawed_replies(
    messages: Sequences,
    rows: np.ndarray,
    replies: Sequence[Sequence[Sequence[int]]],
    tokenizer: Tokenizer,
    lexicon: Lexicon | None,
) -> np.ndarray:
    """`(B, P)`, for P replies to each of these rows of `messages`."""

    def flawed(reply: Sequence[int], message: Sequence[int], asked: str) -> bool:
        if is_flawed(reply, message) or half_copies(reply, message, tokenizer):
            return True
        text = tokenizer.decode(reply)
        return lexicon is not None and (lexicon.invented(text, asked) or lexicon.stammers(text))

    found = []
    for message, group in zip(map(messages.__getitem__, rows), replies, strict=True):
        asked = tokenizer.decode(message)
        found.append([flawed(reply, message, asked) for reply in group])
    return np.array(found)
