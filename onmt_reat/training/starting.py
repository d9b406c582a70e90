"""Where a run starts: afresh, from its own newest checkpoint, or from `-train_from`."""

import logging
from pathlib import Path

from onmt_reat.decoding.checkpoint import Checkpoint
from onmt_reat.errors import ReatError
from onmt_reat.training.saver import Saver
from onmt_reat.training.schedule import Schedule
from onmt_reat.training.state import State

log = logging.getLogger(__name__)


def restore(state: State, saver: Saver, train_from: Path | None) -> None:
    """Refuses to mix two runs under one prefix, unless `train_from` names the newest step."""
    steps = saver.step_paths()
    newest = Checkpoint(steps[-1]) if steps else saver.best()
    if newest is not None:
        difference = _difference(newest, saver)
        if difference is None and steps:
            log.info(f"Resuming from {newest.path}")
            state.restore(newest, saver.schedule.likelihood_steps)
            return
        extends = train_from is not None and train_from.resolve() == newest.path.resolve()
        if difference is not None and not (extends and _can_continue(newest, saver.schedule)):
            raise ReatError(
                f"{newest.path} is from another run ({difference}): choose another -save_model"
            )
    if train_from is not None:
        _start_from(Checkpoint(train_from), state, saver)


def _difference(checkpoint: Checkpoint, saver: Saver) -> str | None:
    if checkpoint.header["data"]["identity"] != saver.folder.identity:
        return "it was trained on other data"
    stored = checkpoint.header["options"]
    # Only the stored names are compared: an option that is newer than the run cannot differ.
    changes = [
        f"{name} was {value}, and is now {saver.options[name]}"
        for name, value in stored.items()
        if saver.options.get(name, value) != value
    ]
    return "; ".join(changes) or None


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
