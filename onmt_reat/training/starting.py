"""Where a run starts: afresh, from its own newest checkpoint, or from `-train_from`."""

import logging
import re
from pathlib import Path
from typing import Any

from onmt_reat.errors import ReatError
from onmt_reat.models.checkpoint import Checkpoint
from onmt_reat.training.saver import Saver
from onmt_reat.training.schedule import Schedule
from onmt_reat.training.settings import ReatSettings
from onmt_reat.training.state import State

log = logging.getLogger(__name__)


# What may change when a run is extended in place, and leave its best model's score comparable.
_EXTENSIBLE = re.compile("_steps|_rounds|learning_rate|decay|likelihood_weight|train_from")


def restore(state: State, saver: Saver, train_from: Path | None) -> None:
    """Refuses to mix two runs under one prefix, unless `train_from` names the newest step."""
    steps = saver.step_paths()
    newest = Checkpoint(steps[-1]) if steps else saver.best()
    if newest is not None:
        changes = _changes(newest, saver)
        if steps and not changes:
            log.info(f"Resuming from {newest.path}")
            state.restore(newest, saver.schedule.likelihood_steps)
            return
        if changes:
            _check_extension(newest, changes, saver, train_from)
        elif newest.header["discriminator_trained"]:
            raise ReatError(
                f"{newest.path} is from a run whose step checkpoints are gone, and starting again "
                "would replace it: choose another -save_model"
            )
    if train_from is not None:
        _start_from(Checkpoint(train_from), state, saver)


def _changes(checkpoint: Checkpoint, saver: Saver) -> dict[str, str]:
    if saver.folder.mismatch(checkpoint.header["data"]):
        return {"data": "it was trained on other data"}
    stored = _options_of(checkpoint)
    if checkpoint.header["revision"] not in (None, saver.folder.revision):
        log.warning(
            "Replies were removed from the data since this run began. It goes on without them, "
            "but its weights may hold them: for weights that never did, choose a new -save_model"
        )
        stored = {name: value for name, value in stored.items() if "candidates.jsonl" not in name}
    return {
        name: f"{name} was {value}, and is now {saver.options[name]}"
        for name, value in stored.items()
        if saver.options.get(name, value) != value
    }


def _options_of(checkpoint: Checkpoint) -> dict[str, Any]:
    """A run that is older than a setting had its default."""
    stored = checkpoint.header["options"]
    phases = {
        name: stored[f"-reat_{name}"] for name in ("discriminator_steps", "adversarial_rounds")
    }
    defaults = ReatSettings(**phases).decisive()
    return {f"-reat_{name}": value for name, value in defaults.items()} | stored


def _check_extension(
    newest: Checkpoint, changes: dict[str, str], saver: Saver, train_from: Path | None
) -> None:
    possible = all(map(_EXTENSIBLE.search, changes)) and _can_continue(newest, saver.schedule)
    if not (possible and train_from and train_from.resolve() == newest.path.resolve()):
        raise ReatError(
            f"{newest.path} is from another run ({'; '.join(changes.values())}): choose another "
            "-save_model" + f", or go on with that run by -train_from {newest.path}" * possible
        )


def _can_continue(checkpoint: Checkpoint, schedule: Schedule) -> bool:
    header = checkpoint.header
    return header["resumable"] and schedule.agrees_with(
        Schedule(**header["schedule"]), header["step"]
    )


def _start_from(source: Checkpoint, state: State, saver: Saver) -> None:
    source.check_data(saver.folder)
    schedule = saver.schedule
    if _can_continue(source, schedule):
        log.info(f"Continuing from {source.path}")
        state.restore(source, schedule.likelihood_steps)
        return
    source.load_into(state.generator, "generator")
    pretrained_for = min(source.header["step"], source.header["schedule"]["likelihood_steps"])
    state.step = min(pretrained_for, schedule.likelihood_steps)
    log.info(f"Starting at step {state.step} with the generator of {source.path}")
