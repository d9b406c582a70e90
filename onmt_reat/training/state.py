"""All that changes during a run, and how it goes into and out of a checkpoint."""

from dataclasses import asdict, dataclass, field
from typing import Any

from onmt.utils.optimizers import Optimizer
from torch import Tensor

from onmt_reat.hardware import fastest_adam
from onmt_reat.models.checkpoint import Checkpoint
from onmt_reat.models.interface import Generator, Part, Scorer
from onmt_reat.storage.tensors import prefixed
from onmt_reat.training.schedule import Update
from onmt_reat.training.validation import Scores


class Adam(Optimizer):
    """OpenNMT's optimiser around PyTorch's fused Adam, with state that safetensors can hold."""

    def __init__(
        self,
        part: Part,
        learning_rate: float,
        betas: tuple[float, float],
        max_grad_norm: float,
        decay: Any = None,
    ) -> None:
        self.weights = part.trained_weights()
        adam = fastest_adam(part, learning_rate, betas)
        super().__init__(adam, learning_rate, decay, max_grad_norm)

    def count_from(self, steps_done: int) -> None:
        self.load_state_dict({"training_step": steps_done + 1, "decay_step": steps_done + 1})

    def tensors(self) -> dict[str, Tensor]:
        return {
            f"{name}.{key}": value
            for name, parameter in self.weights.items()
            for key, value in self._optimizer.state.get(parameter, {}).items()
        }

    def load_tensors(self, tensors: dict[str, Tensor]) -> None:
        number_of = {name: number for number, name in enumerate(self.weights)}
        state: dict[int, dict[str, Tensor]] = {}
        for full_name, value in tensors.items():
            name, _, key = full_name.rpartition(".")
            state.setdefault(number_of[name], {})[key] = value.clone()
        self._optimizer.load_state_dict({**self._optimizer.state_dict(), "state": state})


@dataclass
class State:
    """Data order and random draws follow from the seed and `step`, so they are not here."""

    generator: Generator
    discriminator: Scorer | None  # None in a run that only pre-trains.
    optimisers: dict[Update, Adam]
    step: int = 0
    pretrained_scores: Scores | None = None  # Set when likelihood pre-training ends.
    reference: dict[str, Tensor] = field(default_factory=dict)  # The generator of that time.

    def weights(self) -> dict[str, Tensor]:
        weights = prefixed("generator.", self.generator.trained_weights())
        if self.discriminator is not None:
            weights |= prefixed("discriminator.", self.discriminator.trained_weights())
        return weights

    def optimiser_tensors(self) -> dict[str, Tensor]:
        """And all else that only training needs."""
        tensors = prefixed("reference.", self.reference)
        for update, optimiser in self.optimisers.items():
            tensors |= prefixed(f"optimiser.{update.value}.", optimiser.tensors())
        return tensors

    def progress(self) -> dict[str, Any]:
        scores = self.pretrained_scores
        return {"step": self.step, "pretrained_scores": scores and asdict(scores)}

    def restore(self, checkpoint: Checkpoint, likelihood_steps: int) -> None:
        """Go on from a step checkpoint, in a run that pre-trains for `likelihood_steps`."""
        self.step = checkpoint.header["step"]
        checkpoint.load_into(self.generator, "generator")
        if self.discriminator and self.step > likelihood_steps:  # Until then it is untrained.
            checkpoint.load_into(self.discriminator, "discriminator")
        for name, weight in checkpoint.tensors("reference.").items():
            self.reference[name] = weight.to(self.generator.device, copy=True)
        if self.step >= likelihood_steps and (scores := checkpoint.header["pretrained_scores"]):
            self.pretrained_scores = Scores(**scores)
        for update, optimiser in self.optimisers.items():
            optimiser.load_tensors(checkpoint.tensors(f"optimiser.{update.value}."))
