"""80% ranges, from the errors of predictions for stores that a model had not seen."""

from typing import NamedTuple

import numpy as np

STORES_PER_KNOT, MAX_KNOTS = 100, 5


class Range(NamedTuple):
    """On the log scale. With enough stores, its width follows the size of the prediction."""

    knots: list[float]
    below: list[float]
    above: list[float]

    @classmethod
    def fit(cls, predicted: np.ndarray, actual: np.ndarray) -> "Range":
        count = (
            int(np.clip(len(actual) // STORES_PER_KNOT, 1, MAX_KNOTS)) if np.ptp(predicted) else 1
        )
        groups, errors = np.array_split(np.argsort(predicted), count), actual - predicted
        # Weibull's positions make the range hold 80% of new stores, however few it is fitted on.
        low, high = np.transpose(
            [np.quantile(errors[g], [0.1, 0.9], method="weibull") for g in groups]
        )
        knots = [float(np.median(predicted[group])) for group in groups]
        return cls(knots, (-low).clip(min=0).tolist(), high.clip(min=0).tolist())

    def __call__(self, logs: np.ndarray) -> np.ndarray:
        """(sites, 2)"""
        below, above = (np.interp(logs, self.knots, side) for side in (self.below, self.above))
        return np.column_stack([logs - below, logs + above])
