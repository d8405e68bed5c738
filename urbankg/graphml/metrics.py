"""Scores of a ranking, and their intervals."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import scipy  # Its `stats` takes half a second to import, and loads on first use.

TOP = 10
METRICS = {
    "spearman": "Spearman",
    "ndcg_linear": "nDCG@10, linear gain",
    "ndcg_rank": "nDCG@10, rank gain",
    "ndcg_paper": "nDCG@10, paper's discount",
    "nsd": "nSD@10 (lower is better)",
}
SHUFFLES, RESAMPLES = 50, 1_000


def spearman(predicted: np.ndarray, actual: np.ndarray) -> float | None:
    """Rank correlation, ties sharing their mean rank. None if either side does not vary."""
    ranks = pd.DataFrame({"predicted": predicted, "actual": actual}).dropna().rank()
    if (ranks.nunique() < 2).any():
        return None
    return float(ranks["predicted"].corr(ranks["actual"]))


def ranking_scores(predicted: np.ndarray, actual: np.ndarray) -> dict[str, np.ndarray]:
    """Each of METRICS for each row of two (samples, stores) arrays.

    Ties at the top go by position, so shuffle the stores. A constant prediction has Spearman 0.
    """
    ranks, truth = (scipy.stats.rankdata(values, axis=1) for values in (predicted, actual))
    top, best = (np.argsort(-r, axis=1, kind="stable")[:, :TOP] for r in (ranks, truth))
    relevance, place = truth / truth.shape[1], np.arange(1, top.shape[1] + 1)

    def ndcg(gain: np.ndarray, discount: np.ndarray) -> np.ndarray:
        got, ideal = (np.take_along_axis(gain, picks, 1) @ (1 / discount) for picks in (top, best))
        return got / ideal.clip(min=1e-12)

    ranks, truth = (r - r.mean(axis=1, keepdims=True) for r in (ranks, truth))
    spread = np.sqrt((ranks**2).sum(axis=1) * (truth**2).sum(axis=1)).clip(min=1e-12)
    return {
        "spearman": (ranks * truth).sum(axis=1) / spread,
        "ndcg_linear": ndcg(actual, np.log2(place + 1)),
        "ndcg_rank": ndcg(2**relevance - 1, np.log2(place + 1)),
        "ndcg_paper": ndcg(relevance, np.log2(place.clip(min=2))),
        "nsd": 1 - (top[:, :, None] == best[:, None]).any(axis=2).mean(axis=1),
    }


@dataclass(frozen=True)
class Estimate:
    """With its 95% interval."""

    value: float
    low: float
    high: float


class Bootstrap:
    """Scores methods on the same resamples of the stores, so that their differences are paired."""

    def __init__(self, actual: np.ndarray) -> None:
        rng, count = np.random.default_rng(0), len(actual)
        shuffles = rng.permuted(np.tile(np.arange(count), (SHUFFLES, 1)), axis=1)
        self._samples = np.vstack([shuffles, rng.integers(count, size=(RESAMPLES, count))])
        self._actual = actual[self._samples]

    def draws(self, predictions: list[np.ndarray]) -> pd.DataFrame:
        """A column per metric: its mean over `predictions`, one for each seed, in each sample."""
        scores = [pd.DataFrame(ranking_scores(p[self._samples], self._actual)) for p in predictions]
        return sum(scores) / len(scores)

    @staticmethod
    def estimates(draws: pd.DataFrame) -> dict[str, Estimate]:
        """Of draws, or of the difference between two methods' draws."""
        return {
            str(metric): Estimate(
                float(values[:SHUFFLES].mean()), *values[SHUFFLES:].quantile([0.025, 0.975])
            )
            for metric, values in draws.items()
        }
