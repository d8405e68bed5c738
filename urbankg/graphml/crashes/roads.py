"""Road segments and junctions, and what the graph says of each."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from urbankg.graphml.graph import Graph, links
from urbankg.graphml.sfe import PathFeatures
from urbankg.graphml.vocabulary import path_vocabulary

CONTEXT_RADII = (100, 300)
HISTORY_RADII = (60, 200, 500)
CHUNK = 5_000


@dataclass(frozen=True)
class RoadSites:
    """All the nodes of one `kind`: RoadSegment or Junction."""

    graph: Graph
    kind: str

    @property
    def rows(self) -> np.ndarray:
        return self.graph.members(self.kind)

    @property
    def exposure(self) -> np.ndarray:
        """Metres of road, or one for a junction."""
        lengths = self.graph.value[self.rows].clip(min=1)
        return lengths if self.kind == "RoadSegment" else np.ones(len(self.rows))

    @property
    def roads(self) -> sparse.csr_array:
        """(sites, nodes): each site's own segments."""
        if self.kind == "Junction":
            return self.graph.matrix("ENDS_AT").T.tocsr()[self.rows]
        return links(np.arange(len(self.rows)), self.rows, (len(self.rows), self.graph.size))

    def names(self) -> pd.Series:
        """A junction is called after the streets that meet at it."""
        site, road = self.roads.nonzero()
        pairs = pd.DataFrame({"site": site, "name": self.graph.names[road]}).dropna()
        pairs = pairs.drop_duplicates().sort_values(["site", "name"])
        joined = (" & " + pairs["name"].astype(object)).groupby(pairs["site"]).sum()
        return joined.astype("str").str[3:].reindex(range(len(self.rows)))

    def counts(self, uids: pd.Series) -> np.ndarray:
        """How often each site is among `uids`."""
        found = pd.Index(self.graph.uid[self.rows]).get_indexer(uids)
        return np.bincount(found[found >= 0], minlength=len(self.rows))

    def features(self, crashes: np.ndarray) -> np.ndarray:
        """A row for each site. Its own count in `crashes` plays no part in it."""
        return np.column_stack([self._layout(), self._surroundings(crashes)]).astype(np.float32)

    def _layout(self) -> np.ndarray:
        """The classes, lengths and traffic of its own segments, and of all that meet them."""
        graph, ends = self.graph, self.graph.matrix("ENDS_AT")
        classes = graph.matrix("HAS_ROAD_CLASS")[:, graph.members("RoadClass")].toarray()
        volume = graph.nodes["volume"].to_numpy()
        traits = np.nan_to_num(np.column_stack([classes, graph.value, volume, ~np.isnan(volume)]))
        own, meeting = self.roads @ traits, self.roads @ ends @ (ends.T @ traits)
        traffic = [_ratio(sums[:, -2], sums[:, -1]) for sums in (own, meeting)]
        return np.column_stack(
            [own[:, :-2], meeting[:, :-2], *traffic, (self.roads @ ends).sum(axis=1)]
        )

    def _surroundings(self, crashes: np.ndarray) -> np.ndarray:
        """Path features, and the crash rates of the other sites nearby and on the same street."""
        graph, rows = self.graph, self.rows
        paths = [
            feature
            for feature in path_vocabulary(graph)
            if feature.route.radius in CONTEXT_RADII and not feature.route.alike
            if feature.measure in ("count", "total") and not feature.tail
        ]
        context = PathFeatures(graph, paths, np.full(graph.size, np.nan))
        totals, street = np.zeros((graph.size, 2)), pd.factorize(graph.names)[0]
        totals[rows] = np.column_stack([crashes, self.exposure])
        parts = []
        everywhere = graph.roots(self.kind)
        for start in range(0, len(rows), CHUNK):
            chunk, roots = rows[start : start + CHUNK], everywhere[start : start + CHUNK]
            shape = roots.hidden.shape
            site, other, metres = graph.within(graph.xyz[chunk], self.kind, HISTORY_RADII[-1])
            alike = (street[other] == street[chunk[site]]) & (street[other] >= 0)
            groups = [(metres <= radius) & (other != chunk[site]) for radius in HISTORY_RADII]
            groups += [group & alike for group in groups[1:]]
            sums = np.stack([links(site[g], other[g], shape) @ totals for g in groups])
            rates = _ratio(*sums.T)
            parts.append(np.column_stack([context(roots), rates]))
        return np.vstack(parts)


def _ratio(total: np.ndarray, count: np.ndarray) -> np.ndarray:
    return total / np.where(count > 0, count, np.nan)
