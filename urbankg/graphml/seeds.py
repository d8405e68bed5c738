"""Where a subgraph starts: its root's region and category, and the nearest nodes of each kind."""

import numba
import numpy as np
import pandas as pd

from urbankg.graphml.graph import Graph, Roots
from urbankg.graphml.vocabulary import located_kinds

GAMMA = 300.0
NEAREST_PLACES, NEAREST_OTHERS = 12, 3
FAR = 1e9
"""The length of an edge that is no distance."""


class Seeds:
    """`rank` is each node's place in the canonical order, which settles ties."""

    def __init__(self, graph: Graph, relations: list[str], rank: np.ndarray) -> None:
        kinds, self._relations, self._rank = located_kinds(graph), relations, rank
        self._nearby = graph.nearby(*kinds)
        nodes = self._nearby.nodes
        kind = pd.Index(kinds).get_indexer(graph.kind[nodes])
        self._near = np.column_stack([nodes, kind, rank[nodes]])
        self._most = np.array(
            [NEAREST_PLACES if k == "Place" else NEAREST_OTHERS for k in kinds], int
        )

    def __call__(self, roots: Roots) -> tuple[np.ndarray, np.ndarray]:
        """(roots, most seeds, 3): each one's node, relation and rank, by length and then rank, and
        padded with -1. Then those lengths."""
        links = {
            self._relations.index(name): nodes
            for name, nodes in (("IN_REGION", roots.region), ("HAS_CATEGORY", roots.category))
            if name in self._relations and (nodes >= 0).all()
        }
        linked = np.array(list(links.values()), int).reshape(len(links), len(roots))
        found = self._nearby(roots.xyz, [GAMMA], roots.hidden)
        return _seeds(
            *found, self._near, self._most, linked, np.array(list(links), int), self._rank
        )


@numba.njit(cache=True)
def _seeds(
    offsets: np.ndarray,
    position: np.ndarray,
    distance: np.ndarray,
    near: np.ndarray,
    most: np.ndarray,
    linked: np.ndarray,
    relations: np.ndarray,
    rank: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """`near` has the node, kind and rank at each position. `most` are taken of each kind."""
    count, width = len(offsets) - 1, most.sum() + len(relations)
    seeds, metres = np.full((count, width, 3), -1, np.int64), np.full((count, width), np.inf)
    ends = most.cumsum()
    for root in range(count):
        own, lengths = seeds[root], metres[root]
        for entry in range(offsets[root], offsets[root + 1]):
            at, length = position[entry], distance[entry]
            end = ends[near[at, 1]]
            if length <= lengths[end - 1]:
                _insert(
                    own, lengths, end - most[near[at, 1]], end, near[at, 0], 0, near[at, 2], length
                )
        for link in range(len(relations)):
            node, slot = linked[link, root], width - len(relations) + link
            _insert(own, lengths, slot, slot + 1, node, relations[link], rank[node], FAR)
        for slot in range(1, width):
            seed, length = (own[slot, 0], own[slot, 1], own[slot, 2]), lengths[slot]
            own[slot, 0], lengths[slot] = -1, np.inf
            if seed[0] >= 0:
                _insert(own, lengths, 0, slot + 1, seed[0], seed[1], seed[2], length)
    return seeds, metres


@numba.njit(cache=True)
def _insert(
    seeds: np.ndarray,
    lengths: np.ndarray,
    start: int,
    end: int,
    node: int,
    relation: int,
    rank: int,
    length: float,
) -> None:
    """Into a sorted stretch, whose last entry drops out."""
    for slot in range(end - 1, start - 1, -1):
        if (lengths[slot], seeds[slot, 2]) <= (length, rank):
            return
        if slot + 1 < end:
            lengths[slot + 1] = lengths[slot]
            for part in range(3):
                seeds[slot + 1, part] = seeds[slot, part]
        lengths[slot], seeds[slot, 0], seeds[slot, 1], seeds[slot, 2] = length, node, relation, rank
