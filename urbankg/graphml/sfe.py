"""Sub-graph feature extraction (Gardner and Mitchell, 2015) as sparse products.

A feature is a sum over the paths of a route, of a weight on each path's last node, or the ratio of
two such sums. The part of a route beyond the root is multiplied out once, from the far end, so a
root costs one row lookup however many paths run through a hub.
"""

from collections import defaultdict
from functools import cached_property, reduce
from operator import matmul
from typing import NamedTuple

import numpy as np
from scipy import sparse

from urbankg.graphml.graph import Graph, Roots, entries, lookup
from urbankg.graphml.products import product
from urbankg.graphml.vocabulary import Feature, Route, Tail

STRONG = 0.5
"""The lift, in log visits, beyond which an anchor is strong or weak."""
CHUNK = 1_000
"""Roots searched around at once, which bounds the memory for their neighbours."""

# measure: (weight above the line, weight below it, how many average anchors are mixed in)
_RATIOS = {
    "count": ("one", None, 0),
    "total": ("value", None, 0),
    "typical": ("log", "known", 0),
    "lift": ("lift", "known", 2),
    "strong": ("strong", "known", 0),
    "weak": ("weak", "known", 0),
}


class _Sum(NamedTuple):
    route: Route
    averaged: bool
    """Whether a walk splits evenly at each step but its last."""
    weight: str
    tail: Tail | None


class PathFeatures:
    """`lift` has one entry per node, and is NaN except at anchors."""

    def __init__(self, graph: Graph, features: list[Feature], lift: np.ndarray) -> None:
        ratios = [_RATIOS[feature.measure] for feature in features]
        parts = [
            [
                _Sum(route, bool(route.steps and below), name, tail)
                for name in (above, below or above)
            ]
            for (route, _, tail), (above, below, _) in zip(features, ratios, strict=True)
        ]
        groups: dict[tuple[str, bool], list[_Sum]] = defaultdict(list)
        for part in dict.fromkeys(part for pair in parts for part in pair):
            groups[part.route.kind, part.route.radius > 0].append(part)
        self._groups = [
            (_Rings if is_near else _Walks)(graph, kind, sums, lift)
            for (kind, is_near), sums in groups.items()
        ]
        column = {part: n for n, part in enumerate(p for group in self._groups for p in group.sums)}
        self._is_ratio = np.flatnonzero([bool(below) for _, below, _ in ratios])
        self._above = np.array([column[above] for above, _ in parts], int)
        self._below = np.array([column[parts[n][1]] for n in self._is_ratio], int)
        self._prior = np.array([ratios[n][2] for n in self._is_ratio])
        self._is_log = np.array([ratios[n][0] == "log" for n in self._is_ratio], bool)

    def __call__(self, roots: Roots) -> np.ndarray:
        """(roots, features). An average over no nodes is NaN."""
        values = np.empty((len(roots), len(self._above)), np.float32)
        for start in range(0, len(roots) if self._groups else 0, CHUNK):
            part = roots[start : start + CHUNK] if len(roots) > CHUNK else roots
            sums = np.concatenate([group(part) for group in self._groups], axis=1)
            found, below = sums.take(self._above, axis=1), sums.take(self._below, axis=1)
            ratio = found[:, self._is_ratio] / np.where(below > 1e-9, below + self._prior, np.nan)
            found[:, self._is_ratio] = np.expm1(ratio, out=ratio, where=self._is_log)
            values[start : start + CHUNK] = found
        return values


class _Rings:
    """Sums over the nodes of one kind near each root: one product over the rings between radii."""

    def __init__(self, graph: Graph, kind: str, sums: list[_Sum], lift: np.ndarray) -> None:
        self._nearby, self._categories = graph.nearby(kind), graph.matrix("IN_CATEGORY")
        self._radii = sorted({part.route.radius for part in sums})
        self.sums = sorted(sums, key=lambda part: part.route.alike)
        self._plans = {}
        for alike in sorted({part.route.alike for part in sums}):
            own = [part for part in self.sums if part.route.alike == alike]
            weights, columns = _weights(graph, self._nearby.nodes, own, lift)
            rings = np.searchsorted(self._radii, [part.route.radius for part in own])
            self._plans[alike] = weights, rings * weights.shape[1] + columns

    def __call__(self, roots: Roots) -> np.ndarray:
        offsets, position, _ = self._nearby(roots.xyz, self._radii, roots.hidden)
        rings, found = len(self._radii), []
        for alike, (weights, cells) in self._plans.items():
            counted = np.ones(len(position))
            if alike:
                category = roots.category.repeat(np.diff(offsets[::rings]))
                counted *= lookup(self._categories, self._nearby.nodes[position], category)
            shape = len(roots) * rings, len(weights)
            sums = product(sparse.csr_array((counted, position, offsets), shape), weights)
            sums = sums.reshape(len(roots), rings, -1)
            for ring in range(1, rings):
                sums[:, ring] += sums[:, ring - 1]
            found.append(sums.reshape(len(roots), -1).take(cells, axis=1))
        return np.concatenate(found, axis=1)


