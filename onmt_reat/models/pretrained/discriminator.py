"""A pretrained cross-encoder as the discriminator."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from transformers import AutoModelForSequenceClassification

from onmt_reat.corpus.folder import PreparedFolder
from onmt_reat.hardware import computing_in
from onmt_reat.models.architecture import Architecture
from onmt_reat.models.interface import Scorer
from onmt_reat.models.pretrained import hub
from onmt_reat.models.pretrained.precision import ready_for
from onmt_reat.models.texts import Prompt, Responses

EXPORTED_FOLDER = "discriminator"


class PretrainedDiscriminator(Scorer):
    """Its first text is the candidates and the conversation, and its second the response."""

    def __init__(self, architecture: Architecture, folder: PreparedFolder) -> None:
        super().__init__(architecture, folder)
        self.network, self._tokenizer = hub.load(
            AutoModelForSequenceClassification,
            architecture.reat_discriminator_backbone,
            num_labels=1,
            ignore_mismatched_sizes=True,
        )
        self._tokenizer.truncation_side = "left"  # The message matters most, and comes last.
        self._precision = torch.float32

    @classmethod
    def pinned(cls, architecture: Architecture) -> Architecture:
        name = hub.pinned(architecture.reat_discriminator_backbone)
        return replace(architecture, reat_discriminator_backbone=name)

    def set_precision(self, precision: torch.dtype) -> None:
        self._precision = precision
        ready_for(precision, self.network)

    def export(self, folder: Path) -> dict[str, Any]:
        name = self.architecture.reat_discriminator_backbone
        hub.save(
            self.network.requires_grad_(False), self._tokenizer, folder / EXPORTED_FOLDER, name
        )
        return {"reat_discriminator_backbone": f"./{EXPORTED_FOLDER}"}

    def forward(self, prompts: Sequence[Prompt], responses: Responses) -> Tensor:
        architecture, paths = self.architecture, len(responses[0])
        longest = architecture.src_seq_length_trunc
        longest += (1 + architecture.candidate_count) * architecture.tgt_seq_length_trunc
        inputs = self._tokenizer(
            [text for prompt in prompts for text in [self._text(prompt)] * paths],
            [response.text for group in responses for response in group],
            max_length=min(longest, self._tokenizer.model_max_length),
            truncation=True,
            padding=True,
            split_special_tokens=True,
            return_tensors="pt",
        ).to(self.device)
        with computing_in(self._precision, self.device):
            return self.network(**inputs).logits.float().view(len(prompts), paths)

    def _text(self, prompt: Prompt) -> str:
        count = self.architecture.candidate_count * self.architecture.reat_discriminator_candidates
        past = [f"past: {text}" for text in prompt.candidates[:count]]
        turns = [f"{'qa'[n % 2]}: {turn}" for n, turn in enumerate(reversed(prompt.turns))]
        return " ".join(past + turns[::-1])
