"""The existing stores whose surroundings are most like a site's, and whether any is."""

from collections.abc import Callable

import numpy as np

from urbankg.graphml.graph import Roots
from urbankg.graphml.sites.results import Comparable
from urbankg.graphml.sites.view import View

LISTED = 3
USUAL_SHARE, SLACK = 0.98, 1.1
"""A site is unusual if it is SLACK times as far from the stores as this share are from the rest."""
_SAMPLE = 2_000


class Similar:
    """Compares points in a space where each input counts by its weight in the model."""

    def __init__(self, stores: np.ndarray) -> None:
        self._stores = stores.astype(float)
        self._squares = (self._stores**2).sum(axis=1)
        sample = stores[:: len(stores) // _SAMPLE + 1]
        others = np.sort(self._distances(sample), axis=1)[:, 1 : LISTED + 1]
        self._limit = SLACK * np.quantile(others.mean(axis=1), USUAL_SHARE) if others.size else 0.0

    def __call__(self, sites: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each site's nearest stores by position, nearest first, and whether it is unusual."""
        distances = self._distances(sites)
        nearest = np.argsort(distances, axis=1, kind="stable")[:, :LISTED]
        return nearest, np.take_along_axis(distances, nearest, axis=1).mean(axis=1) > self._limit

    def _distances(self, points: np.ndarray) -> np.ndarray:
        points = points.astype(float)
        squares = (points**2).sum(axis=1)[:, None] + self._squares - 2 * points @ self._stores.T
        return np.sqrt(squares.clip(min=0))


class Comparables:
    """Among the stores that a model learnt from, or else all the category's."""

    def __init__(self, view: View, surroundings: Callable[[Roots], np.ndarray]) -> None:
        rows = np.flatnonzero(view.is_example if view.is_example.any() else view.is_store)
        nodes = view.graph.nodes.iloc[rows]
        table = nodes[["uid", "name", "longitude", "latitude", view.column]]
        self._stores = [
            Comparable(*row) for row in table.astype(object).where(table.notna(), None).to_numpy()
        ]
        self._sizes = nodes["size"].min(), nodes["size"].max()
        self._similar = Similar(surroundings(view.stores(rows))) if len(rows) else None

    def __call__(
        self, surroundings: np.ndarray, size: np.ndarray
    ) -> tuple[list[list[Comparable]], np.ndarray]:
        """Each site's nearest stores, and whether it or its `size` is unusual."""
        if not self._similar:
            return [[] for _ in surroundings], np.ones(len(surroundings), bool)
        nearest, unusual = self._similar(surroundings)
        unusual |= (size < self._sizes[0]) | (size > self._sizes[1])
        return [[self._stores[position] for position in row] for row in nearest], unusual
