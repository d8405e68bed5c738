"""The training labels' distribution, which turns a model's belief into classes and ratios.

A label's normal score is where its rank falls on a standard normal curve. Models learn those, so
a skewed target or a few wild labels cannot dominate.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import ndtr, ndtri

_LEVELS = np.linspace(0, 1, 201)
_RANGE = np.array([0.5, 0.1, 0.9])
"""The median, and the ends of the 80% range."""
_SLICES = np.linspace(0.01, 0.99, 50)


@dataclass(frozen=True)
class Scale:
    cuts: list[float]
    """A value on a cut is in the lower class."""
    shares: list[float]
    """Of the labels, those up to each cut."""
    quantiles: list[float]

    @classmethod
    def of(cls, labels: np.ndarray, classes: int) -> "Scale":
        """Classes of equal count, except that labels of 0 and 1 are their own two classes."""
        cuts = np.quantile(labels, np.arange(1, classes) / classes)
        cuts = np.array([0.5]) if classes == 2 and set(labels) <= {0, 1} else cuts
        shares = (labels[:, None] <= cuts).mean(axis=0)
        return cls(cuts.tolist(), shares.tolist(), np.quantile(labels, _LEVELS).tolist())

    def classes(self, values: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.cuts, values) + 1

    def scores(self, values: np.ndarray) -> np.ndarray:
        """Normal scores, of values that need not be among the labels."""
        ends = [np.searchsorted(self.quantiles, values, side) for side in ("left", "right")]
        return ndtri((np.mean(ends, axis=0) + 0.5) / (len(_LEVELS) + 1))

    def from_normal(self, mean: np.ndarray, spread: float) -> pd.DataFrame:
        """From a normal belief about each normal score. The class is that of the median."""
        below = ndtr((ndtri(self.shares) - mean[:, None]) / spread)
        levels = ndtr(mean[:, None] + spread * ndtri(np.append(_RANGE, _SLICES)))
        table = self._table(np.diff(below, prepend=0, append=1), levels)
        return table.assign(**{"class": self.classes(table["ratio"].to_numpy())})

    def from_probabilities(self, chances: np.ndarray) -> pd.DataFrame:
        """From the probability of each class. The class is the likeliest."""
        below = np.insert(chances.cumsum(axis=1), 0, 0, axis=1)
        wanted, edges = np.append(_RANGE, _SLICES), [0, *self.shares, 1]
        levels = np.array([np.interp(wanted, row, edges) for row in below]).reshape(-1, len(wanted))
        return self._table(chances, levels)

    def _table(self, chances: np.ndarray, levels: np.ndarray) -> pd.DataFrame:
        values = np.interp(levels, _LEVELS, self.quantiles)
        return pd.DataFrame(
            {
                "class": chances.argmax(axis=1) + 1,
                **dict(zip(("ratio", "low", "high"), values[:, :3].T, strict=True)),
                "mean": values[:, 3:].mean(axis=1),
                **{f"probability_{k}": column for k, column in enumerate(chances.T, 1)},
            }
        )


def rank_intervals(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The shares of the labels that are below each one, and that are no higher."""
    ordered = np.sort(labels)
    below, up_to = (np.searchsorted(ordered, labels, side) for side in ("left", "right"))
    return below / len(labels), up_to / len(labels)


def normal_scores(labels: np.ndarray) -> np.ndarray:
    return ndtri(np.mean(rank_intervals(labels), axis=0))


def calibrate(guesses: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Ordered probit: the slope, intercept and spread that make out-of-fold `guesses` a normal
    belief about each label's normal score. A NaN is no guess."""
    known = ~np.isnan(guesses)
    low, high = (ndtri(share[known]) for share in rank_intervals(labels))

    def loss(terms: np.ndarray) -> float:
        mean, spread = terms[0] * guesses[known] + terms[1], np.exp(terms[2])
        chance = ndtr((high - mean) / spread) - ndtr((low - mean) / spread)
        prior = 0.5 * (terms[0] - 1) ** 2 + 0.1 * terms[2] ** 2
        return float(prior - weights[known] @ np.log(chance + 1e-12)) / len(low)

    slope, intercept, log_spread = minimize(loss, [1, 0, 0], bounds=[(0.01, 4), (-4, 4), (-4, 1)]).x
    return np.array([slope, intercept, np.exp(log_spread)])


def logistic(values: np.ndarray, labels: np.ndarray) -> tuple[float, float]:
    """The slope and intercept of the log odds that a label is 1."""

    def loss(terms: np.ndarray) -> float:
        odds = terms[0] * values + terms[1]
        return float((np.logaddexp(0, odds) - labels * odds).sum() + 0.5 * terms @ terms)

    slope, intercept = minimize(loss, [1, 0]).x
    return float(slope), float(intercept)
