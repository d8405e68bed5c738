"""The ground that can be reached on foot from a site. All lengths are in metres.

A walk has three legs: from the site to a road, along the roads, and off the last road. The first
and last run over a lattice, which water and motorways cut. They stand for the streets that the
data lacks, so they may be long where roads are few and must be short where roads are many.
"""

from dataclasses import dataclass

import numpy as np
import shapely
from contourpy import FillType, contour_generator
from scipy import ndimage, sparse
from scipy.sparse.csgraph import dijkstra

from urbankg.graphml.graph import Graph
from urbankg.graphml.whatif.streets import Streets, distinct
from urbankg.regions import RegionMap

CELL = 20.0
DETOUR = 2**0.5
"""A metre off the roads costs this much: the longest way round that a street grid forces."""
LEG_BLOCKS, LEG_LIMITS = 0.75, (60.0, 600.0)
"""How far a leg may stray from the roads: in widths of the local blocks, and at least and most."""
NEIGHBOURHOOD = 800.0
"""The radius within which the width of a block is measured."""
_SLACK = 3 * CELL
_SEAM = 2.0
_ESCAPE = 2 * _SLACK
"""How far a site on a pier or between carriageways may be from the first free cell."""
_MOVES = [(0, 1), (1, 0), (1, 1), (1, -1), (1, 2), (2, 1), (1, -2), (2, -1)]

Edges = tuple[np.ndarray, np.ndarray, np.ndarray]
"""Starts, ends and lengths."""


@dataclass(frozen=True)
class Walk:
    shape: shapely.MultiPolygon
    """On the plane of the city's `RegionMap`."""
    on_roads: bool
    """Whether any road was reached."""
    leg: float
    """The furthest that it strays from a road."""


class Walker:
    def __init__(self, graph: Graph, regions: RegionMap) -> None:
        self._streets = Streets.of(graph, regions)
        land = shapely.union_all(shapely.make_valid(regions.tree.geometries))
        # Zones that were drawn one by one leave seams, which are not rivers.
        self._land = land.buffer(_SEAM, join_style="mitre").buffer(-_SEAM, join_style="mitre")

    def walk(self, site: np.ndarray, metres: float) -> Walk:
        """All that is within `metres` on foot of the point `site`."""
        limit, leg = metres + _SLACK, self._leg(site)
        lattice = _Lattice(site, limit + _SLACK)
        land = shapely.intersection(self._land, lattice.box)
        walls = np.append(shapely.get_parts(land.boundary), _in(self._streets.motorways, lattice))
        free = lattice.free(land, walls)
        points, along = _network(_in(self._streets.walkable, lattice), first=free.size)
        cell = lattice.cell(points)
        (beside,) = np.nonzero((cell >= 0) & free.ravel()[cell])
        road, cell = free.size + beside, cell[beside]
        kerb = DETOUR * np.hypot(*(points[beside] - lattice.xy[cell]).T)

        size = free.size + len(points) + 1
        ground = _matrix(
            size, *_both_ways(_steps(free)), lattice.exits(site, free, walls, size - 1)
        )
        first = dijkstra(ground, indices=size - 1, limit=limit)
        to_road = first[cell] + kerb
        first_leg = min(to_road.min(initial=np.inf) + DETOUR * leg, limit)
        entry = to_road <= first_leg
        onto = np.full(entry.sum(), size - 1), road[entry], to_road[entry]
        roads = _matrix(size, onto, *_both_ways(along), (road, cell, kerb))
        walked = dijkstra(ground + roads, indices=size - 1, limit=limit)

        reached = np.zeros(free.size, bool)
        reached[cell[walked[road] <= metres]] = True
        beyond = walked[: free.size] - metres
        if reached.any():
            strayed = CELL * ndimage.distance_transform_edt(~reached.reshape(free.shape)).ravel()
            beyond = np.maximum(beyond, np.minimum(strayed - leg, first[: free.size] - first_leg))
        centre = shapely.Point(site)
        shape = lattice.below_zero(beyond.clip(max=_SLACK)) & land
        shape = (shape & centre.buffer(metres, quad_segs=32)) | centre.buffer(1.0)
        return Walk(polygons(shape), bool(reached.any()), leg)

    def _leg(self, site: np.ndarray) -> float:
        """A grid of blocks `w` wide has 2 / `w` of road per unit of area."""
        disc = shapely.Point(site).buffer(NEIGHBOURHOOD)
        roads = self._streets.walkable
        length = shapely.length(shapely.intersection(roads.geometries[roads.query(disc)], disc))
        block = 2 * (self._land & disc).area / max(length.sum(), 1.0)
        return float(np.clip(LEG_BLOCKS * block, *LEG_LIMITS))


