"""Labelled pictures, and the folds that they are split into."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from urbankg.vision.pictures import Pictures

FOLDS = 5
MIN_EXAMPLES = 10
PATCHES = 16
_HALF_WEIGHT = 100
"""A cell with this many residents counts half as much as a very large one."""


@dataclass(frozen=True)
class Examples:
    """`table` has each picture's `name`, `label`, `group`, `site`, `city`, `residents`, `longitude`
    and `latitude`. The last four may be unknown, and none but the label reaches a model."""

    table: pd.DataFrame
    pictures: Pictures
    target: str
    pixels: float
    """How many a picture has across, in its file."""
    white: float
    """The value that is white, in files of more than 8 bits."""
    span: float | None = None
    """The metres across a picture."""
    grid: tuple[str, tuple[float, float]] | None = None
    """The CRS and offset of the grid, if the pictures are cells."""
    skipped: dict[str, int] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    homes: np.ndarray | None = None
    """(pictures, PATCHES, PATCHES): how many stand in each part, north row first."""

    def __len__(self) -> int:
        return len(self.table)

    def __getitem__(self, rows: np.ndarray) -> "Examples":
        table = self.table.iloc[rows].reset_index(drop=True)
        homes = None if self.homes is None else self.homes[rows]
        return replace(self, table=table, pictures=self.pictures[rows], homes=homes)

    @property
    def labels(self) -> np.ndarray:
        return self.table["label"].to_numpy(float)

    @property
    def weights(self) -> np.ndarray:
        """The ratio of a few residents is noisy."""
        residents = self.table["residents"].fillna(self.table["residents"].median()).fillna(1) + 1
        return (residents / (residents + _HALF_WEIGHT)).to_numpy(float)

    def folds(self, by: str, seed: int, count: int = FOLDS) -> np.ndarray:
        """Each example's fold. Those that agree in the column `by` share one, unless all do."""
        unit = pd.factorize(self.table[by])[0]
        unit = unit if unit.any() else np.arange(len(unit))
        sizes = np.bincount(unit)
        load, fold = np.zeros(count), np.zeros(len(sizes), int)
        for index in np.random.default_rng(seed).permutation(len(sizes)):
            fold[index] = load.argmin()
            load[fold[index]] += sizes[index]
        return fold[unit]
