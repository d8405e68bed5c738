"""Joins census areas or building footprints to a mosaic's cells, by where they lie."""

import geopandas as gpd
import numpy as np
import pandas as pd

from urbankg.errors import InputError
from urbankg.ingest.labels import areas
from urbankg.ingest.readers.geometry import statistical_grid
from urbankg.ingest.readers.table import Table
from urbankg.vision.examples import PATCHES, Examples
from urbankg.vision.grid import CELL_METRES, Grid
from urbankg.vision.ground import WGS84
from urbankg.vision.rasters import Mosaic

MIN_CELL_PIXELS = 32


def grid_for(
    mosaic: Mosaic, labels: Table, cell: float | None, offset: tuple[float, float]
) -> Grid:
    """A statistical grid's own, if its cells are small enough."""
    code, size = statistical_grid(labels) or (None, np.inf)
    size, coarsest = cell or (size if size <= 2 * CELL_METRES else CELL_METRES), mosaic.coarsest
    if size / coarsest.resolution < MIN_CELL_PIXELS:
        raise InputError(
            f"{coarsest.path.name} is far too coarse: it has {coarsest.resolution:.3g} m pixels, "
            f"and cells of {size:g} m need {size / MIN_CELL_PIXELS:.3g} m or finer. Choose a "
            "larger --cell."
        )
    return Grid.over(mosaic, size, offset, code)


def cells_with_homes(grid: Grid, table: Table) -> Examples:
    cells, buildings = grid.cells(), areas.read_homes(table, grid.mosaic.extent)
    homes = areas.homes_by_part(cells, buildings, PATCHES)
    counts = np.where(areas.surveyed(cells, buildings), homes.sum(axis=(1, 2)), np.nan)
    return _examples(grid, cells.assign(value=counts), "inhabited", table, homes)


def cells_with_census(grid: Grid, tables: list[Table], *, inhabited: bool) -> Examples:
    cells = grid.cells()
    census, target = areas.read_census(tables, grid.mosaic.extent, inhabited=inhabited)
    inner = census.representative_point()
    main = census[["group", "city"]].assign(x=inner.x, y=inner.y)
    cells = cells.join(areas.census_by_cell(cells, census)).join(main, on="area")
    if inhabited:
        cells["value"] = cells["residents"]
    if inhabited and statistical_grid(tables[0]):  # It leaves its empty cells out.
        empty = ~cells.index.isin(areas.overlaps(cells, census)["cell"])
        cells.loc[empty & areas.surveyed(cells, census), "value"] = 0
    return _examples(grid, cells, target, tables[0])


def _examples(
    grid: Grid, cells: gpd.GeoDataFrame, target: str, labels: Table, homes: np.ndarray | None = None
) -> Examples:
    if not (known := cells["value"].notna().to_numpy()).any():
        raise InputError(f"The labels in {labels.file} match no image: none lies on the rasters.")
    cells = cells[known].reset_index(drop=True)
    middles = cells.centroid.to_crs(WGS84)
    return Examples(
        pd.DataFrame(cells).assign(name=cells["cell"], longitude=middles.x, latitude=middles.y),
        grid.pictures(cells)[0],
        target,
        grid.size / grid.mosaic.coarsest.resolution,
        grid.mosaic.white,
        grid.size,
        (grid.crs.to_string(), grid.offset),
        {"no label": int((~known).sum())},
        homes=None if homes is None else homes[known],
    )
