"""The existing stores whose surroundings are most like a site's, and whether any is."""

import numpy as np

LISTED = 3
USUAL_SHARE, SLACK = 0.98, 1.1
"""A site is unusual if it is SLACK times as far from the stores as this share are from the rest."""
_SAMPLE = 2_000


class Similar:
    """Compares points in a space where each input counts by its weight in the model."""

    def __init__(self, stores: np.ndarray) -> None:
        self._stores = stores
        sample = stores[:: len(stores) // _SAMPLE + 1]
        others = np.sort(_distances(sample, stores), axis=1)[:, 1 : LISTED + 1]
        self._limit = SLACK * np.quantile(others.mean(axis=1), USUAL_SHARE) if others.size else 0.0

    def __call__(self, sites: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each site's nearest stores by position, nearest first, and whether it is unusual."""
        distances = _distances(sites, self._stores)
        nearest = np.argsort(distances, axis=1, kind="stable")[:, :LISTED]
        return nearest, np.take_along_axis(distances, nearest, axis=1).mean(axis=1) > self._limit


def _distances(points: np.ndarray, stores: np.ndarray) -> np.ndarray:
    points, stores = points.astype(float), stores.astype(float)
    squares = (points**2).sum(axis=1)[:, None] + (stores**2).sum(axis=1) - 2 * points @ stores.T
    return np.sqrt(squares.clip(min=0))
