"""Scores of probabilities for (hours, regions), with intervals from resampling whole days."""

from functools import cached_property

import numpy as np
import pandas as pd

from urbankg.graphml.metrics import RESAMPLES, Estimate

BINS = 2_000
METRICS = {
    "pr_auc": "PR-AUC",
    "log_loss": "Log loss",
    "brier": "Brier score",
    "top_tenth": "Caught in the top 10%",
}


class Tally:
    """For each day, how many region-hours had a crash and how many had none, by falling risk."""

    def __init__(self, chance: np.ndarray, hit: np.ndarray, day: np.ndarray) -> None:
        chance = chance.clip(1e-7, 1 - 1e-7)
        # Bins narrow towards the top, where precision is decided.
        sample = chance.ravel()[:: chance.size // 200_000 * 2 + 1]
        self.edges = np.unique(
            np.quantile(sample, 1 - np.linspace(0, 1, BINS) ** 2, method="lower")
        )[::-1]
        self.edges[-1] = 0
        rank, width = np.searchsorted(-self.edges, -chance), len(self.edges)
        day = np.unique(day, return_inverse=True)[1]
        cell, size = (day[:, None] * width + rank).ravel(), (day.max() + 1) * width
        self.cells, self.hits, self.chance = (
            np.bincount(cell, weights, size).reshape(-1, width)
            for weights in (None, hit.ravel(), chance.ravel())
        )
        errors = -np.log(np.where(hit, chance, 1 - chance)), (chance - hit) ** 2
        self._losses = np.column_stack(
            [np.bincount(day, e.sum(axis=1, dtype=float)) for e in errors]
        )

    def scores(self) -> pd.Series:
        return self._scores(np.ones((1, len(self.cells)))).iloc[0]

    @cached_property
    def draws(self) -> pd.DataFrame:
        """METRICS on all the days, then on resamples that are the same for every method."""
        days = len(self.cells)
        resamples = np.random.default_rng(0).multinomial(days, np.ones(days) / days, RESAMPLES)
        return self._scores(np.vstack([np.ones(days), resamples]))

    def _scores(self, weights: np.ndarray) -> pd.DataFrame:
        hits, cells = weights @ self.hits, (weights @ self.cells).cumsum(axis=1)
        caught = hits.cumsum(axis=1)
        total, losses = caught[:, -1].clip(min=1), weights @ self._losses / cells[:, -1:]
        columns = [
            (hits * caught / cells.clip(min=1)).sum(axis=1) / total,
            *losses.T,
            [np.interp(0.1 * n[-1], [0, *n], [0, *c]) for n, c in zip(cells, caught, strict=True)]
            / total,
        ]
        return pd.DataFrame(dict(zip(METRICS, columns, strict=True)))

    def best_threshold(self) -> float:
        """The probability from which alerts have the highest F1."""
        caught, alerts = self.hits.sum(axis=0).cumsum(), self.cells.sum(axis=0).cumsum()
        return float(self.edges[np.argmax(caught / (alerts + caught[-1]))])

    def along(self, shares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The crashes observed and predicted in each riskiest share of the region-hours."""
        cells, *sums = (
            np.append(0, t.sum(axis=0).cumsum()) for t in (self.cells, self.hits, self.chance)
        )
        observed, predicted = (np.interp(shares * cells[-1], cells, part) for part in sums)
        return observed, predicted


def estimates(draws: pd.DataFrame) -> dict[str, Estimate]:
    return {
        str(name): Estimate(float(values[0]), *values[1:].quantile([0.025, 0.975]))
        for name, values in draws.items()
    }


def f1(alert: np.ndarray, hit: np.ndarray) -> float:
    return float(2 * np.sum(alert & hit) / max(alert.sum() + hit.sum(), 1))
