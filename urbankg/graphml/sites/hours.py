"""How a site's visits spread over the hours of the day.

    share(h) is proportional to category(h) * chain(h)^a * near(h)^b * around(h)^c

`category` is the category's own spread, drawn towards its parent's. Each of the others is how far
those places exceed, at that hour, what their categories would lead one to expect.
"""

import numpy as np
import pandas as pd
from scipy import ndimage, optimize
from scipy.special import log_softmax

from urbankg.graphml.graph import Roots, entries, links, lookup
from urbankg.graphml.sites.view import View

MIN_VISITS = 200
RADII = (150, 600)
PRIOR = 20.0
"""How many visits' worth of weight a category gives its parent, and a site the expected."""
SHARP = 300.0
FITTED_PLACES = 4_000


def _visits_by_hour(view: View) -> np.ndarray:
    """(places, 24)"""
    graph, hours = view.graph, view.graph.nodes["hours"].dropna()
    counts = np.zeros((len(graph.members("Place")), 24))
    counts[graph.position[hours.index]] = np.reshape(hours.tolist(), (-1, 24))
    return counts


class Hours:
    def __init__(self, view: View, counts: np.ndarray) -> None:
        self._view, self._counts, graph = view, counts, view.graph
        self._places, categories = graph.members("Place"), graph.members("Category")
        # By the square root of its visits, so that an airport does not speak for its whole street.
        seen = counts / np.sqrt(counts.sum(axis=1, keepdims=True)).clip(min=1)
        self._city = city = (_smoothed(seen.sum(axis=0)) + 1) / (seen.sum() + 24)
        sums = _smoothed(graph.between("Category", "IN_CATEGORY", "Place", forward=False) @ seen)
        self._usual = np.tile(city, (len(categories), 1))
        for _ in range(3):  # The hierarchy's depth
            pooled = sums + PRIOR * self.usual(graph.target("SUBCATEGORY_OF")[categories])
            self._usual = pooled / pooled.sum(axis=1, keepdims=True)
        expected = seen.sum(axis=1, keepdims=True) * self.usual(view.category_of[self._places])
        self._pairs = np.hstack([seen, expected])

        timed = np.random.default_rng(0).permutation(np.flatnonzero(counts.any(axis=1)))
        roots, observed = (
            view.stores(self._places[timed[:FITTED_PLACES]]),
            seen[timed[:FITTED_PLACES]],
        )
        base, ratios = np.log(self.usual(roots.category)), self._log_ratios(roots)
        self._powers = optimize.minimize(
            lambda powers: -np.sum(observed * log_softmax(base + ratios @ powers, axis=1)),
            np.zeros(ratios.shape[-1]),
            bounds=[(0, 1.5)] * ratios.shape[-1],
        ).x

    @classmethod
    def of(cls, view: View) -> "Hours | None":
        """None unless enough visits have times."""
        counts = _visits_by_hour(view)
        return cls(view, counts) if counts.sum() >= MIN_VISITS else None

    def usual(self, categories: np.ndarray) -> np.ndarray:
        """(categories, 24): the shares of each, by its row, and the whole city's for -1."""
        position = np.where(categories >= 0, self._view.graph.position[categories], -1)
        return np.vstack([self._usual, self._city])[position]

    def __call__(self, roots: Roots) -> np.ndarray:
        """(roots, 24), each row adding up to 1."""
        logs = np.log(self.usual(roots.category)) + self._log_ratios(roots) @ self._powers
        return np.exp(log_softmax(logs, axis=1))

    def ranges(self, stores: pd.DataFrame) -> np.ndarray:
        """(2, 24): from an hour's log score to the ends of its 80% range.

        `stores` have a `uid`, their `actual` visits, and a `score` from a model that had not seen
        them.
        """
        rows = pd.Index(self._view.graph.uid[self._places]).get_indexer(stores.get("uid", []))
        timed = (rows >= 0) & self._counts[rows].any(axis=1)
        if not timed.any():
            return np.full((2, 24), np.nan)
        counts, stores = self._counts[rows[timed]], stores[timed]
        actual = stores[["actual"]].to_numpy() * counts / counts.sum(axis=1, keepdims=True)
        expected = stores[["score"]].to_numpy() * self(self._view.stores(self._places[rows[timed]]))
        low, high = np.quantile(np.log1p(actual) - np.log1p(expected), [0.1, 0.9], axis=0)
        return np.stack([low.clip(max=0), high.clip(min=0)])

    def _log_ratios(self, roots: Roots) -> np.ndarray:
        """(roots, 24, the chain and each radius)"""
        graph = self._view.graph
        root, branch = entries(graph.into("HAS_BRAND"), roots.brand.clip(min=0))
        counted = (roots.brand[root] >= 0) & ~lookup(roots.hidden, root, branch)
        near, place, metres = graph.near(roots, "Place", RADII[-1])
        groups = [
            (root[counted], branch[counted]),
            *((near[metres <= r], place[metres <= r]) for r in RADII),
        ]
        shape = len(roots), len(self._places)
        sums = np.stack(
            [links(a, graph.position[b], shape) @ self._pairs for a, b in groups], axis=1
        )
        seen, expected = (
            _smoothed(part) + PRIOR * self._city for part in np.split(sums, 2, axis=2)
        )
        return np.log(seen / expected).swapaxes(1, 2)


def _smoothed(counts: np.ndarray) -> np.ndarray:
    """Each hour shares with the two beside it: the more, the fewer the visits."""
    share = SHARP / (SHARP + counts.sum(axis=-1, keepdims=True))
    return share * ndimage.convolve1d(counts, [0.25, 0.5, 0.25], mode="wrap") + (1 - share) * counts