def polygons(shape: shapely.Geometry) -> shapely.MultiPolygon:
    """`shape` without its stray lines and points."""
    parts = shapely.get_parts(shape)
    return shapely.MultiPolygon(list(parts[shapely.area(parts) > 0]))


class _Lattice:
    """The square cells within `radius` of a site, numbered by x and then by y."""

    def __init__(self, site: np.ndarray, radius: float) -> None:
        half = int(np.ceil(radius / CELL))
        self.side = 2 * half + 1
        x, y = site[:, None] + CELL * np.arange(-half, half + 1)
        self.xy = np.stack(np.meshgrid(x, y, indexing="ij"), axis=-1).reshape(-1, 2)
        self.box = shapely.box(*self.xy[0] - CELL, *self.xy[-1] + CELL)

    def cell(self, xy: np.ndarray) -> np.ndarray:
        """The cell that each point is in, or -1."""
        index = np.rint((xy - self.xy[0]) / CELL).astype(int)
        return np.where(
            ((index >= 0) & (index < self.side)).all(axis=1), index @ [self.side, 1], -1
        )

    def free(self, land: shapely.Geometry, walls: np.ndarray) -> np.ndarray:
        """(side, side): the cells on land that no wall runs through."""
        free = shapely.contains_xy(land, *self.xy.T)
        crossed = self.cell(shapely.get_coordinates(shapely.segmentize(walls, CELL / 4)))
        free[crossed[crossed >= 0]] = False
        return free.reshape(self.side, self.side)

    def exits(self, site: np.ndarray, free: np.ndarray, walls: np.ndarray, node: int) -> Edges:
        """From the site to the free cells in sight around it, or else to the nearest."""
        (cells,) = np.nonzero(free.ravel())
        metres = np.hypot(*(self.xy[cells] - site).T)
        near = np.flatnonzero(metres <= _SLACK)
        lines = shapely.linestrings(np.stack(np.broadcast_arrays(site, self.xy[cells[near]]), 1))
        near = np.delete(near, shapely.STRtree(lines).query(walls, "intersects")[1])
        if not len(near):
            near = np.flatnonzero(metres == metres.min(initial=_ESCAPE))
        return np.full(len(near), node), cells[near], DETOUR * metres[near]

    def below_zero(self, values: np.ndarray) -> shapely.Geometry:
        """Where the cells' values, interpolated between them, are negative."""
        x, y, z = (part.reshape(self.side, self.side) for part in (*self.xy.T, values))
        contours = contour_generator(x, y, z, fill_type=FillType.OuterOffset)
        parts = []
        for points, offsets in zip(*contours.filled(-np.inf, 0.0), strict=True):
            shell, *holes = np.split(np.asarray(points), np.asarray(offsets)[1:-1])
            parts.append(shapely.Polygon(shell, holes))
        shape = shapely.MultiPolygon(parts)
        return polygons(shapely.make_valid(shape, method="structure"))


def _in(lines: shapely.STRtree, lattice: _Lattice) -> np.ndarray:
    return lines.geometries[lines.query(lattice.box)]


def _network(lines: np.ndarray, first: int) -> tuple[np.ndarray, Edges]:
    """Points along the roads, numbered from `first`, and the steps between them."""
    xy, line = shapely.get_coordinates(shapely.segmentize(lines, CELL / 2), return_index=True)
    points, which = distinct(xy)
    (step,) = np.nonzero(line[1:] == line[:-1])
    return points, (
        first + which[step],
        first + which[step + 1],
        np.hypot(*(xy[step + 1] - xy[step]).T),
    )


def _steps(free: np.ndarray) -> Edges:
    """Moves between cells, each of which needs the whole rectangle that it spans to be free."""
    side, padded = len(free), np.pad(free, 2)
    parts = []
    for dx, dy in _MOVES:
        clear = free.copy()
        for x in range(2, dx + 3):
            for y in range(min(dy, 0) + 2, max(dy, 0) + 3):
                clear &= padded[x : x + side, y : y + side]
        start = np.flatnonzero(clear)
        length = np.full(len(start), DETOUR * CELL * np.hypot(dx, dy))
        parts.append((start, start + dx * side + dy, length))
    return _joined(parts)


def _both_ways(edges: Edges) -> tuple[Edges, Edges]:
    start, end, length = edges
    return edges, (end, start, length)


def _joined(parts: list[Edges]) -> Edges:
    start, end, length = map(np.concatenate, zip(*parts, strict=True))
    return start, end, length


def _matrix(size: int, *parts: Edges) -> sparse.csr_array:
    """Lengths are kept above 0, which a sparse sum would drop."""
    start, end, length = _joined(list(parts))
    return sparse.csr_array((length.clip(min=1e-6), (start, end)), shape=(size, size))
