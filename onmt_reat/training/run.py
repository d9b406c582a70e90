"""Builds a run from `onmt_train`'s options, in one process."""

import logging
import math
import signal
import time
from argparse import Namespace
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch
from onmt.utils.optimizers import make_learning_rate_decay_fn

from onmt_reat.bounds import settings_from
from onmt_reat.corpus.folder import PreparedFolder, candidates_file
from onmt_reat.hardware import choose_arithmetic, choose_precision
from onmt_reat.models.architecture import Architecture
from onmt_reat.models.checkpoint import Checkpoint
from onmt_reat.models.registry import GENERATORS, SCORERS
from onmt_reat.scoring.pool import PoolSettings
from onmt_reat.storage.digests import digest_path
from onmt_reat.storage.locks import exclusive
from onmt_reat.training.planting import load_examples
from onmt_reat.training.processes import Processes
from onmt_reat.training.reporting import Reporter
from onmt_reat.training.saver import Saver
from onmt_reat.training.schedule import Schedule, Update
from onmt_reat.training.settings import ReatSettings
from onmt_reat.training.starting import restore
from onmt_reat.training.state import Adam, State
from onmt_reat.training.trainer import ReatTrainer
from onmt_reat.training.updates import Updates
from onmt_reat.training.validation import Validator

if TYPE_CHECKING:
    from onmt_reat.training.fitting import ChoiceFitter

log = logging.getLogger(__name__)

# OpenNMT's options that shape the result. A run resumes only if these, and its own, are unchanged.
DECISIVE_OPTIONS = (
    *("encoder_type", "decoder_type", "word_vec_size", "hidden_size", "dropout", "model_dtype"),
    *("src_seq_length_trunc", "tgt_seq_length_trunc", "seed", "train_steps", "valid_steps"),
    *("batch_size", "world_size", "learning_rate", "adam_beta1", "adam_beta2", "max_grad_norm"),
    *("decay_method", "learning_rate_decay", "start_decay_steps", "decay_steps", "warmup_steps"),
    *("accum_count", "reat_generator", "reat_discriminator", "reat_blanks", "reat_terms"),
    *("reat_lora_rank", "reat_trained_layers", "reat_candidate_count", "reat_least_overlap"),
)
_CLOCK_SLACK = 1.1  # A run that keeps to its time must not depend on the clock at all.


def train(opt: Namespace, processes: Processes, deadline: float = math.inf) -> None:
    """At `deadline`, by `time.monotonic`, the run saves a step and raises `OutOfTime`."""
    with ExitStack() as stack:
        writer = None
        if processes.leads:
            stack.enter_context(exclusive(Path(opt.save_model)))
            if opt.tensorboard:
                writer = stack.enter_context(_open_tensorboard(opt))
        trainer = build_trainer(opt, processes, writer, deadline)
        for number in (signal.SIGINT, signal.SIGTERM):
            previous = signal.signal(number, lambda *_: trainer.stop_request.set())
            stack.callback(signal.signal, number, previous)
        trainer.train(opt.save_checkpoint_steps, opt.valid_steps, deadline)
        if opt.reat_choose and processes.leads:
            # Nothing is left to save, so a signal may now end the run at once.
            for number in (signal.SIGINT, signal.SIGTERM):
                signal.signal(number, signal.default_int_handler)
            add_choosing_of(opt, trainer.model_saver.best_path, trainer.model_saver.best_path)
        elif processes.leads:
            trainer.model_saver.drop_choosing_from_best()


def add_choosing_of(opt: Namespace, model: Path, out: Path) -> None:
    from onmt_reat.training.fitting import add_choosing  # Slow to import.

    add_choosing(model, out, _fitter(opt, PreparedFolder.open(Path(opt.reat_data))))


def _fitter(opt: Namespace, folder: PreparedFolder) -> "ChoiceFitter":
    from onmt_reat.training.fitting import ChoiceFitter  # Slow to import.

    pool = settings_from(PoolSettings, vars(opt), "reat_pool_")
    return ChoiceFitter(folder, pool, opt.reat_rewards, opt.reat_choice_weights)


