"""The checkpoint files of one run: `PREFIX_step_N` to resume from, and `PREFIX_best` to use."""

import glob
import os
import re
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from onmt_reat.corpus.folder import PreparedFolder
from onmt_reat.models.checkpoint import Checkpoint
from onmt_reat.storage.formats import CHECKPOINT
from onmt_reat.storage.tensors import prefixed, save_tensors
from onmt_reat.training.schedule import Phase, Schedule
from onmt_reat.training.state import State
from onmt_reat.training.validation import Scores


@dataclass(frozen=True)
class Saver:
    prefix: Path
    keep: int  # Step checkpoints to keep, or all if negative.
    folder: PreparedFolder
    schedule: Schedule
    options: dict[str, Any]  # Those that affect the result.

    @property
    def best_path(self) -> Path:
        return Path(f"{self.prefix}_best.safetensors")

    def best(self) -> Checkpoint | None:
        return Checkpoint(self.best_path) if self.best_path.exists() else None

    def step_path(self, step: int) -> Path:
        return Path(f"{self.prefix}_step_{step}.safetensors")

    def step_paths(self) -> list[Path]:
        """Oldest first."""
        pattern = re.compile(re.escape(self.prefix.name) + r"_step_(\d+)\.safetensors")
        paths = self.prefix.parent.glob(f"{glob.escape(self.prefix.name)}_step_*")
        numbered = [
            (int(found[1]), path) for path in paths if (found := pattern.fullmatch(path.name))
        ]
        return [path for _, path in sorted(numbered)]

    def save_step(self, state: State) -> Path:
        path = self.step_path(state.step)
        tensors = state.weights() | state.optimiser_tensors()
        save_tensors(path, CHECKPOINT, tensors, self._header(state) | {"resumable": True})
        if self.keep > 0:
            for old in self.step_paths()[: -self.keep]:
                if old != self.step_path(self.schedule.likelihood_steps):  # The pre-trained model.
                    old.unlink()
        return path

    def save_best(self, state: State, scores: Scores) -> None:
        header = self._header(state) | {"scores": asdict(scores)}
        save_tensors(self.best_path, CHECKPOINT, state.weights(), header)

    def amend_best(self, **facts: object) -> None:
        best = Checkpoint(self.best_path)
        save_tensors(self.best_path, CHECKPOINT, best.tensors(), best.header | facts)

    def add_discriminator_to_best(self, state: State) -> None:
        """A model that was chosen before the discriminator was trained gets the trained one."""
        best = Checkpoint(self.best_path)
        tensors = state.weights() | prefixed("generator.", best.tensors("generator."))
        save_tensors(
            self.best_path, CHECKPOINT, tensors, best.header | {"discriminator_trained": True}
        )

    def drop_choosing_from_best(self) -> None:
        """An earlier command with `-reat_choose true` may have left it there."""
        best = Checkpoint(self.best_path)
        if "choosing" in best.header:
            header = {name: value for name, value in best.header.items() if name != "choosing"}
            save_tensors(self.best_path, CHECKPOINT, best.tensors(), header)

    def _header(self, state: State) -> dict[str, Any]:
        phase = self.schedule[state.step].phase if state.step else Phase.LIKELIHOOD
        data_path = os.path.relpath(self.folder.path.resolve(), self.prefix.parent.resolve())
        return {
            "architecture": asdict(state.generator.architecture),
            "data": self.folder.fingerprint | {"path": Path(data_path).as_posix()},
            "revision": self.folder.revision,
            "options": self.options,
            "schedule": asdict(self.schedule),
            "phase": phase.value,
            "resumable": False,
            "discriminator_trained": state.step > self.schedule.likelihood_steps,
            **state.progress(),
        }
