"""A category's stores and the demand around them, on a plane in metres."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from urbankg.graphml.graph import on_sphere
from urbankg.graphml.sites.view import View
from urbankg.graphml.whatif.residents import Residents
from urbankg.graphml.whatif.streets import distinct

HOME_SPACING = 100.0
CELL, REACH = 0.5, 7.0
"""In decay lengths: the width of a cell of demand, and the longest trip. Tying both to the decay
keeps each store's cells to about 600, whatever the decay."""
CHUNK = 1_000


class Market:
    def __init__(self, view: View, residents: Residents | None) -> None:
        graph = view.graph
        lonlat, homes = (residents or Residents.even(graph)).lattice(HOME_SPACING)
        up = graph.xyz[graph.members("Region")].mean(axis=0)
        east = np.cross([0, 0, 1], up)
        axes = np.column_stack([east, np.cross(up, east)])
        self._axes = axes / np.linalg.norm(axes, axis=0)

        self.stores = np.flatnonzero(view.is_store)
        self.xy, self.labels = self.plane(graph.xyz[self.stores]), view.labels[self.stores]
        self.known = np.isfinite(self.labels)
        self.brands, self.chain = np.unique(view.brand_of[self.stores], return_inverse=True)
        """Node rows, with -1 for no brand; and each store's position among them."""
        size = graph.nodes["size"].to_numpy()[self.stores]
        self.log_size = np.zeros(len(size))
        """Relative to the median, which stands in where a size is unknown."""
        if (given := size > 0).any():
            self.log_size[given] = np.log(size[given] / np.median(size[given]))

        self.others = np.flatnonzero((graph.kind == "Place") & ~view.is_store)
        busy = np.exp(view.labels[self.others] / 2)
        busy[np.isnan(busy)] = np.nanmedian(busy) if np.isfinite(busy).any() else 1.0
        self.activity = busy / (busy.sum() or 1.0)
        """Each other place's share of daytime demand, by the square root of its visits."""
        self.homes = homes / (homes.sum() or 1.0)
        self.sources = self.plane(np.concatenate([graph.xyz[self.others], on_sphere(*lonlat.T)]))

    def plane(self, xyz: np.ndarray) -> np.ndarray:
        return xyz @ self._axes


@dataclass(frozen=True)
class Demand:
    """A market's demand, gathered into cells that suit one decay."""

    decay: float
    cells: KDTree
    """Each at the centre of its demand."""
    homes: np.ndarray
    activity: np.ndarray
    cell_of: np.ndarray
    """Of each of the market's other places."""

    @classmethod
    def of(cls, market: Market, decay: float) -> "Demand":
        width, places = CELL * decay, len(market.others)
        cells, which = distinct(np.rint(market.sources / width))
        homes = np.bincount(which[places:], market.homes, len(cells))
        activity = np.bincount(which[:places], market.activity, len(cells))
        mass = np.append(market.activity, market.homes) + 1e-18
        moments = np.column_stack([np.bincount(which, mass * axis) for axis in market.sources.T])
        centres = moments / np.bincount(which, mass)[:, None]
        return cls(decay, KDTree(centres), homes, activity, which[:places])

    def mixed(self, daytime_weight: float) -> np.ndarray:
        return (1 - daytime_weight) * self.homes + daytime_weight * self.activity

    def nearness(self, xy: np.ndarray) -> sparse.csr_array:
        """(points, cells): exp(-distance / decay)."""
        parts = [sparse.csr_array((0, self.cells.n))]
        for start in range(0, len(xy), CHUNK):
            points = KDTree(xy[start : start + CHUNK])
            pairs = points.sparse_distance_matrix(
                self.cells, REACH * self.decay, output_type="ndarray"
            )
            values = np.exp(-pairs["v"] / self.decay), (pairs["i"], pairs["j"])
            parts.append(sparse.csr_array(values, shape=(points.n, self.cells.n)))
        return sparse.vstack(parts, format="csr")
