"""Where tensors are computed, and what to do when the card runs out of memory."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import TypeVar

import torch

Result = TypeVar("Result")


@cache
def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


@dataclass
class Batching:
    """A batch size that is halved, for good, whenever the card runs out of memory."""

    size: int

    def run(self, work: Callable[[int], Result]) -> Result:
        """`work` is given the size, and must be safe to start again."""
        while True:
            try:
                return work(self.size)
            except torch.OutOfMemoryError:
                if self.size == 1:
                    raise
                self.size //= 2

    def accumulate(
        self,
        optimiser: torch.optim.Optimizer,
        count: int,
        losses: Callable[[slice], torch.Tensor],
    ) -> None:
        """Set the gradients to those of the mean of `count` rows' losses, in parts if need be."""

        def in_parts(size: int) -> None:
            optimiser.zero_grad()
            for start in range(0, count, size):
                (losses(slice(start, start + size)).sum() / count).backward()

        self.run(in_parts)
