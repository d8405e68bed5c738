"""How a site's visits spread over the hours of the day.

    share(h) is proportional to category(h) * chain(h)^a * near(h)^b * around(h)^c

`category` is the category's own spread, drawn towards its parent's. Each of the others is how far
those places exceed, at that hour, what their categories would lead one to expect.
"""

import numpy as np
import pandas as pd
from scipy import ndimage, optimize, sparse
from scipy.special import log_softmax

from urbankg.graphml.graph import Roots, links
from urbankg.graphml.sites.view import View

MIN_VISITS = 200
RADII = (150, 600)
PRIOR = 20.0
"""How many visits' worth of weight a category gives its parent, and a site the expected."""
SHARP = 300.0
FITTED_PLACES = 4_000


def _visits_by_hour(view: View) -> np.ndarray:
    """(nodes, 24)"""
    hours, counts = view.graph.nodes["hours"].dropna(), np.zeros((view.graph.size, 24))
    counts[hours.index] = np.reshape(hours.tolist(), (-1, 24))
    return counts


class Hours:
    def __init__(self, view: View, counts: np.ndarray) -> None:
        self._view, self._counts, graph = view, counts, view.graph
        # By the square root of its visits, so that an airport does not speak for its whole street.
        self._seen = seen = counts / np.sqrt(counts.sum(axis=1, keepdims=True)).clip(min=1)
        self._city = city = (_smoothed(seen.sum(axis=0)) + 1) / (seen.sum() + 24)
        sums, parent = (
            _smoothed(graph.matrix("IN_CATEGORY").T @ seen),
            graph.target("SUBCATEGORY_OF"),
        )
        self.usual = np.tile(city, (graph.size, 1))
        """(nodes, 24): for a category's row, its shares."""
        for _ in range(3):  # The hierarchy's depth
            pooled = sums + PRIOR * np.where(parent[:, None] >= 0, self.usual[parent], city)
            self.usual = pooled / pooled.sum(axis=1, keepdims=True)
        expected = seen.sum(axis=1, keepdims=True) * self.usual[view.category_of]
        self._pairs = np.hstack([seen, expected])
        self._branches = graph.matrix("HAS_BRAND").T.tocsr()

        timed = np.random.default_rng(0).permutation(np.flatnonzero(counts.any(axis=1)))
        roots, observed = view.stores(timed[:FITTED_PLACES]), seen[timed[:FITTED_PLACES]]
        base, ratios = np.log(self.usual[roots.category]), self._log_ratios(roots)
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

    def __call__(self, roots: Roots) -> np.ndarray:
        """(roots, 24), each row adding up to 1."""
        logs = np.log(self.usual[roots.category]) + self._log_ratios(roots) @ self._powers
        return np.exp(log_softmax(logs, axis=1))

    def ranges(self, stores: pd.DataFrame) -> np.ndarray:
        """(2, 24): from an hour's log score to the ends of its 80% range.

        `stores` have a `uid`, their `actual` visits, and a `score` from a model that had not seen
        them.
        """
        rows = pd.Index(self._view.graph.uid).get_indexer(stores.get("uid", []))
        timed = (rows >= 0) & self._counts[rows].any(axis=1)
        if not timed.any():
            return np.full((2, 24), np.nan)
        counts, stores = self._counts[rows[timed]], stores[timed]
        actual = stores[["actual"]].to_numpy() * counts / counts.sum(axis=1, keepdims=True)
        expected = stores[["score"]].to_numpy() * self(self._view.stores(rows[timed]))
        low, high = np.quantile(np.log1p(actual) - np.log1p(expected), [0.1, 0.9], axis=0)
        return np.stack([low.clip(max=0), high.clip(min=0)])

    def _log_ratios(self, roots: Roots) -> np.ndarray:
        """(roots, 24, the chain and each radius)"""
        root, place, metres = self._view.graph.near(roots, "Place", RADII[-1])
        chain = sparse.diags_array((roots.brand >= 0).astype(float)) @ self._branches[roots.brand]
        groups = [chain - chain * roots.hidden]
        groups += [links(root[metres <= r], place[metres <= r], roots.hidden.shape) for r in RADII]
        sums = np.stack([group @ self._pairs for group in groups], axis=1)
        seen, expected = (
            _smoothed(part) + PRIOR * self._city for part in np.split(sums, 2, axis=2)
        )
        return np.log(seen / expected).swapaxes(1, 2)


def _smoothed(counts: np.ndarray) -> np.ndarray:
    """Each hour shares with the two beside it: the more, the fewer the visits."""
    share = SHARP / (SHARP + counts.sum(axis=-1, keepdims=True))
    return share * ndimage.convolve1d(counts, [0.25, 0.5, 0.25], mode="wrap") + (1 - share) * counts
