"""Where people live, taking them to be spread evenly within each census area."""

from dataclasses import dataclass

import numpy as np
import shapely

from urbankg.graphml.graph import Graph
from urbankg.regions import METRES_PER_DEGREE


def shapes_of(graph: Graph, rows: np.ndarray) -> np.ndarray:
    return shapely.from_wkt(graph.nodes["wkt"].iloc[rows].to_numpy(object))


@dataclass(frozen=True)
class Residents:
    tree: shapely.STRtree
    """Areas in WGS 84 that do not overlap."""
    density: np.ndarray
    """Residents per square degree."""

    @classmethod
    def of(cls, graph: Graph) -> "Residents | None":
        """None without a census. Where sources overlap, the one with smaller areas counts."""
        rows = graph.members("CensusArea")
        rows = rows[np.isfinite(graph.value[rows])]
        if not graph.value[rows].sum():
            return None
        shapes = shapely.make_valid(shapes_of(graph, rows), method="structure")
        areas = shapely.area(shapes)
        source = np.array([uid.split(":")[1] for uid in graph.uid[rows]])
        names = sorted(np.unique(source), key=lambda name: np.median(areas[source == name]))
        for done, name in enumerate(names[1:], 1):
            finer = shapely.STRtree(shapes[np.isin(source, names[:done])])
            for row in np.flatnonzero(source == name):
                shapes[row] -= shapely.union_all(finer.geometries[finer.query(shapes[row])])
        return cls(shapely.STRtree(shapes), graph.value[rows] / np.where(areas, areas, np.inf))

    @classmethod
    def even(cls, graph: Graph) -> "Residents":
        """A stand-in for a census: the same density all over the land."""
        shapes = shapes_of(graph, graph.members("Region"))
        return cls(shapely.STRtree(shapes), np.ones(len(shapes)))

    def inside(self, shape: shapely.Geometry) -> tuple[float, float]:
        """The residents of a shape in WGS 84, and the share of it that the census covers."""
        rows = self.tree.query(shape)
        areas = shapely.area(shapely.intersection(self.tree.geometries[rows], shape))
        return float(areas @ self.density[rows]), float(areas.sum() / shape.area)

    def lattice(self, metres: float) -> tuple[np.ndarray, np.ndarray]:
        """Longitudes and latitudes (points, 2) `metres` apart, and the residents around each."""
        kept = ~shapely.is_empty(self.tree.geometries)
        shapes = self.tree.geometries[kept]
        bounds = shapely.bounds(shapes)
        step = metres / METRES_PER_DEGREE / np.array([np.cos(np.radians(bounds[:, 1].mean())), 1])
        points = []
        for shape, low, high in zip(shapes, bounds[:, :2], bounds[:, 2:], strict=True):
            axes = map(np.arange, np.floor(low / step) + 0.5, high / step)
            grid = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 2) * step
            points.append(grid[shapely.contains_xy(shape, *grid.T)])
        residents = np.repeat(self.density[kept] * step.prod(), [len(part) for part in points])
        return np.concatenate(points), residents
