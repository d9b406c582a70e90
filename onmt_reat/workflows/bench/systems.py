"""Our model and stock OpenNMT-py's, each trained briefly when a benchmark first needs it."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from onmt_reat.corpus.folder import PreparedFolder
from onmt_reat.hardware import cpu_has
from onmt_reat.models.int8 import INSTRUCTIONS
from onmt_reat.workflows.bench import peer
from onmt_reat.workflows.bench.measure import Finished, run
from onmt_reat.workflows.commands import flags, recipe

log = logging.getLogger(__name__)


class PeerSetting(NamedTuple):
    """One setting of the stock model."""

    input_feed: int
    precision: str  # Unless told, it decodes in fp32, whatever it was trained in.

    def __str__(self) -> str:
        return f"input_feed {self.input_feed}, {self.precision}"


@dataclass
class Systems:
    folder: PreparedFolder
    scratch: Path
    gpu: bool
    steps: int  # Timed batches; a fifth as many go before them as a warm-up.
    messages: int
    embedding_size: int
    hidden_size: int
    _trained: dict[str, Finished] = field(default_factory=dict)

    @property
    def shared(self) -> dict[str, int]:
        warm_up = max(1, self.steps // 5)
        return {
            "word_vec_size": self.embedding_size,
            "hidden_size": self.hidden_size,
            "src_seq_length_trunc": 100,
            "tgt_seq_length_trunc": 50,
            "batch_size": 64,
            "seed": 1,
            "report_every": warm_up,
            "train_steps": warm_up + self.steps,
            **({"gpu_ranks": 0} if self.gpu else {}),
        }

    @property
    def precisions(self) -> list[str]:
        """The fastest first."""
        lowers = self.gpu or cpu_has("avx512_bf16")
        return ["bf16", "fp32"] if lowers else ["fp32"]

    def train_ours(self, name: str, options: Mapping[str, object]) -> Finished:
        log.info(f"Training REAT: {name}")
        own = {
            "config": recipe("reat"),
            "reat_data": self.folder.path,
            "save_model": self.scratch / name,
            "reat_discriminator_steps": 0,
            "reat_adversarial_rounds": 0,
            "reat_valid_messages": 1,
        }
        return run("onmt_train", *flags({**self.shared, **own, **options}))

    def ours_trained(self, precision: str) -> Finished:
        if precision not in self._trained:
            self._trained[precision] = self.train_ours(precision, {"model_dtype": precision})
        return self._trained[precision]

    @property
    def inference_precisions(self) -> list[str]:
        return ["int8"] * (cpu_has(INSTRUCTIONS) and not self.gpu) + self.precisions

    @cached_property
    def peers_trained(self) -> dict[PeerSetting, Finished]:
        """Each stock setting that might be the fastest."""
        config = peer.write_config(self.folder, self.scratch, self.shared)
        trained = {}
        precisions = ("fp16", "fp32") if self.gpu else ("fp32",)
        for setting in (
            PeerSetting(feed, precision) for precision in precisions for feed in (0, 1)
        ):
            log.info(f"Training stock OpenNMT-py: {setting}")
            own = {
                "config": config,
                "save_model": self.scratch / str(setting),
                "input_feed": setting.input_feed,
                "model_dtype": setting.precision,
                "dropout": 0.2,
                "learning_rate": 0.001,
                # On a CPU, loader processes would only take cores from the model.
                "num_workers": 2 if self.gpu else 0,
            }
            trained[setting] = run(peer.scripts() / "onmt_train", *flags(self.shared | own))
        return trained

    @property
    def our_model(self) -> Path:
        self.ours_trained(self.precisions[0])
        return self.scratch / f"{self.precisions[0]}_best.safetensors"

    def describe(self) -> str:
        return (
            f"Vocabulary {len(self.folder.tokenizer):,} (the paper's is 30,000), embeddings "
            f"{self.embedding_size}, {self.hidden_size} units, replies of {self.reply_length} "
            f"tokens, {len(self.folder.tokenised('train').messages):,} indexed messages"
        )

    @cached_property
    def reply_length(self) -> int:
        """Models this briefly trained stop anywhere, so both write the mean length of a reply."""
        return round(self.folder.tokenised("test").responses.lengths.mean()) + 1

    @property
    def search(self) -> dict[str, object]:
        lengths = dict.fromkeys(["min_length", "max_length"], self.reply_length)
        return {**lengths, "max_length_ratio": 0, "beam_size": 5}

    def peer_model(self, setting: PeerSetting) -> Path:
        return self.scratch / f"{setting}_step_{self.shared['train_steps']}.pt"
