"""Trains the study's systems and writes their replies, through OpenNMT's commands."""

import logging
import subprocess
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from onmt_reat.bounds import settings_from
from onmt_reat.corpus.folder import PreparedFolder, candidates_file
from onmt_reat.errors import ReatError
from onmt_reat.models.checkpoint import Checkpoint
from onmt_reat.plugin.train import options_of
from onmt_reat.scoring.flaws import FLAWS_VERSION
from onmt_reat.scoring.pool import PoolSettings
from onmt_reat.storage.atomic import stored_lines
from onmt_reat.storage.digests import digest_path, digest_value
from onmt_reat.workflows.commands import command, flags, recipe
from onmt_reat.workflows.prepare import add_prototypes
from onmt_reat.workflows.study.systems import SYSTEMS

log = logging.getLogger(__name__)


@dataclass
class Runs:
    """`onmt_train` resumes by itself, and replies are kept under a digest of all that made them."""

    folder: PreparedFolder
    out: Path
    base: Path
    split: str
    messages: Path
    gpu: bool
    penalty: Mapping[str, Any] = field(default_factory=dict)  # Of the length, in validation too.
    _finished: set[Path] = field(default_factory=set)

    def __post_init__(self) -> None:
        base = options_of("-config", self.base)
        for name in ("copy", "oracle"):
            if getattr(base, f"reat_{name}"):
                raise ReatError(
                    f"{self.base} sets reat_{name}, which would change the paper's systems"
                )
        if base.reat_planted_prototypes:
            add_prototypes(self.folder)

    @cached_property
    def _pool(self) -> PoolSettings:
        opt = options_of("-config", recipe("best"), "-reat_base", self.base)
        return settings_from(PoolSettings, vars(opt), "reat_pool_")

    @property
    def way_of_choosing(self) -> list[object]:
        return [asdict(self._pool), FLAWS_VERSION]

    def model(self, system: str, seed: int) -> Path:
        if source := SYSTEMS[system].chooses_for:
            return self._choosing(self.model(source, seed), self.out / system)
        # The paper's REAT is the base, whichever that is, rewarded by the discriminator alone.
        options: dict[str, object] = dict.fromkeys(("reat_ranker_reward", "reat_flaw_penalty"), 0)
        options["config"] = self.base
        if system != "reat":
            options = {"config": recipe(system), "reat_base": self.base}
        if parent := SYSTEMS[system].starts_from:
            options |= {"train_from": self.model(parent, seed), "train_steps": 0}
        return self._train(system, seed, options)

    def discriminator(self, reads_candidates: bool, seed: int) -> Path:
        """For table 4. With one seed and AL's generator frozen, both get the same negatives."""
        options = {
            "config": recipe("d_plus" if reads_candidates else "al"),
            "reat_base": self.base,
            "train_from": self.model("al", seed),
            "train_steps": 0,
            "reat_adversarial_rounds": 0,
            "reat_mismatched_negatives": False,
        }
        return self._train(f"table4_{'with' if reads_candidates else 'without'}", seed, options)

    def _choosing(self, source: Path, folder: Path) -> Path:
        from onmt_reat.training.fitting import ChoiceFitter, add_choosing  # Slow to import.

        digest = digest_value([*self.way_of_choosing, digest_path(source)])[:12]
        model = folder / f"{source.stem}_{digest}{source.suffix}"
        if not model.exists():
            add_choosing(source, model, ChoiceFitter(self.folder, self._pool))
        return model

    def choices(self, model: Path, seed: int) -> tuple[list[str], np.ndarray]:
        """The replies of a model that chooses, and its confidence in each."""
        lines = self.replies(model, {"seed": seed}, "-reat_with_confidence")
        texts, confidences = zip(*(line.split("\t") for line in lines), strict=True)
        return list(texts), np.array(confidences, float)

    def _train(self, name: str, seed: int, options: Mapping[str, object]) -> Path:
        prefix = self.out / name / f"seed{seed}"
        best = Path(f"{prefix}_best.safetensors")
        if prefix not in self._finished:
            log.info(f"Training {name}, seed {seed}")
            own = {"reat_data": self.folder.path, "save_model": prefix, "seed": seed}
            own |= {f"reat_valid_{name}": value for name, value in self.penalty.items()}
            device = {"gpu_ranks": 0} if self.gpu else {}
            try:
                _run("onmt_train", *flags({**options, **own, **device}), "-tensorboard")
            except ReatError:
                # A collapse is a result, and the run would only collapse again.
                if not (best.exists() and Checkpoint(best).header.get("collapsed_by")):
                    raise
            self._finished.add(prefix)
        return best

    def replies(self, model: Path, search: Mapping[str, object], *switches: str) -> list[str]:
        inputs = {"model": model, "src": self.messages}
        if Checkpoint(model).architecture.reat_generator_candidates:
            inputs["reat_candidates"] = self.folder.path / candidates_file(self.split)
        digest = digest_value([search, *switches, *map(digest_path, inputs.values())])[:12]
        output = model.with_name(f".replies.{digest}.txt")
        if not output.exists():
            own = {"reat_data": self.folder.path, "output": output, "gpu": 0 if self.gpu else -1}
            _run("onmt_translate", *flags({**inputs, **search, **own}), *switches)
        return list(stored_lines(output))


def _run(program: str, *arguments: object) -> None:
    if status := subprocess.run(command(program, *arguments)).returncode:
        raise ReatError(f"{program} ended with status {status}; the same command resumes the study")
