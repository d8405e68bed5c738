"""Square cells on the ground: a metric grid over a mosaic, or cells around chosen points."""

from dataclasses import dataclass

import geopandas as gpd
import numpy as np
import shapely
from pyproj import CRS

from urbankg.errors import InputError
from urbankg.vision.ground import WGS84, ground_steps, transformer
from urbankg.vision.pictures import Pictures
from urbankg.vision.rasters import Mosaic

CELL_METRES = 250.0
MAX_CELLS = 1_000_000
COARSEST = 4
"""Imagery this many times coarser than a model's own is refused."""


@dataclass(frozen=True)
class Grid:
    """Its lines lie at `offset` plus the multiples of `size`, in a CRS that is in true metres."""

    mosaic: Mosaic
    crs: CRS
    size: float
    offset: tuple[float, float] = (0, 0)

    @classmethod
    def over(
        cls, mosaic: Mosaic, size: float, offset: tuple[float, float], crs: str | int | None = None
    ) -> "Grid":
        """In `crs`, the first raster's CRS or UTM: the first that is true to scale there."""
        if not (10 <= size <= 10_000 and np.isfinite(offset).all()):
            raise InputError("A cell must be 10 to 10,000 m across, and its offset two numbers.")
        middle = gpd.GeoSeries(mosaic.outlines(WGS84)[:1], crs=WGS84).representative_point()
        for wanted in (CRS(crs or mosaic.rasters[0].crs), mosaic.rasters[0].crs):
            start = shapely.get_coordinates(middle.to_crs(wanted))
            steps = ground_steps(wanted, start + np.array([[0, 0], [1, 0], [0, 1]]))
            if np.allclose(steps, 1, atol=0.05):
                return cls(mosaic, wanted, size, offset)
        return cls(mosaic, middle.estimate_utm_crs(), size, offset)

    def cells(self) -> gpd.GeoDataFrame:
        """Those that the rasters reach, row by row from the north. Each `cell` is named as INSPIRE
        does, by its lower left corner."""
        low, high = self._reach()
        blocks = [
            np.mgrid[a[0] : b[0], a[1] : b[1]].reshape(2, -1).T
            for a, b in zip(low, high, strict=True)
        ]
        steps = np.unique(np.concatenate(blocks)[:, ::-1] * [-1, 1], axis=0)[:, ::-1] * [1, -1]
        self._require_few(len(steps))
        corners = steps * self.size + self.offset + 0.0
        prefix = f"CRS{self.crs.to_epsg() or 0}RES{self.size:g}m"
        return self._squares([f"{prefix}N{y:.10g}E{x:.10g}" for x, y in corners], corners)

    def around(self, names: list[str], lon: np.ndarray, lat: np.ndarray) -> gpd.GeoDataFrame:
        self._require_few(len(names))
        centres = np.column_stack(transformer(WGS84, self.crs).transform(lon, lat))
        return self._squares(names, np.where(np.isfinite(centres), centres, 1e12) - self.size / 2)

    def pictures(
        self, cells: gpd.GeoDataFrame, span: float | None = None, white: float | None = None
    ) -> tuple[Pictures, int]:
        """Pictures `span` metres across, and how many there are for each cell: one around its
        middle, or enough to cover a cell that is much larger."""
        span = span or self.size
        across = max(1, int(self.size / span + 0.25))
        self._require_few(len(cells) * across**2)
        shifts = ((np.indices((across, across)).reshape(2, -1).T + 0.5) / across - 0.5) * self.size
        centres = cells.bounds.to_numpy().reshape(-1, 2, 2).mean(axis=1)[:, None] + shifts
        return self.mosaic.pictures(centres.reshape(-1, 2), span, self.crs, white), across**2

    def require_fine(self, span: float | None, pixels: float) -> None:
        """Refuse rasters that are far coarser than a model's `pixels` over its `span`."""
        learnt, coarsest = (span or self.size) / pixels, self.mosaic.coarsest
        if coarsest.resolution > COARSEST * learnt:
            raise InputError(
                f"{coarsest.path.name} is far too coarse: its resolution is "
                f"{coarsest.resolution:.3g} m "
                f"a pixel, and the model's is {learnt:.3g} m. Use finer imagery, or train on such "
                f"imagery."
            )

    def _reach(self) -> tuple[np.ndarray, np.ndarray]:
        """For each raster, the grid lines just outside it."""
        bounds = shapely.bounds(self.mosaic.outlines(self.crs)) - np.tile(self.offset, 2)
        bounds = (bounds / self.size).round(6)
        low, high = np.floor(bounds[:, :2]), np.ceil(bounds[:, 2:])
        self._require_few((high - low).prod(axis=1).sum() / 4)
        return low, high

    def _squares(self, names: list[str], corners: np.ndarray) -> gpd.GeoDataFrame:
        squares = shapely.box(*corners.T, *(corners + self.size).T)
        return gpd.GeoDataFrame({"cell": names}, geometry=squares, crs=self.crs)

    def _require_few(self, count: float) -> None:
        if not count <= MAX_CELLS:
            raise InputError(
                f"Cells of {self.size:g} m would make over {MAX_CELLS:,} pictures. Choose larger "
                "cells, or fewer rasters at a time."
            )
