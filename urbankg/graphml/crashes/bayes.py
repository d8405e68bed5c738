"""Empirical Bayes, as in the Highway Safety Manual: a site's own record, weighed against a
model."""

import numpy as np
import pandas as pd
import xgboost
from scipy.optimize import minimize_scalar
from scipy.special import gammaln

from urbankg.graphml.boosting import grow_trees

FOLDS, TREES = 4, 150
SHARE_PRIOR = 50.0
"""How many crashes' worth of weight a road class gives the whole city's mix of severities."""
_BOOSTING = {
    "objective": "count:poisson",
    "eta": 0.06,
    "max_depth": 5,
    "min_child_weight": 20,
    "subsample": 0.7,
    "colsample_bynode": 0.4,
    "max_delta_step": 0.7,
    "max_bin": 64,
}


def block_folds(xyz: np.ndarray, metres: float) -> np.ndarray:
    """A fold for each point, by blocks of that size or of a sixth of the city's."""
    size = np.clip(np.ptp(xyz, axis=0).max() / 6, 1, metres)
    block = np.unique(xyz // size, axis=0, return_inverse=True)[1].ravel()
    return np.random.default_rng(0).permutation(block.max() + 1)[block] % FOLDS


def predict(
    features: np.ndarray, observed: np.ndarray, exposure: np.ndarray, xyz: np.ndarray
) -> np.ndarray:
    """The crashes usual at sites like each, from trees that never saw its block of the city."""
    folds = block_folds(xyz, 1_000)
    # Crashes gather at a segment's ends, so they grow more slowly than its length.
    margin = np.log(np.sqrt(exposure) * observed.sum() / np.sqrt(exposure).sum())
    predicted = np.exp(margin)
    for held in folds == np.unique(folds)[:, None]:
        if observed[~held].any():
            data = xgboost.DMatrix(features[~held], observed[~held], base_margin=margin[~held])
            trees = grow_trees(_BOOSTING, data, TREES)
            predicted[held] = trees.inplace_predict(features[held], base_margin=margin[held])
    return predicted * observed.sum() / predicted.sum()


def expect(observed: np.ndarray, predicted: np.ndarray, k: float) -> np.ndarray:
    weight = 1 / (1 + k * predicted)
    return weight * predicted + (1 - weight) * observed


def severity_shares(observed: np.ndarray, kinds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From (sites, severities) counts: the mix usual for each site's kind, and its own.

    Its own is drawn towards the usual one, as far as a Dirichlet-multinomial fit says.
    """
    pooled = pd.DataFrame(observed).groupby(kinds).transform("sum").to_numpy()
    pooled = pooled + SHARE_PRIOR * observed.sum(axis=0) / observed.sum()
    usual, totals = pooled / pooled.sum(axis=1, keepdims=True), observed.sum(axis=1)
    counts, shares = observed[totals > 1], usual[totals > 1]

    def cost(log_weight: float) -> float:
        weight = np.exp(log_weight)
        cells = gammaln(counts + weight * shares) - gammaln(weight * shares)
        return (gammaln(counts.sum(axis=1) + weight) - gammaln(weight)).sum() - cells.sum()

    weight = np.exp(minimize_scalar(cost, bounds=(0, 8)).x)
    return usual, (observed + weight * usual) / (totals[:, None] + weight)
