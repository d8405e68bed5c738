"""Puts a city's features on a scale that any city's can share."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Scale:
    """Tames long tails, then centres and scales. A missing value becomes the mean."""

    mean: np.ndarray
    factor: np.ndarray
    """Zero for a column that is not to be read, or that never varied."""

    @classmethod
    def fit(cls, table: np.ndarray, read: np.ndarray) -> "Scale":
        tamed = np.ma.masked_invalid(np.arcsinh(table))
        spread = tamed.std(axis=0).filled(0)
        factor = (read & (spread > 1e-6)) / spread.clip(min=0.05)
        return cls(tamed.mean(axis=0).filled(0).astype(np.float32), factor.astype(np.float32))

    def __call__(self, table: np.ndarray) -> np.ndarray:
        return np.nan_to_num((np.arcsinh(table) - self.mean) * self.factor).clip(-5, 5)