class _Walks:
    """Sums over the nodes of one kind that steps reach from each root's region."""

    def __init__(self, graph: Graph, kind: str, sums: list[_Sum], lift: np.ndarray) -> None:
        self._graph, self._kind = graph, kind
        routes: dict[tuple[Route, bool], list[_Sum]] = defaultdict(list)
        for part in sums:
            routes[part.route, part.averaged].append(part)
        self.sums = [part for own in routes.values() for part in own]
        self._route_of = np.arange(len(routes)).repeat(list(map(len, routes.values())))
        self._hops = [_hops(graph, route, averaged=averaged) for route, averaged in routes]
        self._weights, self._columns = _weights(graph, graph.members(kind), self.sums, lift)
        ends = (self._weights[:, self._columns[self._route_of == n]] for n in range(len(routes)))
        self._totals = np.column_stack(
            [
                reduce(
                    lambda sums, hop: product(hop, sums), reversed(hops), np.ascontiguousarray(end)
                )
                for hops, end in zip(self._hops, ends, strict=True)
            ]
        )

    def __call__(self, roots: Roots) -> np.ndarray:
        """Less the paths that end on a hidden node."""
        graph, start = self._graph, self._graph.position[roots.region]
        sums = self._totals[start]
        if roots.hidden.nnz and (ends := graph.kind[roots.hidden.indices] == self._kind).any():
            root, node = entries(roots.hidden, np.arange(len(roots)))
            root, end = root[ends], graph.position[node[ends]]
            ahead, behind, route = self._halves
            paths = (ahead[start[root]] * behind[end]) @ route
            np.subtract.at(
                sums, root, paths[:, self._route_of] * self._weights[end][:, self._columns]
            )
        return sums.round(9)  # The subtraction leaves dust where the answer is zero.

    @cached_property
    def _halves(self) -> tuple[sparse.csr_array, sparse.csr_array, np.ndarray]:
        """The paths to one node are counted by meeting halfway, where a hub is narrow. All the
        routes' halves stand side by side, and the last part marks each column's route."""
        first = sparse.eye_array(len(self._totals), format="csr")
        last = sparse.eye_array(len(self._weights), format="csr")
        ahead = [reduce(matmul, hops[: len(hops) // 2], first) for hops in self._hops]
        behind = [reduce(matmul, [*hops[len(hops) // 2 :], last]).T for hops in self._hops]
        route = np.eye(len(ahead)).repeat([half.shape[1] for half in ahead], axis=0)
        return sparse.hstack(ahead, "csr"), sparse.hstack(behind, "csr"), route


def _hops(graph: Graph, route: Route, *, averaged: bool) -> list[sparse.csr_array]:
    hops, here = [], "Region"
    for number, step in enumerate(route.steps, 1):
        there = step.kind if step.kind == route.kind else graph.kind_of(step.kind)
        hop = graph.between(here, step.relation, there, forward=step.forward)
        if averaged and number < len(route.steps):
            hop = sparse.diags_array(1 / hop.sum(axis=1).clip(min=1)) @ hop
        hops.append(hop)
        here = there
    return hops


def _weights(
    graph: Graph, nodes: np.ndarray, sums: list[_Sum], lift: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """(nodes, distinct weights), and the column of each sum."""
    value, lift = graph.value[nodes], lift[nodes]
    named = {
        "one": lambda: np.ones(len(nodes)),
        "known": lambda: ~np.isnan(value),
        "value": lambda: np.nan_to_num(value),
        "log": lambda: np.log1p(np.nan_to_num(value)),
        "lift": lambda: np.nan_to_num(lift),
        "strong": lambda: lift > STRONG,
        "weak": lambda: lift < -STRONG,
    }
    of_nodes = {name: named[name]() for name in {part.weight for part in sums}}
    position = np.full(graph.size, -1)
    position[nodes] = np.arange(len(nodes))
    distinct: dict[tuple[str, Tail | None], int] = {}
    columns = [distinct.setdefault((part.weight, part.tail), len(distinct)) for part in sums]
    weights = np.zeros((len(nodes), len(distinct)))
    for column, (name, tail) in enumerate(distinct):
        if tail is None:
            weights[:, column] = of_nodes[name]
        else:
            rows = position[graph.starts(tail.relation, tail.uid)]
            np.add.at(weights[:, column], rows[rows >= 0], of_nodes[name][rows[rows >= 0]])
    return weights, np.array(columns)
