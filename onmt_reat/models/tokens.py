"""Prompts and responses as the ids of the prepared folder's tokenizer."""

from collections.abc import Sequence

import numpy as np

from onmt_reat.corpus.tokenizers import Tokenizer
from onmt_reat.models.texts import Prompt, Response, encode_once


def message_ids(prompts: Sequence[Prompt], tokenizer: Tokenizer) -> list[np.ndarray]:
    def encode(new: list[Prompt]) -> list[np.ndarray]:
        return tokenizer.encode([prompt.stored_message for prompt in new]).rows()

    return encode_once(prompts, tokenizer, encode)


def typed_ids(response: Response, tokenizer: Tokenizer, limit: int | None = None) -> list[int]:
    """The one form in which every response, human or generated, reaches a scorer.

    A discriminator could otherwise tell them apart by an end token, a length or an unusual
    spelling in subwords, and the generator would learn nothing about what to say.
    """
    own = response.tokenizer is tokenizer
    ids = response.ids if own else tokenizer.encode([response.text])[0]
    return tokenizer.canonical(ids[:limit])[:limit]
