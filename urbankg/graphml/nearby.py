"""Finds the nodes within a distance of each of many points, or of one, with no cost to start."""

from collections.abc import Sequence
from typing import NamedTuple

import numba
import numpy as np
from scipy import sparse

LEAST_CELL = 50.0
"""In metres."""


class Found(NamedTuple):
    """A run of entries for each point, and within that for each ring from the inside out."""

    offsets: np.ndarray
    position: np.ndarray
    """Among the `nodes` of the search."""
    metres: np.ndarray


class Nearby:
    """Nodes are sorted into square cells on a plane that touches the city, strip by strip.

    Projecting on a plane never lengthens a distance, so it misses nothing, anywhere on Earth.
    """

    def __init__(self, xyz: np.ndarray, nodes: np.ndarray) -> None:
        nodes = nodes[np.isfinite(xyz[nodes, 0])]
        up = xyz[nodes[:1]].sum(axis=0)
        self._axes = np.linalg.svd(up[None])[2][1:].copy()
        flat = xyz[nodes] @ self._axes.T
        self._corner, extent = flat.min(axis=0, initial=0), flat.max(axis=0, initial=0)
        extent -= self._corner
        self._cell = max(LEAST_CELL, np.sqrt((extent + LEAST_CELL).prod() / (2 * len(nodes) + 1)))
        strips, width = (extent // self._cell).astype(int) + 1
        cell = ((flat - self._corner) // self._cell).astype(int) @ [width, 1]
        order = cell.argsort(kind="stable")
        ends = np.bincount(cell, minlength=strips * width).cumsum().reshape(strips, width)
        self._starts = np.column_stack([np.append(0, ends[:-1, -1]), ends])
        self.nodes, self._xyz = nodes[order], xyz[nodes[order]]

    def __call__(
        self, xyz: np.ndarray, radii: Sequence[float], hidden: sparse.csr_array | None = None
    ) -> Found:
        """`radii` ascend. `hidden` is (points, all nodes), with sorted rows."""
        offsets, nodes = np.zeros(len(xyz) + 1, int), np.zeros(0, int)
        if hidden is not None:
            offsets, nodes = hidden.indptr.astype(int), hidden.indices.astype(int)
        points, rings = np.ascontiguousarray(xyz, float), np.array(radii, float)
        grid = self._axes, self._corner, self._cell, self._starts
        return Found(*_search(points, rings, offsets, nodes, *grid, self._xyz, self.nodes))


@numba.njit(cache=True, nogil=True)
def _search(
    points: np.ndarray,
    radii: np.ndarray,
    hidden_offsets: np.ndarray,
    hidden: np.ndarray,
    axes: np.ndarray,
    corner: np.ndarray,
    cell: float,
    starts: np.ndarray,
    xyz: np.ndarray,
    nodes: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    spans, most, longest = _spans(points, radii[-1], axes, corner, cell, starts)
    rings, filled = len(radii), 0
    offsets = np.zeros(len(points) * rings + 1, np.int64)
    position, metres = np.empty(most, np.int64), np.empty(most)
    # A point's finds wait here, ring by ring. The last ring is of those too far or hidden.
    held, held_metres = np.empty((rings + 1, longest), np.int64), np.empty((rings + 1, longest))
    sizes = np.zeros(rings + 1, np.int64)
    for point in range(len(points)):
        x, y, z = points[point, 0], points[point, 1], points[point, 2]
        low, high = hidden_offsets[point], hidden_offsets[point + 1]
        for strip in range(spans.shape[1]):
            for at in range(spans[point, strip, 0], spans[point, strip, 1]):
                far = np.sqrt((xyz[at, 0] - x) ** 2 + (xyz[at, 1] - y) ** 2 + (xyz[at, 2] - z) ** 2)
                ring = 0
                for inner in range(rings):
                    ring += far > radii[inner]
                if low < high and _holds(hidden, low, high, nodes[at]):
                    ring = rings
                held[ring, sizes[ring]], held_metres[ring, sizes[ring]] = at, far
                sizes[ring] += 1
        for ring in range(rings):
            for entry in range(sizes[ring]):
                position[filled], metres[filled] = held[ring, entry], held_metres[ring, entry]
                filled += 1
            offsets[point * rings + ring + 1], sizes[ring] = filled, 0
        sizes[rings] = 0
    return offsets, position[:filled], metres[:filled]


@numba.njit(cache=True)
def _spans(
    points: np.ndarray,
    reach: float,
    axes: np.ndarray,
    corner: np.ndarray,
    cell: float,
    starts: np.ndarray,
) -> tuple[np.ndarray, int, int]:
    """(points, strips, 2): where each strip enters the circle around a point, and leaves it. Then
    how many nodes those hold in all, and for any one point."""
    reach = (reach + 1e-3) / cell  # In cells, with some room for rounding
    spans, most, longest = np.zeros((len(points), int(2 * reach) + 2, 2), np.int64), 0, 0
    strips, width = starts.shape[0], starts.shape[1] - 1
    for point in range(len(points)):
        u, v, count = -corner[0], -corner[1], 0
        for axis in range(3):
            u, v = u + points[point, axis] * axes[0, axis], v + points[point, axis] * axes[1, axis]
        if np.isnan(u):
            continue
        u, v = u / cell, v / cell
        lowest = int(max(u - reach, 0))
        for strip in range(lowest, int(min(u + reach + 1, strips))):
            gap = max(abs(u - strip - 0.5) - 0.5, 0.0)
            half = np.sqrt(max(reach**2 - gap**2, 0.0))
            enters = starts[strip, int(min(max(v - half, 0), width))]
            leaves = starts[strip, int(min(max(v + half + 1, 0), width))]
            spans[point, strip - lowest, 0], spans[point, strip - lowest, 1] = enters, leaves
            count += leaves - enters
        most, longest = most + count, max(longest, count)
    return spans, most, longest


@numba.njit(cache=True, inline="always")
def _holds(values: np.ndarray, low: int, high: int, value: int) -> bool:
    """Whether a sorted stretch, which is not empty, has the value."""
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if values[middle] <= value else (low, middle)
    return values[low] == value
