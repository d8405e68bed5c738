"""A snapshot indexed for computing: a sparse matrix per relation and a search per kind."""

from dataclasses import dataclass, fields
from functools import cached_property

import numba
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse

from urbankg.graphml.nearby import Nearby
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
    order, offsets = np.argsort(start, kind="stable"), np.zeros(shape[0] + 1, int)
    offsets[1:] = np.bincount(start, minlength=shape[0]).cumsum()
    matrix = sparse.csr_array((np.ones(len(start)), np.asarray(end)[order], offsets), shape)
    matrix.sum_duplicates()
    return matrix


def lookup(matrix: sparse.csr_array, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Whether each (row, column) is set. For matrices with short rows."""
    return _is_set(matrix.indptr, matrix.indices, *(np.array(a, int) for a in (rows, columns)))


@numba.njit(cache=True)
def _is_set(
    offsets: np.ndarray, indices: np.ndarray, rows: np.ndarray, columns: np.ndarray
) -> np.ndarray:
    found = np.zeros(len(rows), np.bool_)
    for pair in range(len(rows)):
        for entry in range(offsets[rows[pair]], offsets[rows[pair] + 1]):
            found[pair] |= indices[entry] == columns[pair]
    return found


def entries(matrix: sparse.csr_array, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """As `matrix[rows].nonzero()`, at a tenth of the cost for a few rows."""
    starts, ends = matrix.indptr[rows], matrix.indptr[rows + 1]
    row = np.arange(len(rows)).repeat(ends - starts)
    return row, matrix.indices[np.arange(len(row)) + (ends - (ends - starts).cumsum())[row]]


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
        self.degrees = nodes[["longitude", "latitude"]].to_numpy(float)
        self.xyz = on_sphere(*self.degrees.T)
        self._members = nodes.groupby("kind").indices
        self.position = nodes.groupby("kind").cumcount().to_numpy()
        """Each node's place among the members of its kind."""
        self._searches: dict[tuple[str, ...], Nearby] = {}
        self._between: dict[tuple[str, str, str, bool], sparse.csr_array] = {}
        self._into: dict[str, sparse.csr_array] = {}
        self._targets: dict[str, np.ndarray] = {}
        self._all_have: dict[tuple[str, str, bool], bool] = {}
        self._no_links = sparse.csr_array((self.size, self.size))
        self.adjacency = {
            str(relation): self._links(edges["start"].to_numpy(), edges["end"].to_numpy())
            for relation, edges in snapshot.edges.groupby("relation")
        }
        if "IN_CATEGORY" in self.adjacency:
            self.adjacency["HAS_REGION_TYPE"] = self._region_types()

    @classmethod
    def of(cls, snapshot: Snapshot) -> "Graph":
        if "graph" not in snapshot.kept:
            snapshot.kept["graph"] = cls(snapshot)
        return snapshot.kept["graph"]

    @cached_property
    def row(self) -> dict[str, int]:
        return {uid: row for row, uid in enumerate(self.uid)}

    def members(self, kind: str) -> np.ndarray:
        return self._members.get(kind, np.zeros(0, int))

    def kind_of(self, name: str) -> str:
        """The kind that holds a class's nodes: the levels, for PriceLevel."""
        return max(self.schema.classes[name].lineage, key=lambda kind: len(self.members(kind)))

    def roots(self, kind: str) -> Roots:
        """The nodes of a kind as points of no category or brand. A region is in itself."""
        rows = self.members(kind)
        none = np.full(len(rows), -1)
        region = rows if kind == "Region" else self.target("IN_REGION")[rows]
        return Roots(self.xyz[rows], region, none, none, sparse.csr_array((len(rows), self.size)))

    def matrix(self, relation: str) -> sparse.csr_array:
        """(starts, ends) over all nodes; empty if the graph has no such edge."""
        return self.adjacency.get(relation, self._no_links)

    def into(self, relation: str) -> sparse.csr_array:
        """(ends, starts)"""
        if relation not in self._into:
            self._into[relation] = self.matrix(relation).T.tocsr()
        return self._into[relation]

    def between(self, here: str, relation: str, there: str, *, forward: bool) -> sparse.csr_array:
        """A step along a relation, or against it, from the members of one kind to another's."""
        if (key := (here, relation, there, forward)) not in self._between:
            matrix = self.matrix(relation) if forward else self.into(relation)
            self._between[key] = matrix[self.members(here)][:, self.members(there)]
        return self._between[key]

    def starts(self, relation: str, uid: str | None) -> np.ndarray:
        """The start of each of a relation's edges to `uid`, or else of all its edges."""
        into = self.into(relation)
        if uid is None or uid not in self.row:
            return into.indices[: 0 if uid else None]
        return into.indices[into.indptr[self.row[uid]] : into.indptr[self.row[uid] + 1]]

    def target(self, relation: str) -> np.ndarray:
        """Where each node's edge leads, or -1. Of several, the one with the fewest edges to it."""
        if relation not in self._targets:
            start, end = self.matrix(relation).nonzero()
            order = np.lexsort((end, np.bincount(end)[end]))[::-1]
            found = np.full(self.size, -1)
            found[start[order]] = end[order]
            found.flags.writeable, self._targets[relation] = False, found
        return self._targets[relation]

    def all_have(self, kind: str, relation: str, *, valued: bool) -> bool:
        """Whether each node of a kind has such an edge; if `valued`, each that has a quantity."""
        if (key := (kind, relation, valued)) not in self._all_have:
            nodes = self.members(kind)
            nodes = nodes[self.value[nodes] >= 0] if valued else nodes
            self._all_have[key] = bool(np.diff(self.matrix(relation).indptr)[nodes].all())
        return self._all_have[key]

    def nearby(self, *kinds: str) -> Nearby:
        if kinds not in self._searches:
            nodes = np.concatenate([np.zeros(0, int), *map(self.members, kinds)])
            self._searches[kinds] = Nearby(self.xyz, nodes)
        return self._searches[kinds]

    def within(
        self, xyz: np.ndarray, kind: str, metres: float, hidden: sparse.csr_array | None = None
    ) -> tuple[np.ndarray, ...]:
        """Every (point, node, distance) with a node of `kind` no more than `metres` away."""
        search = self.nearby(kind)
        offsets, position, distance = search(xyz, [metres], hidden)
        return np.arange(len(xyz)).repeat(np.diff(offsets)), search.nodes[position], distance

    def near(self, roots: Roots, kind: str, metres: float) -> tuple[np.ndarray, ...]:
        """As `within`, less what is hidden from each root."""
        return self.within(roots.xyz, kind, metres, roots.hidden)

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
