"""Sub-graph feature extraction (Gardner and Mitchell, 2015) as sparse products.

A feature is a sum over the paths of a route, of a weight on each path's last node, or the ratio of
two such sums. The part of a route beyond the root is multiplied out once, from the far end, so a
root costs one row lookup however many paths run through a hub.
"""

from collections import defaultdict
from functools import reduce
from operator import matmul

import numpy as np
from scipy import sparse

from urbankg.graphml.graph import Graph, Roots, lookup
from urbankg.graphml.vocabulary import Feature, Route, Tail

STRONG = 0.5
"""The lift, in log visits, beyond which an anchor is strong or weak."""

# measure: (weight above the line, weight below it, how many average anchors are mixed in)
_RATIOS = {
    "count": ("one", None, 0),
    "total": ("value", None, 0),
    "typical": ("log", "known", 0),
    "lift": ("lift", "known", 2),
    "strong": ("strong", "known", 0),
    "weak": ("weak", "known", 0),
}


class PathFeatures:
    """`lift` has one entry per node, and is NaN except at anchors."""

    def __init__(self, graph: Graph, features: list[Feature], lift: np.ndarray) -> None:
        self._width = len(features)
        groups: dict[tuple[Route, bool], dict[int, Feature]] = defaultdict(dict)
        for column, feature in enumerate(features):
            averaged = bool(feature.route.steps) and _RATIOS[feature.measure][1] is not None
            groups[feature.route._replace(radius=feature.route.radius > 0), averaged][column] = (
                feature
            )
        known = ~np.isnan(graph.value)
        weights = {
            "one": np.ones(graph.size),
            "known": known,
            "value": np.nan_to_num(graph.value),
            "log": np.log1p(np.nan_to_num(graph.value)),
            "lift": np.nan_to_num(lift),
            "strong": lift > STRONG,
            "weak": lift < -STRONG,
        }
        self._groups = [
            _Group(graph, route, members, weights, averaged=averaged)
            for (route, averaged), members in groups.items()
        ]

    def __call__(self, roots: Roots) -> np.ndarray:
        """(roots, features). An average over no nodes is NaN."""
        values = np.empty((len(roots), self._width), np.float32)
        for group in self._groups:
            values[:, group.columns] = group.values(roots)
        return values


class _Group:
    """Features that share a route, or differ only in its radius."""

    def __init__(
        self,
        graph: Graph,
        route: Route,
        features: dict[int, Feature],
        weights: dict[str, np.ndarray],
        *,
        averaged: bool,
    ) -> None:
        self._graph, self._route, self.columns = graph, route, list(features)
        self._radii = sorted({feature.route.radius for feature in features.values()})
        sums: dict[tuple[str, Tail | None], int] = {}
        plan = []
        for feature in features.values():
            above, below, prior = _RATIOS[feature.measure]
            top, bottom = (
                sums.setdefault((n, feature.tail), len(sums)) for n in (above, below or above)
            )
            ring = self._radii.index(feature.route.radius)
            plan.append((ring, top, bottom, prior, below is not None, above == "log"))
        self._plan = np.array(plan).T

        self._members = graph.members(route.kind)
        self._position = np.full(graph.size, -1)
        self._position[self._members] = np.arange(len(self._members))
        self._weights = np.column_stack(
            [(weights[name] * _has(graph, tail))[self._members] for name, tail in sums]
        ).astype(np.float64)
        if not route.radius:
            self._prepare_walk(averaged=averaged)

    def values(self, roots: Roots) -> np.ndarray:
        sums = self._rings(roots) if self._route.radius else self._walk(roots)[:, None]
        ring, top, bottom, prior, is_ratio, is_log = self._plan
        above, below = sums[:, ring, top], sums[:, ring, bottom]
        ratio = np.divide(above, below + prior, np.full_like(above, np.nan), where=below > 1e-9)
        np.expm1(ratio, out=ratio, where=is_log.astype(bool))
        return np.where(is_ratio, ratio, above)

    def _rings(self, roots: Roots) -> np.ndarray:
        """(roots, radii, sums), from one product over the rings between the radii."""
        root, node, distance = self._graph.near(roots, self._route.kind, self._radii[-1])
        if self._route.alike:
            alike = lookup(self._graph.matrix("IN_CATEGORY"), node, roots.category[root])
            root, node, distance = root[alike], node[alike], distance[alike]
        rings = len(self._radii)
        cells = (root * rings + np.searchsorted(self._radii, distance), self._position[node])
        reached = sparse.coo_array(
            (np.ones(len(root)), cells), (len(roots) * rings, len(self._members))
        )
        sums = reached @ self._weights
        return sums.reshape(len(roots), rings, self._weights.shape[1]).cumsum(axis=1)

    def _prepare_walk(self, *, averaged: bool) -> None:
        graph, regions = self._graph, self._graph.members("Region")
        self._start = np.full(graph.size, -1)
        self._start[regions] = np.arange(len(regions))
        hops, here = [sparse.eye_array(len(regions), format="csr")], regions
        for number, step in enumerate(self._route.steps, 1):
            there = self._members if step.kind == self._route.kind else _of_class(graph, step.kind)
            matrix = graph.matrix(step.relation)
            hop = (matrix if step.forward else matrix.T.tocsr())[here][:, there]
            if averaged and number < len(self._route.steps):
                hop = sparse.diags_array(1 / hop.sum(axis=1).clip(min=1)) @ hop
            hops.append(hop)
            here = there
        self._sums = reduce(lambda sums, hop: hop @ sums, reversed(hops), self._weights)
        # The paths to one hidden place are counted by meeting halfway, where a hub is narrow.
        half = (len(hops) + 1) // 2
        self._ahead = reduce(matmul, hops[:half]).tocsr()
        self._behind = reduce(matmul, hops[half:]).T.tocsr() if hops[half:] else None

    def _walk(self, roots: Roots) -> np.ndarray:
        """(roots, sums), less the paths that end on a hidden node."""
        start = self._start[roots.region]
        sums = self._sums[start]
        root, node = roots.hidden.nonzero()
        ends = self._position[node] >= 0
        if self._behind is not None and ends.any():
            root, place = root[ends], self._position[node[ends]]
            paths = (self._ahead[start[root]] * self._behind[place]).sum(axis=1)
            np.subtract.at(sums, root, paths[:, None] * self._weights[place])
        return sums.round(9)  # The subtraction leaves dust where the answer is zero.


def _of_class(graph: Graph, name: str) -> np.ndarray:
    """The nodes of the kind that holds a class: the levels, for PriceLevel."""
    lineage = graph.schema.classes[name].lineage
    return max(map(graph.members, lineage), key=len)


def _has(graph: Graph, tail: Tail | None) -> np.ndarray | float:
    if tail is None:
        return 1.0
    ends = np.ones(graph.size) if tail.uid is None else (graph.uid == tail.uid).astype(float)
    return graph.matrix(tail.relation) @ ends
