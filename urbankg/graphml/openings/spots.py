"""The spots that a new store chooses among."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from urbankg.graphml.graph import Roots
from urbankg.graphml.sites.view import View
from urbankg.regions import RegionMap

CELL_METRES = 150.0
MAX_CELLS = 100_000
"""A city with more land than this many cells gets larger cells."""


@dataclass(frozen=True)
class Spots:
    roots: Roots
    chosen: np.ndarray
    """By node, the spot that each place stands on."""

    @classmethod
    def grid(cls, view: View, regions: RegionMap) -> "Spots":
        """The centres of equal cells over the land. `regions` has the graph's region ids."""
        graph, metres = view.graph, max(CELL_METRES, np.sqrt(regions.areas.sum() / MAX_CELLS))
        longitude, latitude = regions.grid(metres).T
        uids = graph.nodes.iloc[graph.members("Region")].set_index("name")["uid"]
        region = uids.loc[regions.ids].to_numpy()[regions.locate(longitude, latitude)]
        cells = {"longitude": longitude, "latitude": latitude, "region": region}
        roots = view.sites(pd.DataFrame(cells))
        chosen, places = np.full(graph.size, -1), graph.members("Place")
        chosen[places] = KDTree(roots.xyz).query(graph.xyz[places])[1]
        return cls(roots, chosen)
