"""The scorers that need no training of their own."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from onmt_reat.corpus.folder import PreparedFolder
from onmt_reat.corpus.sequences import Sequences
from onmt_reat.models.architecture import Architecture
from onmt_reat.models.interface import Scorer
from onmt_reat.models.texts import Prompt, Responses
from onmt_reat.models.tokens import message_ids, typed_ids
from onmt_reat.retrieval.reranking import SHARPNESS, load_ranker, pair_scorer, score_pairs


class RankerScorer(Scorer):
    """How well a response matches its message, by the prepared folder's ranker."""

    def __init__(self, architecture: Architecture, folder: PreparedFolder) -> None:
        super().__init__(architecture, folder)
        self._tokenizer = folder.tokenizer
        self._ranker = load_ranker(folder)

    def forward(self, prompts: Sequence[Prompt], responses: Responses) -> Tensor:
        tokenizer = self._tokenizer
        messages = Sequences.of(message_ids(prompts, tokenizer))
        flat = Sequences.of([typed_ids(one, tokenizer) for group in responses for one in group])
        asked = np.repeat(np.arange(len(prompts)), len(responses[0]))
        scores = score_pairs(self._ranker, messages, flat, asked, np.arange(len(flat)))
        return torch.from_numpy(scores).view(len(prompts), -1)


class EncoderScorer(Scorer):
    """The same, in a folder that was prepared with an encoder."""

    def __init__(self, architecture: Architecture, folder: PreparedFolder) -> None:
        super().__init__(architecture, folder)
        self._score = pair_scorer(folder)

    def forward(self, prompts: Sequence[Prompt], responses: Responses) -> Tensor:
        messages = [prompt.stored_message for prompt in prompts]
        texts = [one.text for group in responses for one in group]
        asked = np.repeat(np.arange(len(prompts)), len(responses[0]))
        scores = self._score(messages, texts, asked, np.arange(len(texts)))
        return torch.from_numpy(scores * SHARPNESS).view(len(prompts), -1)


class Likelihood(Scorer):
    """The log-probability of each token, on average, by the search that found the response."""

    def forward(self, prompts: Sequence[Prompt], responses: Responses) -> Tensor:
        means = [[one.score / len(one.ids) for one in group] for group in responses]
        return torch.tensor(means, dtype=torch.float64)
