"""What a sample earns in the adversarial phase: a weighted sum of scorers."""

from collections.abc import Sequence

import torch
from torch import Tensor

from onmt_reat.corpus.folder import PreparedFolder
from onmt_reat.models.interface import Scorer
from onmt_reat.models.texts import Prompt, Response, Responses
from onmt_reat.scoring.choosing import build_scorers
from onmt_reat.training.settings import ReatSettings


class Reward:
    """The paper's is the discriminator's probability alone."""

    def __init__(
        self, discriminator: Scorer, folder: PreparedFolder, settings: ReatSettings
    ) -> None:
        weights = {
            "discriminator": 1.0,
            "ranker": settings.ranker_reward,
            "flaws": -settings.flaw_penalty,
            **settings.rewards,
        }
        self._weights = {name: weight for name, weight in weights.items() if weight}
        lexicon = folder.lexicon if settings.flaw_penalty else None
        self._scorers = build_scorers(
            self._weights, discriminator.architecture, folder, discriminator, lexicon
        )
        self._ranker_ceiling = settings.ranker_ceiling

    @torch.no_grad()
    def __call__(
        self, prompts: Sequence[Prompt], samples: Responses, human: Sequence[Response]
    ) -> Tensor:
        """`(B, P)`, on the CPU."""
        total = torch.zeros(len(samples), len(samples[0]))
        for name, scorer in self._scorers.items():
            if name == "ranker":  # A sample that it scores as high as the human reply gets a half.
                both = scorer(prompts, [[h, *own] for h, own in zip(human, samples, strict=True)])
                value = (both[:, 1:] - both[:, :1]).sigmoid().clamp_max(self._ranker_ceiling)
            elif name == "discriminator":
                value = scorer(prompts, samples).sigmoid()
            else:
                value = scorer(prompts, samples)
            total += self._weights[name] * value.cpu()
        return total
