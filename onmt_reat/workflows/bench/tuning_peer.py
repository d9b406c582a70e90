"""TRL's `SFTTrainer`, given the very tokens and targets that `reat fit` learns from."""

import time
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch

from onmt_reat.hardware import CPU, choose_precision
from onmt_reat.models.checkpoint import Checkpoint
from onmt_reat.models.pretrained import hub
from onmt_reat.models.pretrained.generator import UNSCORED
from onmt_reat.training.examples import Examples
from onmt_reat.workflows.fit.plan import BATCH_SIZE

Chat = dict[str, list[int]]  # `input_ids` and `labels`
Point = tuple[float, float]  # Seconds of training, and the validation loss after them.

_VALIDATION_PAIRS, _VALIDATIONS = 24, 4


class Job(NamedTuple):
    backbone: Path
    rank: int  # Of the adapters; 0 tunes the weights themselves.
    train: list[Chat]
    valid: list[Chat]
    goal: float
    scratch: Path

    @classmethod
    def of(cls, model: Path, steps: int, scratch: Path) -> "Job":
        checkpoint = Checkpoint(model)
        folder, architecture = checkpoint.open_data(), checkpoint.architecture
        generator: Any = checkpoint.generator(folder)
        generator.freeze(choose_precision("auto", CPU))

        def chats(split: str, count: int) -> list[Chat]:
            examples = Examples.load(folder, split, architecture)
            pairs = np.resize(np.random.default_rng(0).permutation(len(examples)), count)
            limit, found = architecture.tgt_seq_length_trunc, []
            for pair in pairs[:, None]:
                said = [generator.tokenised(one, limit) for one in examples.responses_of(pair)]
                earlier = examples.earlier_replies(pair) if split == "train" else [{}]
                ids, targets, _ = generator.chats(examples.prompts_of(pair), said, earlier)
                found.append({"input_ids": ids[0].tolist(), "labels": targets[0].tolist()})
            return found

        train, valid = chats("train", steps * BATCH_SIZE), chats("valid", _VALIDATION_PAIRS)
        backbone, goal = architecture.reat_backbone, _loss(generator.network, valid)
        return cls(
            hub.local_folder(backbone), architecture.reat_lora_rank, train, valid, goal, scratch
        )


@torch.no_grad()
def _loss(network: Any, chats: list[Chat]) -> float:
    """Of a reply's token, on average."""
    nats, tokens = 0.0, 0
    for chat in chats:
        ids, targets = torch.tensor([chat["input_ids"]]), torch.tensor(chat["labels"])
        targets = targets[targets != UNSCORED]
        logits = network(input_ids=ids[:, :-1], logits_to_keep=len(targets)).logits[0].float()
        nats += torch.nn.functional.cross_entropy(logits, targets, reduction="sum").item()
        tokens += len(targets)
    return nats / tokens


def tune(job: Job, rate: float) -> list[Point]:
    """With `fit`'s schedule, and none of the defaults that only save a GPU's memory."""
    from datasets import Dataset
    from peft import LoraConfig
    from transformers import AutoModelForCausalLM, AutoTokenizer, TrainerCallback
    from trl import SFTConfig, SFTTrainer

    steps, curve = len(job.train) // BATCH_SIZE, []

    class Clock(TrainerCallback):
        seconds = 0.0

        def on_step_begin(self, *_: Any, **__: Any) -> None:
            self.started = time.perf_counter()

        def on_step_end(self, args: Any, state: Any, control: Any, **given: Any) -> None:
            self.seconds += time.perf_counter() - self.started
            if (steps - state.global_step) % -(-steps // _VALIDATIONS) == 0:
                curve.append((self.seconds, _loss(given["model"], job.valid)))
                control.should_training_stop = curve[-1][1] <= job.goal

    settings = SFTConfig(
        str(job.scratch),
        per_device_train_batch_size=1,  # It needs no padding.
        gradient_accumulation_steps=BATCH_SIZE,
        max_steps=steps,
        learning_rate=rate,
        warmup_steps=3,
        optim="adamw_torch_fused",
        gradient_checkpointing=False,
        bf16=choose_precision("auto", CPU) == torch.bfloat16,
        use_cpu=True,
        save_strategy="no",
        disable_tqdm=True,
    )
    adapters = LoraConfig(r=job.rank, lora_alpha=2 * job.rank, target_modules="all-linear")
    SFTTrainer(
        AutoModelForCausalLM.from_pretrained(job.backbone, dtype=torch.float32),
        settings,
        train_dataset=Dataset.from_list(job.train),
        processing_class=AutoTokenizer.from_pretrained(job.backbone),
        callbacks=[Clock()],
        peft_config=adapters if job.rank else None,
    ).train()
    return curve


def first_at(goal: float, curve: list[Point]) -> Point:
    """Where the curve, joined by straight lines, comes down to the goal; or else its end."""
    for (start, before), (end, after) in pairwise([curve[0], *curve]):
        if after <= goal:
            return float(np.interp(goal, [after, before], [end, start])), goal
    return curve[-1]
