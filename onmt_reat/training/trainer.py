"""Algorithm 1."""

import logging
import math
import threading
import time
from contextlib import ExitStack
from dataclasses import astuple, fields
from pathlib import Path

import numpy as np
import torch
from onmt.trainer import Trainer

from onmt_reat.errors import ReatError
from onmt_reat.models.checkpoint import Checkpoint
from onmt_reat.training.reporting import Reporter
from onmt_reat.training.saver import Saver
from onmt_reat.training.schedule import Phase, Step, Update
from onmt_reat.training.state import State
from onmt_reat.training.updates import Loss, Updates, with_weights
from onmt_reat.training.validation import FEWEST_REPLIES_TO_COLLAPSE, Scores, Validator

log = logging.getLogger(__name__)

_COUNTS = {
    Update.LIKELIHOOD: ("nats", "tokens"),
    Update.DISCRIMINATOR: ("classified", "classified right", "mismatched", "mismatched caught"),
    Update.POLICY: ("reward", "samples"),
}


class OutOfTime(Exception):
    def __init__(self, checkpoint: Path) -> None:
        self.checkpoint = checkpoint


class ReatTrainer(Trainer):
    """Likelihood pre-training, discriminator pre-training, then adversarial rounds."""

    def __init__(
        self, state: State, updates: Updates, validator: Validator, saver: Saver, reporter: Reporter
    ) -> None:
        super().__init__(
            state.generator,
            train_loss=None,
            valid_loss=None,
            scoring_preparator=None,
            valid_scorers={},
            optim=state.optimisers[Update.LIKELIHOOD],
            n_gpu=updates.processes.count,
            gpu_rank=updates.processes.rank,
            report_manager=reporter,
            model_saver=saver,
        )
        self.state = state
        self.updates = updates
        self.validator = validator
        self.schedule = saver.schedule
        self.settings = updates.settings
        self.processes = updates.processes
        self.stop_request = threading.Event()
        # By step. Stored scores will not do: they may lack grades, or be from another search.
        self._scores: dict[int, Scores] = {}

    def train(self, save_checkpoint_steps: int, valid_steps: int, deadline: float) -> None:
        """Run the steps that are left. After `stop_request` or `deadline`, save and raise."""
        state, schedule = self.state, self.schedule
        self._start_report_manager()
        self._begin()
        while state.step < len(schedule):
            if time.monotonic() > deadline:
                self.stop_request.set()
            stopping = self._update(schedule[state.step + 1])
            if self._validation_is_due(valid_steps):
                self.validate()
            if state.step == schedule.likelihood_steps:
                self._end_likelihood_phase()
            elif state.step == schedule.pretraining_steps and self.processes.leads:
                self.model_saver.add_discriminator_to_best(state)
            ends_phase = state.step in (
                schedule.likelihood_steps,
                schedule.pretraining_steps,
                len(schedule),
            )
            if stopping or ends_phase or _divides(save_checkpoint_steps, state.step):
                self._save()
            if stopping and time.monotonic() <= deadline:
                raise KeyboardInterrupt
            if stopping and state.step < len(schedule):
                raise OutOfTime(self.model_saver.step_path(state.step))
        self._announce_best()

    def validate(self) -> None:
        """Score the generator, and store it if it is the best so far."""
        if not self.processes.leads:
            return
        trained = self.state.step > self.schedule.likelihood_steps
        scores, replies = self.validator(self.model, self.state.discriminator if trained else None)
        if not math.isfinite(scores.perplexity):
            raise self._diverged("non-finite validation perplexity")
        self._scores[self.state.step] = scores
        best, pretrained = self.model_saver.best(), self.state.pretrained_scores
        if best is None:
            better = True
        elif pretrained is None:
            better = scores.perplexity < best.header["scores"]["perplexity"]
        else:
            better = scores.beats(self._scores_of(best), self._pretrained_scores(pretrained))
        if better:
            self.model_saver.save_best(self.state, scores)
        verdict = "best so far" if better else "not the best"
        self.report_manager.add_validation(
            self.state.step, scores, verdict, self.validator.messages, replies
        )
        collapse = pretrained and scores.collapse_from(pretrained)
        if collapse and len(replies) >= FEWEST_REPLIES_TO_COLLAPSE:
            self.model_saver.amend_best(collapsed_by=self.state.step)
            raise ReatError(
                f"the generator collapsed by step {self.state.step}: {collapse}. Lower "
                "-reat_policy_learning_rate or raise -reat_likelihood_weight, and give -train_from "
                f"{self.model_saver.step_path(self.schedule.likelihood_steps)} and a new "
                f"-save_model. The best model is kept in {self.model_saver.best_path}"
            )

    def _begin(self) -> None:
        """Give a run that starts from another's model, or skips pre-training, a first best."""
        state, pretraining = self.state, self.schedule.likelihood_steps
        self.optim.count_from(min(state.step, pretraining))
        best = self.model_saver.best() if self.processes.leads else None
        if best and best.header.get("collapsed_by"):  # This run may go another way.
            self.model_saver.amend_best(collapsed_by=None)
        if (state.step > 0 or pretraining == 0) and self.model_saver.best() is None:
            self.validate()
        if state.step >= pretraining and state.pretrained_scores is None:
            self._end_likelihood_phase()
            self._save()

    def _scores_of(self, checkpoint: Checkpoint) -> Scores:
        step, discriminator = checkpoint.header["step"], self.state.discriminator
        if step <= self.schedule.likelihood_steps:
            discriminator = None
        if step not in self._scores:
            with ExitStack() as loaded:
                for name, part in (("generator.", self.model), ("discriminator.", discriminator)):
                    if part is not None:
                        loaded.enter_context(with_weights(part, checkpoint.tensors(name)))
                self._scores[step], _ = self.validator(self.model, discriminator)
        return self._scores[step]

    def _pretrained_scores(self, stored: Scores) -> Scores:
        """A run that went on from another's adversarial step has only the stored ones."""
        step = self.schedule.likelihood_steps
        path = self.model_saver.step_path(step)
        found = (
            self._scores_of(Checkpoint(path)) if path.exists() else self._scores.get(step, stored)
        )
        self.state.pretrained_scores = found
        return found

    def _update(self, step: Step) -> bool:
        """Train on one batch. Returns whether any process was asked to stop."""
        started, number = time.perf_counter(), self.state.step + 1
        # Dropout is seeded by the step, so that a resumed run draws what an unbroken one would.
        entropy = (self.updates.seed, number, self.processes.rank)
        torch.manual_seed(np.random.SeedSequence(entropy).generate_state(1)[0])
        optimiser = self.state.optimisers[step.update]
        pairs = len(self.updates.orders[step.update][step.batch])
        total, counts = 0.0, dict.fromkeys(_COUNTS[step.update], 0.0)
        for places in self.updates.parts(step.update, step.batch):
            loss, own_counts = self._loss(step, number, places)
            optimiser.backward(loss / pairs)
            total += loss.item()
            counts = {name: count + own_counts[name] for name, count in counts.items()}

        total, stops, *sums = self.processes.sum(
            [total, self.stop_request.is_set(), *(counts[name] for name in _COUNTS[step.update])]
        )
        if not math.isfinite(total):
            raise self._diverged(f"non-finite {step.update.value} loss")
        counts = dict(zip(_COUNTS[step.update], sums, strict=True), pairs=pairs)
        # A model that has learnt nothing has the vocabulary's size as its perplexity.
        hopeless = math.log(100 * len(self.model.tokenizer.tokens))
        if step.update is Update.LIKELIHOOD and counts["nats"] > hopeless * counts["tokens"]:
            raise self._diverged("training perplexity is far worse than chance")
        self.processes.sum_gradients(optimiser.weights.values())
        optimiser.step()
        optimiser.zero_grad()
        self.state.step = number
        self.report_manager.add_step(number, counts, time.perf_counter() - started)
        return stops > 0

    def _loss(self, step: Step, number: int, places: np.ndarray) -> Loss:
        if step.update is Update.LIKELIHOOD:
            return self.updates.likelihood(step.batch, places)
        if step.update is Update.POLICY:
            if self.settings.kl_weight and not self.state.reference:
                weights = self.model.trained_weights().items()
                self.state.reference = {name: weight.detach().clone() for name, weight in weights}
            return self.updates.policy(step.batch, places, self.state.reference)
        sampled_together = self.schedule.frozen_generator_batches(number)
        return self.updates.discrimination(step.batch, places, sampled_together)

    def _validation_is_due(self, valid_steps: int) -> bool:
        number, schedule = self.state.step, self.schedule
        phase = schedule[number].phase
        if phase is Phase.LIKELIHOOD:
            return number == schedule.likelihood_steps or _divides(valid_steps, number)
        period = self.settings.valid_rounds * schedule.round_steps
        return phase is Phase.ADVERSARIAL and (
            number == len(schedule) or _divides(period, number - schedule.pretraining_steps)
        )

    def _end_likelihood_phase(self) -> None:
        """The later phases start from the best pre-trained generator, not from the last."""
        numbers = torch.zeros(len(fields(Scores)), dtype=torch.float64)
        if self.processes.leads:
            best = self.model_saver.best()
            best.load_into(self.model, "generator")
            known = self._scores.get(best.header["step"])
            self._scores = (
                dict.fromkeys((best.header["step"], self.state.step), known) if known else {}
            )
            # What was not measured travels as NaN.
            numbers = torch.from_numpy(np.array(astuple(Scores(**best.header["scores"])), float))
        self.processes.copy_from_leader([numbers, *self.model.trained_weights().values()])
        named = zip(fields(Scores), numbers.tolist(), strict=True)
        self.state.pretrained_scores = Scores(**{f.name: n for f, n in named if not math.isnan(n)})

    def _save(self) -> None:
        if self.processes.leads:
            if not all(weight.isfinite().all() for weight in self.state.weights().values()):
                raise self._diverged("non-finite weights")
            log.info(f"Saved {self.model_saver.save_step(self.state)}")

    def _diverged(self, what: str) -> ReatError:
        return ReatError(
            f"training diverged near step {self.state.step + 1} ({what}): lower the "
            "learning rate or -max_grad_norm. The checkpoints saved so far are intact"
        )

    def _announce_best(self) -> None:
        if self.processes.leads:
            best = self.model_saver.best()
            step, phase = best.header["step"], best.header["phase"]
            if self.schedule.rounds and phase != Phase.ADVERSARIAL.value:
                log.warning("The adversarial phase gave no better model than pre-training did")
            log.info(f"The best model is {best.path}, from step {step} of the {phase} phase")


def _divides(period: int, number: int) -> bool:
    return period > 0 and number % period == 0
