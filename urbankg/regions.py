"""A city's regions as shapes on the ground: which region a point is in."""

from functools import cached_property

import numpy as np
import shapely
from numpy.typing import ArrayLike

METRES_PER_DEGREE = 111_320.0


class RegionMap:
    """Polygons in WGS 84. A point up to `margin` metres outside them all joins the nearest."""

    def __init__(self, ids: ArrayLike, wkt: ArrayLike, margin: float) -> None:
        self.ids, self.wkt, self.margin = np.asarray(ids), np.asarray(wkt), margin
        self.shapes = shapely.from_wkt(self.wkt)
        west, south, east, north = shapely.total_bounds(self.shapes)
        self.bounds = (west, south, east, north)
        self._scale = METRES_PER_DEGREE * np.array([np.cos(np.radians((south + north) / 2)), 1])

    def in_metres(self, shapes: np.ndarray) -> np.ndarray:
        """`shapes` on a plane that is true to scale at the city's middle latitude."""
        return shapely.transform(shapes, lambda xy: xy * self._scale)

    def xy(self, longitude: ArrayLike, latitude: ArrayLike) -> np.ndarray:
        """(points, 2) on that plane."""
        return np.column_stack([longitude, latitude]).astype(float) * self._scale

    @cached_property
    def areas(self) -> np.ndarray:
        return shapely.area(self.tree.geometries)

    @cached_property
    def tree(self) -> shapely.STRtree:
        shapes = self.in_metres(self.shapes)
        shapely.prepare(shapes)
        return shapely.STRtree(shapes)

    def grid(self, metres: float) -> np.ndarray:
        """(points, 2): the longitudes and latitudes of a square grid's centres that are on land."""
        low, high = np.reshape(self.bounds, (2, 2))
        steps = metres / self._scale
        counts = np.maximum((high - low) // steps, 1).astype(int)
        first = (low + high - (counts - 1) * steps) / 2
        points = (first + np.indices(counts).reshape(2, -1).T * steps).round(7)
        found, _ = self.tree.query(shapely.points(points * self._scale), "intersects")
        return points[np.unique(found)]

    def locate(self, longitude: ArrayLike, latitude: ArrayLike) -> np.ndarray:
        """Each point's region by position, or -1. A point on a border joins the first region."""
        xy = self.xy(longitude, latitude)
        known = np.flatnonzero(np.isfinite(xy).all(axis=1))
        points, none = shapely.points(xy[known]), len(self.ids)
        found = np.full(len(xy), none)
        point, region = self.tree.query(points)
        inside = shapely.intersects_xy(self.tree.geometries[region], *xy[known[point]].T)
        point, region = point[inside], region[inside]
        np.minimum.at(found, known[point], region)
        outside = found[known] == none
        point, region = self.tree.query_nearest(points[outside], max_distance=self.margin)
        np.minimum.at(found, known[outside][point], region)
        return np.where(found == none, -1, found)
