"""Which tokens may come next, for beam search and sampling alike."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from onmt_reat.errors import ReatError
from onmt_reat.models.interface import Vocabulary
from onmt_reat.search.settings import SearchSettings

BANNED = -65504.0  # OpenNMT's value, which is finite so that a beam can always be filled.


@dataclass(frozen=True)
class Constraints:
    end: int
    min_length: int
    ngram_size: int
    never: Tensor  # (ids,)
    invisible: Tensor  # (vocabulary,) True for tokens that leave a reply empty
    repeatable: Tensor  # (ids,)

    @classmethod
    def of(
        cls, settings: SearchSettings, tokenizer: Vocabulary, device: torch.device
    ) -> "Constraints":
        for token in settings.ignore_when_blocking:
            if token not in tokenizer.tokens:
                raise ReatError(f"-ignore_when_blocking: {token!r} is not a token of this model")
        never = tokenizer.unwritable + tokenizer.unknown * settings.ban_unk_token
        repeatable = list(map(tokenizer.tokens.index, settings.ignore_when_blocking))
        invisible = torch.zeros(len(tokenizer.tokens), dtype=torch.bool, device=device)
        invisible[tokenizer.invisible] = True
        return cls(
            tokenizer.end,
            settings.min_length,
            settings.block_ngram_repeat,
            torch.tensor(never, dtype=torch.long, device=device),
            invisible,
            torch.tensor(repeatable, dtype=torch.long, device=device),
        )

    def apply(self, scores: Tensor, written: Tensor, last_step: bool) -> None:
        """Ban tokens in `scores` `(rows, vocabulary)`, after the tokens `written` `(rows, T)`."""
        scores.index_fill_(1, self.never, BANNED)
        empty = self.invisible[written].all(1)
        scores[:, self.end].masked_fill_(empty | (written.shape[1] < self.min_length), BANNED)
        if last_step:
            scores.masked_fill_(empty[:, None] & self.invisible, BANNED)
        if 0 < self.ngram_size <= written.shape[1]:
            ngrams = written.unfold(1, self.ngram_size, 1)
            begun = written[:, None, written.shape[1] - self.ngram_size + 1 :]
            repeats = (ngrams[..., :-1] == begun).all(-1)
            repeats &= ~torch.isin(ngrams, self.repeatable).any(-1)
            rows, starts = repeats.nonzero(as_tuple=True)
            scores[rows, ngrams[rows, starts, -1]] = BANNED

    def allow(self, reply: Sequence[int]) -> bool:
        """Whether a search could have written this."""
        written = torch.tensor([reply], device=self.never.device)
        scores = torch.zeros(len(reply), len(self.invisible), device=written.device)
        for step in range(len(reply)):
            self.apply(scores[step : step + 1], written[:, :step], last_step=False)
        return not scores.gather(1, written.T).any()
