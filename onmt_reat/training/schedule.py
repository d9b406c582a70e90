"""What Algorithm 1 does at each step. A step is one batch of either model."""

from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple


class Phase(StrEnum):
    LIKELIHOOD = "likelihood"
    DISCRIMINATOR = "discriminator"
    ADVERSARIAL = "adversarial"


class Update(StrEnum):
    LIKELIHOOD = "likelihood"
    DISCRIMINATOR = "discriminator"
    POLICY = "policy"


class Step(NamedTuple):
    phase: Phase
    update: Update
    batch: int  # How many updates of this kind came before.


@dataclass(frozen=True)
class Schedule:
    likelihood_steps: int
    discriminator_steps: int
    rounds: int
    round_discriminator_steps: int
    round_generator_steps: int

    @property
    def pretraining_steps(self) -> int:
        return self.likelihood_steps + self.discriminator_steps

    @property
    def round_steps(self) -> int:
        return self.round_discriminator_steps + self.round_generator_steps

    def __len__(self) -> int:
        return self.pretraining_steps + self.rounds * self.round_steps

    def __getitem__(self, number: int) -> Step:
        """Steps count from 1."""
        before = number - 1
        if before < self.likelihood_steps:
            return Step(Phase.LIKELIHOOD, Update.LIKELIHOOD, before)
        if before < self.pretraining_steps:
            return Step(Phase.DISCRIMINATOR, Update.DISCRIMINATOR, before - self.likelihood_steps)
        rounds, place = divmod(before - self.pretraining_steps, self.round_steps)
        if place < self.round_discriminator_steps:
            batch = self.discriminator_steps + rounds * self.round_discriminator_steps + place
            return Step(Phase.ADVERSARIAL, Update.DISCRIMINATOR, batch)
        batch = rounds * self.round_generator_steps + place - self.round_discriminator_steps
        return Step(Phase.ADVERSARIAL, Update.POLICY, batch)

    def frozen_generator_batches(self, number: int) -> range:
        """The discriminator batches that are sampled for together with that of step `number`.

        They are a round's, or as many of pre-training's: the generator does not change there.
        """
        step, size = self[number], self.round_discriminator_steps
        if step.phase is Phase.DISCRIMINATOR:
            size = max(1, size)
            start = step.batch // size * size
            return range(start, min(start + size, self.discriminator_steps))
        start = step.batch - (step.batch - self.discriminator_steps) % size
        return range(start, start + size)

    def updates_after(self, number: int) -> dict[Update, int]:
        """How many updates of each kind are still to come after step `number`."""
        likelihood = max(0, self.likelihood_steps - number)
        adversarial = min(len(self) - number, self.rounds * self.round_steps)
        rounds, rest = divmod(adversarial, self.round_steps)
        policy = rounds * self.round_generator_steps + min(rest, self.round_generator_steps)
        return {
            Update.LIKELIHOOD: likelihood,
            Update.DISCRIMINATOR: len(self) - number - likelihood - policy,
            Update.POLICY: policy,
        }

    def agrees_with(self, other: "Schedule", steps: int) -> bool:
        return steps <= len(self) and all(self[n] == other[n] for n in range(1, steps + 1))
