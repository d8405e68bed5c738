"""Which roads can be walked along, and which are in the way. All lengths are in metres."""

from dataclasses import dataclass

import numpy as np
import shapely
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from urbankg.graphml.graph import Graph, links
from urbankg.graphml.whatif.residents import shapes_of
from urbankg.regions import RegionMap

MOTORWAY = "road-class:motorway"
SCRAP = 2_000.0
"""A network with less road than this, joined to no other, is left out."""
STRETCH, SIDE_STREET_EVERY = 1_000.0, 2_000.0
"""A trunk road is a street if side streets end on it at least this often, within `STRETCH` or
over the whole city. Streets pass over or under a true motorway, and never end on it."""
SQUARELY = 60.0
"""The least angle of a side street, in degrees."""
_HEADING = 20.0


@dataclass(frozen=True)
class Streets:
    walkable: shapely.STRtree
    motorways: shapely.STRtree

    @classmethod
    def of(cls, graph: Graph, regions: RegionMap) -> "Streets":
        rows = graph.members("RoadSegment")
        lines = regions.in_metres(shapes_of(graph, rows))
        tips = [shapely.get_coordinates(shapely.get_point(lines, end)) for end in (0, -1)]
        corners, ends = distinct(np.concatenate(tips))
        ends = ends.reshape(2, -1)
        fast = np.isin(graph.target("HAS_ROAD_CLASS")[rows], np.flatnonzero(graph.uid == MOTORWAY))
        lengths = shapely.length(lines)
        if fast.any():
            tees = corners[_side_streets(lines, ends, fast)]
            fast[fast] = ~_often(tees, corners[ends[:, fast]].mean(axis=0), lengths[fast])
        start, end = ends[:, ~fast]
        _, network = connected_components(links(start, end, (len(corners), len(corners))))
        network = network[start]
        joined = np.bincount(network, lengths[~fast])[network] >= SCRAP
        return cls(shapely.STRtree(lines[~fast][joined]), shapely.STRtree(lines[fast]))


def distinct(xy: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct points of (n, 2), and which of them each point is."""
    points, which = np.unique(xy[:, 0] + 1j * xy[:, 1], return_inverse=True)
    return np.column_stack([points.real, points.imag]), which


def _side_streets(lines: np.ndarray, ends: np.ndarray, fast: np.ndarray) -> np.ndarray:
    """The corners at which one street ends squarely on a `fast` road, as a slip road does not."""
    corner, on_fast = ends.ravel(), np.tile(fast, 2)
    trunks, others = np.bincount(corner, on_fast), np.bincount(corner, ~on_fast)
    (tips,) = np.nonzero(((trunks == 2) & (others == 1))[corner])
    tips = tips[np.lexsort((on_fast[tips], corner[tips]))]
    far_end, line = np.divmod(tips, len(lines))
    outward = np.where(far_end, shapely.reverse(lines[line]), lines[line])
    start, ahead = (
        shapely.get_coordinates(shapely.line_interpolate_point(outward, metres))
        for metres in (0.0, _HEADING)
    )
    side, trunk, _ = np.arctan2(*(ahead - start).T).reshape(-1, 3).T
    return corner[tips[::3]][np.abs(np.sin(side - trunk)) > np.sin(np.radians(SQUARELY))]


def _often(points: np.ndarray, middles: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Whether the road around each segment has one of `points` every `SIDE_STREET_EVERY`."""
    if len(points) * SIDE_STREET_EVERY >= lengths.sum():
        return np.ones(len(lengths), bool)
    road = [lengths[rows].sum() for rows in KDTree(middles).query_ball_point(middles, STRETCH)]
    count = KDTree(points).query_ball_point(middles, STRETCH, return_length=True)
    return count * SIDE_STREET_EVERY >= np.array(road)
