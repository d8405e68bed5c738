"""The labelled mode: fills the gaps between known cells from imagery and neighbours together."""

import numpy as np
import pandas as pd
from pyproj import Transformer
from scipy.spatial import KDTree

from urbankg.vision.scale import Scale, calibrate

BANDWIDTHS = (300.0, 1_000.0, 3_000.0)
NEIGHBOURS = 96
REACH = 3 * BANDWIDTHS[-1]
"""Metres. A cell with no known one this near is left to its pixels."""


def on_earth(table: pd.DataFrame) -> np.ndarray:
    """(rows, 3) in metres, from `longitude` and `latitude`."""
    lon, lat = table["longitude"].to_numpy(float), table["latitude"].to_numpy(float)
    return np.column_stack(
        Transformer.from_crs(4979, 4978, always_xy=True).transform(lon, lat, 0 * lon)
    )


class GapFiller:
    """Regresses a label on what its pixels say and on its neighbours' labels at three scales.

    `known` has each cell's position, `label`, out-of-fold `ratio` and `fold`. In learning, a cell
    sees only the other folds, so that it lies in a gap as wide as its group.
    """

    def __init__(self, known: pd.DataFrame, scale: Scale) -> None:
        self._scale, self._points = scale, on_earth(known)
        labels, folds = known["label"].to_numpy(), known["fold"].to_numpy()
        self._scores = scale.scores(labels)
        features = np.zeros((len(known), 2 + 3 * len(BANDWIDTHS)))
        for fold in np.unique(folds):
            features[folds == fold] = self._features(known[folds == fold], folds != fold)
        ridge = features.T @ features + np.eye(features.shape[1])
        self._weights = np.linalg.solve(ridge, features.T @ self._scores)
        self._probit = calibrate(features @ self._weights, labels, np.ones(len(labels)))

    def reaches(self, cells: pd.DataFrame) -> np.ndarray:
        return KDTree(self._points).query(np.nan_to_num(on_earth(cells), posinf=0))[0] <= REACH

    def fill(self, cells: pd.DataFrame) -> pd.DataFrame:
        """For cells with a position and a `ratio` from their pixels."""
        slope, intercept, spread = self._probit
        guesses = self._features(cells, np.ones(len(self._points), bool)) @ self._weights
        return self._scale.from_normal(slope * guesses + intercept, spread).set_axis(cells.index)

    def _features(self, cells: pd.DataFrame, seen: np.ndarray) -> np.ndarray:
        own = self._scale.scores(cells["ratio"].to_numpy())
        columns = [own, np.ones(len(own))]
        nearest = np.arange(min(NEIGHBOURS, max(seen.sum(), 1))) + 1
        metres, rows = KDTree(self._points[seen]).query(on_earth(cells), nearest)
        scores = np.append(self._scores[seen], 0)[rows]
        for bandwidth in BANDWIDTHS:
            weight = np.exp(-metres / bandwidth)
            weight /= weight.sum(axis=1, keepdims=True) + 0.5
            support = weight.sum(axis=1)
            columns += [(weight * scores).sum(axis=1), support * own, support]
        return np.column_stack(columns)
