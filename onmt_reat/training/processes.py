"""Data parallelism: each process takes a share of every batch, and their gradients are summed."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import torch
from torch import distributed, nn

from onmt_reat.errors import ReatError
from onmt_reat.hardware import CPU


@dataclass(frozen=True)
class Processes:
    """This process's place in the run. With a `count` of 1, nothing is communicated."""

    rank: int = 0
    count: int = 1
    device: torch.device = CPU

    @property
    def leads(self) -> bool:
        """The leader alone writes checkpoints, validates and reports."""
        return self.rank == 0

    def share(self, values: np.ndarray) -> np.ndarray:
        return values[self.rank :: self.count]

    def sum(self, numbers: list[float]) -> list[float]:
        if self.count == 1:
            return numbers
        total = torch.tensor(numbers, dtype=torch.float64, device=self.device)
        with _communicating():
            distributed.all_reduce(total)
        return total.tolist()

    def check_same(self, number: int, what: str) -> None:
        total, squares = self.sum([number, number**2])
        if total**2 != squares * self.count:
            raise ReatError(f"the processes disagree on the {what}")

    def sum_gradients(self, weights: Iterable[nn.Parameter]) -> None:
        if self.count == 1:
            return
        with _communicating():
            pending = []
            for parameter in weights:
                if parameter.grad is None:  # This process's share of a short batch was empty.
                    parameter.grad = torch.zeros_like(parameter)
                pending.append(distributed.all_reduce(parameter.grad, async_op=True))
            for work in pending:
                work.wait()

    def copy_from_leader(self, tensors: list[torch.Tensor]) -> None:
        if self.count > 1:
            with _communicating():
                for tensor in tensors:
                    shared = tensor.detach().to(self.device)
                    distributed.broadcast(shared, src=0)
                    tensor.detach().copy_(shared)


@contextmanager
def _communicating() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        cause = str(error).splitlines()[0]
        raise ReatError(f"lost contact with another training process: {cause}") from None
