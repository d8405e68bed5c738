"""Scores of held-out predictions."""

from typing import Any

import numpy as np
import pandas as pd

RESAMPLES = 300
METRICS = {
    "accuracy": "Accuracy",
    "within_one": "Within one class",
    "kappa": "Weighted kappa",
    "spearman": "Spearman",
    "over": "Over-predicted",
    "under": "Under-predicted",
    "coverage": "In the 80% range",
}


def confusion(table: pd.DataFrame, classes: int) -> np.ndarray:
    """A row for each `truth`, and a column for each predicted `class`."""
    pairs = (table["truth"].to_numpy(int) - 1) * classes + table["class"].to_numpy(int) - 1
    return np.bincount(pairs, minlength=classes**2).reshape(classes, classes)


def scores(table: pd.DataFrame, classes: int) -> dict[str, float | None]:
    """Each of METRICS, or None where it is undefined. Kappa has quadratic weights."""
    shares = confusion(table, classes) / len(table)
    error = np.arange(classes) - np.arange(classes)[:, None]
    by_chance = (np.outer(shares.sum(axis=1), shares.sum(axis=0)) * error**2).sum()
    ranks = table[["ratio", "label"]].rank()
    found = {
        "accuracy": shares[error == 0].sum(),
        "within_one": shares[abs(error) <= 1].sum(),
        "kappa": 1 - (shares * error**2).sum() / by_chance if by_chance else None,
        "spearman": ranks["ratio"].corr(ranks["label"]) if ranks.nunique().min() > 1 else None,
        "over": shares[error > 0].sum(),
        "under": shares[error < 0].sum(),
        "coverage": table["label"].between(table["low"], table["high"]).mean(),
    }
    return {name: None if value is None else float(value) for name, value in found.items()}


def scored(name: str, table: pd.DataFrame, classes: int) -> dict[str, Any]:
    """The scores, their 95% intervals from resampling whole groups, and the confusion matrix."""
    groups, rng = list(table.groupby("group").indices.values()), np.random.default_rng(0)
    numbers = table[["truth", "class", "ratio", "label", "low", "high"]]
    picks = rng.integers(len(groups), size=(RESAMPLES, len(groups)))
    samples = (numbers.iloc[np.concatenate([groups[i] for i in pick])] for pick in picks)
    draws = pd.DataFrame([scores(sample, classes) for sample in samples], dtype=float)
    return {
        "name": name,
        "pictures": len(table),
        "folds": int(table["fold"].nunique()),
        "scores": scores(table, classes),
        "intervals": {
            m: draws[m].quantile([0.025, 0.975]).tolist() for m in draws.dropna(axis=1, how="all")
        },
        "confusion": confusion(table, classes).tolist(),
    }
