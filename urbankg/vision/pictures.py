"""A list of pictures that are read only when they are needed, so that memory stays flat."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from urbankg.errors import InputError

CHUNK = 16
"""Enough pictures to be worth a look in the cache and a pass over the landmarks."""


class UnusableError(InputError):
    """One picture cannot be used, and the others still can."""


@dataclass(frozen=True)
class Pictures:
    keys: np.ndarray
    read: Callable[[Any, int], np.ndarray]
    """From a key and a size, (size, size, 3) bytes."""
    problems: dict[int, str] = field(default_factory=dict)
    """By position, why each picture that `batches` has skipped was skipped."""

    def __len__(self) -> int:
        return len(self.keys)

    def __getitem__(self, rows: np.ndarray) -> "Pictures":
        return replace(self, keys=self.keys[rows], problems={})

    def batches(self, size: int, count: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The positions and the pixels of the usable pictures, `count` at a time."""
        batch: dict[int, np.ndarray] = {}
        for row, key in enumerate(self.keys):
            try:
                batch[row] = self.read(key, size)
            except UnusableError as error:
                self.problems[row] = str(error)
            if len(batch) == count or (batch and row == len(self) - 1):
                yield np.array(list(batch)), np.stack(list(batch.values()))
                batch = {}
