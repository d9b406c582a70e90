"""A pretrained chat model as the generator."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from peft import LoraConfig, PeftModel, get_peft_model
from torch import Tensor, nn
from transformers import AutoModelForCausalLM
from transformers.pytorch_utils import Conv1D

from onmt_reat.corpus.folder import PreparedFolder
from onmt_reat.errors import ReatError
from onmt_reat.hardware import CPU, computing_in
from onmt_reat.models.architecture import Architecture
from onmt_reat.models.inputs import Padded
from onmt_reat.models.int8 import INSTRUCTIONS
from onmt_reat.models.interface import Generator
from onmt_reat.models.pretrained import hub
from onmt_reat.models.pretrained.chat import ChatTokenizer
from onmt_reat.models.pretrained.int8 import quantise
from onmt_reat.models.pretrained.llama import Llama
from onmt_reat.models.pretrained.precision import merged, ready_for
from onmt_reat.models.pretrained.states import ChatState
from onmt_reat.models.pretrained.trees import PromptReader, TreeState
from onmt_reat.models.texts import Earlier, Prompt, Response, Responses, encode_once

EXPORTED_FOLDER = "generator"
UNSCORED = -100  # As in the labels of transformers.
_CHARACTERS_IN_A_TOKEN = 4
_BYTES_TO_TRAIN_A_WEIGHT = 28  # Itself, its gradient, two optimisers, and a copy while saving.


class PretrainedGenerator(Generator):
    """It trains LoRA adapters, or the layers themselves, in all or only the top layers.

    Its frozen weights stay as they were stored until it is given a precision.
    """

    tokenizer: ChatTokenizer
    most_paths = 64  # Each may need a cache of its own, of tens of megabytes.
    is_fluent = True
    int8_instructions = INSTRUCTIONS

    def __init__(self, architecture: Architecture, folder: PreparedFolder) -> None:
        super().__init__(architecture, folder)
        hub.check_chat_model(architecture.reat_backbone)
        self.network, tokenizer = hub.load(
            AutoModelForCausalLM, architecture.reat_backbone, as_stored=True
        )
        # Tuning moves a weight by less than one step of bf16, so that type cannot store it.
        self._storage = torch.float32 if self.network.dtype == torch.float32 else torch.float16
        size = self.network.get_output_embeddings().weight.shape[0]
        self.tokenizer = ChatTokenizer(tokenizer, size, architecture)
        self._precision = torch.float32
        self._prompts: PromptReader | None = None
        self._choose_trained_weights(architecture.reat_trained_layers, architecture.reat_lora_rank)
        for weight in self.trained_weights().values():
            weight.data = weight.data.float()

    @classmethod
    def pinned(cls, architecture: Architecture) -> Architecture:
        name = architecture.reat_backbone
        if not architecture.reat_lora_rank and architecture.reat_trained_layers < 0:
            hub.check_memory(name, _BYTES_TO_TRAIN_A_WEIGHT, "give -reat_lora_rank 16")
        return replace(architecture, reat_backbone=hub.pinned(name))

    def _choose_trained_weights(self, layer_count: int, rank: int) -> None:
        if layer_count < 0 and not rank:
            return
        self.network.requires_grad_(False)
        layers = _layers(self.network)
        top = layers if layer_count < 0 else layers[max(0, len(layers) - layer_count) :]
        if not rank:
            top.requires_grad_()
        elif top:
            inside = set(top.modules())
            names = [
                name
                for name, layer in self.network.named_modules()
                if layer in inside and isinstance(layer, nn.Linear | Conv1D)
            ]
            transposed = any(isinstance(layer, Conv1D) for layer in inside)
            adapters = LoraConfig(
                r=rank, lora_alpha=2 * rank, target_modules=names, fan_in_fan_out=transposed
            )
            self.network = get_peft_model(self.network, adapters)

    def set_precision(self, precision: torch.dtype) -> None:
        if self.device.type == "cpu":
            frozen = (weight for weight in self.parameters() if weight.dtype != precision)
            growth = sum(weight.numel() * precision.itemsize for weight in frozen)
            hub.check_free(self.architecture.reat_backbone, growth, "name a smaller model")
        self._precision = precision
        ready_for(precision, self.network)

    def quantise_frozen_layers(self) -> None:
        # The logits' gradient is one spike and many crumbs, which 8 bits would turn to noise.
        quantise(self.network, but=self.network.get_output_embeddings())

    def freeze(self, precision: torch.dtype, int8: bool = False) -> None:
        if isinstance(self.network, PeftModel):
            self.network = merged(self.network, self._storage if int8 else precision)
        self.eval().requires_grad_(False)
        if int8:
            quantise(self.network)
        self.set_precision(torch.float32 if int8 else precision)
        self._precision = torch.float32  # The weights are cast now, so nothing is left to autocast.
        if int8 and Llama.suits(self.network.config):
            self._prompts = PromptReader(Llama(self.network))

    def export(self, folder: Path) -> dict[str, Any]:
        name, tokenizer = self.architecture.reat_backbone, self.tokenizer.pretrained
        self.network = merged(self.network, self._storage)
        hub.save(self.network, tokenizer, folder / EXPORTED_FOLDER, name)
        return {"reat_backbone": f"./{EXPORTED_FOLDER}", "reat_trained_layers": 0}

    def encode(self, prompts: Sequence[Prompt]) -> Padded:
        """Only their ids, reversed: a cache would be changed by the first of its uses."""
        ids = encode_once(
            prompts, self.tokenizer, lambda new: self.tokenizer.prompt_ids(new).rows()
        )
        return Padded.grouped([[own[::-1]] for own in ids], None, self.device)

    def log_probs(self, memory: Padded, responses: Responses, temperature: float = 1.0) -> Tensor:
        replies = Padded.grouped([[one.ids for one in own] for own in responses], None, self.device)
        ids, real = replies.ids.flatten(0, 1), replies.mask.flatten(0, 1)
        state = self.start(memory, replies.ids.shape[1])
        logits = state.logits().unsqueeze(1)
        if ids.shape[1] > 1:
            logits = torch.cat([logits, state.read(ids[:, :-1])], dim=1)
        losses = nn.functional.cross_entropy(
            logits[real] / temperature, ids[real], reduction="none"
        )
        return (
            -losses.new_zeros(real.shape)
            .masked_scatter(real, losses)
            .sum(1)
            .view_as(replies.lengths)
        )

    def chats(
        self, prompts: Sequence[Prompt], responses: Sequence[Response], earlier: Earlier
    ) -> tuple[Tensor, Tensor, Tensor]:
        """`(B, T)`: each whole chat's ids, the tokens to learn, and where its reply is."""
        starts = list(self.tokenizer.prompt_ids(prompts))
        chats = [[[*ids, *one.ids]] for ids, one in zip(starts, responses, strict=True)]
        ids = Padded.grouped(chats, None, CPU).ids.squeeze(1)
        targets, is_own = torch.full_like(ids, UNSCORED), torch.zeros_like(ids, dtype=torch.bool)
        for row, (start, response) in enumerate(zip(starts, responses, strict=True)):
            is_own[row, len(start) : len(start) + len(response.ids)] = True
            for place, token in self.tokenizer.earlier_targets(prompts[row], start, earlier[row]):
                targets[row, place] = token
        return ids, ids.where(is_own, targets), is_own

    def log_probs_with_earlier(
        self, prompts: Sequence[Prompt], responses: Sequence[Response], earlier: Earlier
    ) -> tuple[Tensor, Tensor]:
        """One pass over each whole chat. Reading an earlier reply predicts its tokens anyway."""
        ids, *by_place = self.chats(prompts, responses, earlier)
        targets, is_own = (one[:, 1:].to(self.device) for one in by_place)
        scored = targets != UNSCORED
        # Only these places reach the output layer. Padding comes last, so it needs no mask.
        output_layer = self.network.get_output_embeddings()
        with (
            output_layer.register_forward_pre_hook(lambda _, states: states[0][scored]),
            computing_in(self._precision, self.device),
        ):
            logits = self.network(input_ids=ids[:, :-1].to(self.device), use_cache=False).logits
        losses = nn.functional.cross_entropy(logits.float(), targets[scored], reduction="none")
        found = -losses.new_zeros(scored.shape).masked_scatter(scored, losses)
        return (found * is_own).sum(1), (found * ~is_own).sum(1)

    def start(self, memory: Padded, paths: int) -> ChatState | TreeState:
        if self._prompts:
            rows = zip(memory.ids[:, 0].tolist(), memory.lengths[:, 0].tolist(), strict=True)
            return self._prompts.start([ids[:length][::-1] for ids, length in rows], paths)
        return ChatState.start(self.network, self._precision, memory, paths)

    def widths(self, prompts: Sequence[Prompt]) -> np.ndarray:
        """One side, as the candidates are in the same sequence. A guess is enough to batch by."""
        limit, count = self.architecture.src_seq_length_trunc, self.architecture.candidate_count
        sides = [[sum(map(len, p.turns)), sum(map(len, p.candidates[:count]))] for p in prompts]
        turns, candidates = np.reshape(sides, (-1, 2)).T // _CHARACTERS_IN_A_TOKEN
        return (turns.clip(max=limit) + candidates)[:, None]

    def candidates_read(self, prompt: Prompt) -> Sequence[str]:
        return self.tokenizer.candidates_read(prompt)

    def cuts_message(self, prompt: Prompt) -> bool:
        return (
            len(self.tokenizer.encode(prompt.turns[-1:])[0])
            > self.architecture.src_seq_length_trunc
        )


def _layers(network: Any) -> nn.ModuleList:
    count = network.config.get_text_config().num_hidden_layers
    for module in network.modules():
        if isinstance(module, nn.ModuleList) and len(module) == count:
            return module
    raise ReatError("this backbone has no plain stack of layers: give -reat_trained_layers -1")