def build_trainer(
    opt: Namespace, processes: Processes, tensorboard: Any = None, deadline: float = math.inf
) -> ReatTrainer:
    folder = PreparedFolder.open(Path(opt.reat_data))
    settings = settings_from(ReatSettings, vars(opt), "reat_")
    schedule = Schedule(
        opt.train_steps,
        settings.discriminator_steps,
        settings.adversarial_rounds,
        settings.round_discriminator_steps,
        settings.round_generator_steps,
    )
    state = _new_state(opt, settings, folder, processes.device, deadline)
    architecture = state.generator.architecture
    if architecture.edits_a_prototype or not architecture.reat_generator_candidates:
        # So that a base recipe can plant candidates, and leave these baselines as they are.
        settings = replace(settings, planted_replies=0.0, planted_prototypes=0.0)
    if settings.oracle:
        log.warning("-reat_oracle gives the models the answers: this run is a check, not for use")
    examples = load_examples(folder, "train", architecture, settings)
    chooser = _fitter(opt, folder) if opt.reat_choose else None
    validator = Validator(folder, state.generator, settings, chooser)

    options = {f"-{name}": getattr(opt, name) for name in DECISIVE_OPTIONS}
    options |= {f"-reat_{name}": value for name, value in settings.decisive().items()}
    options["-reat_backbone"] = architecture.reat_backbone  # With its revision.
    if state.discriminator:
        options["-reat_discriminator_backbone"] = architecture.reat_discriminator_backbone
    options |= _input_digests(opt, folder)
    saver = Saver(Path(opt.save_model), opt.keep_checkpoint, folder, schedule, options)
    restore(state, saver, Path(opt.train_from) if opt.train_from else None)
    processes.check_same(state.step, "step to start from: do they all see the same -save_model?")

    updates = Updates(
        state.generator,
        state.discriminator,
        examples,
        folder,
        settings,
        opt.batch_size,
        opt.seed,
        processes,
        opt.accum_count[0],
    )
    log.info(
        f"Training on {len(examples):,} pairs "
        f"({updates.orders[Update.LIKELIHOOD].batches_in_an_epoch:,} batches an epoch) "
        f"on {processes.device} in {choose_precision(opt.model_dtype, processes.device)}; "
        f"{sum(weight.numel() for weight in state.weights().values()):,} weights to train"
    )
    reporter = Reporter(schedule, opt.report_every, tensorboard)
    return ReatTrainer(state, updates, validator, saver, reporter)


def _new_state(
    opt: Namespace,
    settings: ReatSettings,
    folder: PreparedFolder,
    device: torch.device,
    deadline: float,
) -> State:
    prepared = folder.settings["candidates"]
    count = 1 if opt.encoder_type == "edit" else min(prepared, opt.reat_candidate_count or prepared)
    architecture = replace(Architecture.of(opt), candidate_count=count)
    generator_kind = GENERATORS[opt.reat_generator]
    architecture = generator_kind.pinned(architecture)
    discriminator_kind = None
    if settings.discriminator_steps or settings.adversarial_rounds:
        discriminator_kind = SCORERS[opt.reat_discriminator]
        architecture = discriminator_kind.pinned(architecture)
    torch.manual_seed(opt.seed)
    generator = generator_kind(architecture, folder)
    discriminator = discriminator_kind(architecture, folder) if discriminator_kind else None
    precision, int8 = choose_arithmetic(opt.model_dtype, device, generator.int8_instructions)
    if int8 and precision == torch.float32:
        generator.quantise_frozen_layers()
    for part in filter(None, (generator, discriminator)):
        part.initialise(folder)
        part.to(device).train().set_precision(precision)
    for layer in generator.modules():
        if isinstance(layer, torch.nn.Dropout):
            layer.p = opt.dropout[0]

    shared = ((opt.adam_beta1, opt.adam_beta2), opt.max_grad_norm)
    optimisers = {
        Update.LIKELIHOOD: Adam(generator, opt.learning_rate, *shared, _decay(opt, deadline)),
        Update.POLICY: Adam(generator, settings.policy_learning_rate, *shared),
    }
    if discriminator:
        rate = settings.discriminator_learning_rate
        optimisers[Update.DISCRIMINATOR] = Adam(discriminator, rate, *shared)
    return State(generator, discriminator, optimisers)


def _decay(opt: Namespace, deadline: float) -> Callable[[int], float] | None:
    """OpenNMT's schedules, and `linear`: up through the warm-up, then down to 0 at the end.

    The end is the last step or the deadline, so a run that is short of time still cools down.
    """
    if opt.decay_method != "linear":
        return make_learning_rate_decay_fn(opt)
    started = time.monotonic()

    def linear(step: int) -> float:
        time_left = max(0, 1 - (time.monotonic() - started) / max(deadline - started, 1e-9))
        steps_left = 1 - (step - 1) / max(1, opt.train_steps)
        return min(1, step / opt.warmup_steps) * min(steps_left, _CLOCK_SLACK * time_left)

    return linear


def _input_digests(opt: Namespace, folder: PreparedFolder) -> dict[str, str]:
    """Inputs that can change under an unchanged config."""
    names = [candidates_file("train"), candidates_file("valid")]
    digests = {f"the digest of {name}": digest_path(folder.path / name)[:12] for name in names}
    source = Path(opt.train_from)
    digests["-train_from"] = source.name or "not given"
    # A run that was extended in place may since have pruned the step that it started from.
    if opt.train_from and not opt.train_from.startswith(f"{opt.save_model}_step_"):
        digests["the digest of -train_from"] = digest_path(Checkpoint(source).path)[:12]
    return digests


def _open_tensorboard(opt: Namespace) -> Any:
    from torch.utils.tensorboard import SummaryWriter  # Slow to import.

    # No date in the name, so that a resumed run goes on with the same curves.
    return SummaryWriter(opt.tensorboard_log_dir or f"{opt.save_model}_tensorboard")
