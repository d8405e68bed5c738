"""The paper's six manual features."""

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from urbankg.graphml.graph import Roots, entries, lookup
from urbankg.graphml.sites.view import View

MANUAL = ("transit", "price", "category_popularity", "competition", "area_popularity")
"""The five that are numbers. The sixth, the region's function, is one-hot."""
NEAREST_PRICES, PRICE_METRES = 5, 2_000


class ManualFeatures:
    """`known` marks the places whose visits may enter a city-wide mean."""

    def __init__(self, view: View, functions: list[str], known: np.ndarray) -> None:
        self._view, graph = view, view.graph
        self.function_of = graph.target("HAS_REGION_TYPE")
        self._functions = np.array([graph.row.get(uid, -2) for uid in functions])
        self._stations = np.bincount(view.region_of[graph.members("Station")], minlength=graph.size)
        places = sparse.diags_array((graph.kind == "Place").astype(float))
        self._places = (places @ graph.matrix("IN_REGION")).T.tocsr()
        self._known = known
        # (functions, places): the places whose mean is a category's popularity under a function.
        # There is a row even where no region has a function.
        used = np.union1d(self.function_of[self.function_of >= 0], 0)
        self._function_row = np.searchsorted(used, self.function_of)
        peers = (
            graph.into("HAS_REGION_TYPE")[used]
            @ self._places
            @ sparse.diags_array(known.astype(float))
        )
        members = graph.matrix("IN_CATEGORY")[:, graph.members("Category")]
        self._counts = (peers @ members).toarray()
        self._visits = (peers @ sparse.diags_array(np.nan_to_num(graph.value)) @ members).toarray()
        prices = graph.members("PriceObservation")
        self._prices, self._price_tree = (
            np.append(graph.value[prices], np.nan),
            KDTree(graph.xyz[prices]),
        )

    def __call__(self, roots: Roots) -> tuple[np.ndarray, np.ndarray]:
        """(roots, 5) in the order of MANUAL, and (roots, functions)."""
        graph, count = self._view.graph, len(roots)
        root, place = entries(self._places, roots.region)
        seen = ~lookup(roots.hidden, root, place)
        root, place = root[seen], place[seen]
        rivals = lookup(graph.matrix("IN_CATEGORY"), place, roots.category[root])
        numbers = [
            self._stations[roots.region],
            self._price(roots),
            self._category_popularity(roots),
            np.bincount(root, rivals, count) / np.bincount(root, minlength=count).clip(min=1),
            np.bincount(root, np.nan_to_num(graph.value[place]), count),
        ]
        function = self.function_of[roots.region][:, None] == self._functions
        return np.column_stack(numbers).astype(np.float32), function.astype(np.float32)

    def _price(self, roots: Roots) -> np.ndarray:
        prices = self._prices
        _, nearest = self._price_tree.query(
            roots.xyz, NEAREST_PRICES, distance_upper_bound=PRICE_METRES
        )
        return _mean(np.nansum(prices[nearest], axis=1), (nearest < len(prices) - 1).sum(axis=1))

    def _category_popularity(self, roots: Roots) -> np.ndarray:
        graph, function = self._view.graph, self.function_of[roots.region]
        root, place = entries(roots.hidden, np.arange(len(roots)))
        counted = self._known[place] & (
            self.function_of[self._view.region_of[place]] == function[root]
        )
        counted &= lookup(graph.matrix("IN_CATEGORY"), place, roots.category[root])
        root, place = root[counted], place[counted]
        cell = (
            self._function_row[roots.region],
            np.where(roots.category >= 0, graph.position[roots.category], 0),
        )
        visits = self._visits[cell] - np.bincount(root, graph.value[place], len(roots))
        stores = self._counts[cell] - np.bincount(root, minlength=len(roots))
        return _mean(visits, stores * (function >= 0) * (roots.category >= 0))


def _mean(total: np.ndarray, count: np.ndarray) -> np.ndarray:
    return np.divide(total, count, out=np.full(len(total), np.nan), where=count > 0)
