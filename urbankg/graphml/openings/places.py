"""A graph's places, with their brands and categories as the columns of one sparse matrix."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from scipy import sparse

from urbankg.graphml.graph import Graph, Roots, links
from urbankg.graphml.openings.columns import MIX_KINDS, MIX_SCOPES, Whose
from urbankg.graphml.vocabulary import Route

MAX_SAMPLE = 100
"""The surroundings of this many places stand for all those of their brand and category."""


class Places:
    """A label is a brand, a category, `every`, which all places have, or `nothing`, which none
    do."""

    def __init__(self, graph: Graph) -> None:
        self.graph, self.rows, self.mask = graph, graph.members("Place"), graph.kind == "Place"
        self.brand, self.category = graph.target("HAS_BRAND"), graph.target("HAS_CATEGORY")
        self._parent = np.append(graph.target("SUBCATEGORY_OF"), -1)
        self._in_region = (
            sparse.diags_array(self.mask * 1.0) @ graph.matrix("IN_REGION")
        ).T.tocsr()

        self.nodes = np.concatenate([graph.members(kind) for kind in MIX_KINDS])
        """The node that each label is."""
        self.every, self.nothing = len(self.nodes), len(self.nodes) + 1
        self._label = np.full(graph.size + 1, self.nothing)
        self._label[self.nodes] = np.arange(len(self.nodes))
        named = (graph.matrix("HAS_BRAND") + graph.matrix("IN_CATEGORY"))[:, self.nodes]
        extra = links(self.rows, np.zeros_like(self.rows), (graph.size, 2))
        self.labels = sparse.hstack([named, extra], format="csr")

        self.sample, self.sample_weight = self._sample()
        itself = links(np.arange(len(self.sample)), self.sample, (len(self.sample), graph.size))
        parts = graph.xyz, graph.target("IN_REGION"), self.category, self.brand
        xyz, region, category, brand = (part[self.sample] for part in parts)
        self.around = self.reach(Roots(xyz, region, category, brand, itself), MIX_SCOPES)
        """By scope, the other places around each of the sample."""

    def targets(self, brand: np.ndarray, category: np.ndarray) -> dict[Whose, np.ndarray]:
        """The labels of brands and categories, which are node rows or -1."""
        return {
            "all": np.full(len(brand), self.every),
            "brand": self._label[brand],
            "category": self._label[category],
            "parent": self._label[self._parent[category]],
        }

    def reach(self, roots: Roots, scopes: Iterable[Route]) -> dict[Route, sparse.csr_array]:
        """By scope, (roots, nodes): the places that each root sees there."""
        radii = {scope: scope.radius for scope in scopes}
        root, place, metres = self.graph.within(roots.xyz, "Place", max(radii.values()))
        reached = {
            scope: links(root[metres <= radius], place[metres <= radius], roots.hidden.shape)
            if radius
            else self._in_region[roots.region]
            for scope, radius in radii.items()
        }
        return {scope: seen - seen.multiply(roots.hidden) for scope, seen in reached.items()}

    def _sample(self) -> tuple[np.ndarray, np.ndarray]:
        """Places, and how many each stands for. The draw is fixed, so that scores repeat."""
        rows = np.random.default_rng(0).permutation(self.rows)
        groups = pd.Series(rows).groupby([self.brand[rows], self.category[rows]])
        kept = groups.cumcount().to_numpy() < MAX_SAMPLE
        return rows[kept], (groups.transform("size").to_numpy()[kept] / MAX_SAMPLE).clip(min=1)
