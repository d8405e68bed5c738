"""A snapshot indexed for computing: a sparse matrix per relation and a search tree per kind."""

from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.spatial import KDTree

from urbankg.graphml.snapshot import Snapshot
from urbankg.ontology.region_types import region_types

EARTH_RADIUS = 6_378_140.0
"""In metres, as Neo4j's `point.distance` has it, so that Cypher finds the same neighbours."""


def on_sphere(longitude: ArrayLike, latitude: ArrayLike) -> np.ndarray:
    """(n, 3) in metres. Up to 2 km, straight lines are within 0.01 mm of great circles."""
    lon, lat = np.radians(np.asarray(longitude)), np.radians(np.asarray(latitude))
    return EARTH_RADIUS * np.column_stack(
        [np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)]
    )


def links(start: np.ndarray, end: np.ndarray, shape: tuple[int, int]) -> sparse.csr_array:
    return sparse.csr_array((np.ones(len(start)), (start, end)), shape=shape)


def lookup(matrix: sparse.csr_array, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Whether each (row, column) is set."""
    return matrix[rows, columns] > 0 if len(rows) else np.zeros(0, bool)


@dataclass(frozen=True)
class Roots:
    """Points to compute features for. They need not be in the graph; links are node rows or -1."""

    xyz: np.ndarray
    region: np.ndarray
    category: np.ndarray
    brand: np.ndarray
    hidden: sparse.csr_array
    """(roots, nodes): things that a root must know nothing of, such as the store that it is."""

    def __len__(self) -> int:
        return len(self.xyz)

    def __getitem__(self, rows: np.ndarray | slice) -> "Roots":
        return Roots(*(getattr(self, part.name)[rows] for part in fields(self)))


class Graph:
    def __init__(self, snapshot: Snapshot) -> None:
        nodes = snapshot.nodes
        self.schema, self.nodes, self.size = snapshot.schema, nodes, len(nodes)
        self.uid, self.kind = nodes["uid"].to_numpy(), nodes["kind"].to_numpy()
        self.names, self.value = nodes["name"].to_numpy(), nodes["value"].to_numpy()
        self.xyz = on_sphere(nodes["longitude"], nodes["latitude"])
        self._members = nodes.groupby("kind").indices
        self._trees: dict[str, KDTree] = {}
        self._no_links = sparse.csr_array((self.size, self.size))
        self.adjacency = {
            str(relation): self._links(edges["start"].to_numpy(), edges["end"].to_numpy())
            for relation, edges in snapshot.edges.groupby("relation")
        }
        if "IN_CATEGORY" in self.adjacency:
            self.adjacency["HAS_REGION_TYPE"] = self._region_types()

    @cached_property
    def row(self) -> dict[str, int]:
        return {uid: row for row, uid in enumerate(self.uid)}

    def members(self, kind: str) -> np.ndarray:
        return self._members.get(kind, np.zeros(0, int))

    def roots(self, kind: str) -> Roots:
        """The nodes of a kind as points of no category or brand. A region is in itself."""
        rows = self.members(kind)
        none = np.full(len(rows), -1)
        region = rows if kind == "Region" else self.target("IN_REGION")[rows]
        return Roots(self.xyz[rows], region, none, none, sparse.csr_array((len(rows), self.size)))

    def matrix(self, relation: str) -> sparse.csr_array:
        """(starts, ends) over all nodes; empty if the graph has no such edge."""
        return self.adjacency.get(relation, self._no_links)

    def target(self, relation: str) -> np.ndarray:
        """Where each node's edge leads, or -1. Of several, the one with the fewest edges to it."""
        start, end = self.matrix(relation).nonzero()
        order = np.lexsort((end, np.bincount(end)[end]))[::-1]
        found = np.full(self.size, -1)
        found[start[order]] = end[order]
        return found

    def tree(self, kind: str) -> KDTree:
        if kind not in self._trees:
            self._trees[kind] = KDTree(self.xyz[self.members(kind)])
        return self._trees[kind]

    def within(self, xyz: np.ndarray, kind: str, metres: float) -> tuple[np.ndarray, ...]:
        """Every (point, node, distance) with a node of `kind` no more than `metres` away."""
        pairs = KDTree(xyz).sparse_distance_matrix(self.tree(kind), metres, output_type="ndarray")
        return pairs["i"], self.members(kind)[pairs["j"]], pairs["v"]

    def near(self, roots: Roots, kind: str, metres: float) -> tuple[np.ndarray, ...]:
        """As `within`, less what is hidden from each root."""
        root, node, distance = self.within(roots.xyz, kind, metres)
        if kind not in self.kind[roots.hidden.indices]:
            return root, node, distance
        seen = ~lookup(roots.hidden, root, node)
        return root[seen], node[seen], distance[seen]

    def _links(self, start: np.ndarray, end: np.ndarray) -> sparse.csr_array:
        return links(start, end, (self.size, self.size))

    def _region_types(self) -> sparse.csr_array:
        """Worked out afresh, because the stored types count held-out places too."""
        regions, categories = self.members("Region"), self.members("Category")
        tops = categories[self.target("SUBCATEGORY_OF")[categories] < 0]
        tops = tops[pd.Index(self.uid[tops]).argsort()]
        counts = (self.matrix("IN_REGION").T @ self.matrix("IN_CATEGORY"))[regions][:, tops]
        types = region_types(
            counts.toarray(), self.matrix("HAS_NEIGHBOUR_REGION")[regions][:, regions]
        )
        return self._links(regions[types >= 0], tops[types[types >= 0]])
