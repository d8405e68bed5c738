"""Joins labels to pictures: tiles by their names, and a raster's cells by where they lie."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

import geopandas as gpd
import numpy as np
import pandas as pd

from urbankg.city.imagery.files import CityFiles, find_paths, open_table, without_settings
from urbankg.errors import InputError
from urbankg.ingest.labels import areas
from urbankg.ingest.labels.tiles import read_tile_labels
from urbankg.ingest.labels.values import LABEL_ROLES, Columns
from urbankg.ingest.readers.geometry import statistical_grid
from urbankg.ingest.readers.table import Table
from urbankg.vision.examples import FOLDS, PATCHES, Examples
from urbankg.vision.grid import CELL_METRES, Grid
from urbankg.vision.rasters import WGS84, Mosaic, find_rasters
from urbankg.vision.tiles import open_tiles

MIN_RESIDENTS, MIN_HOMES, MIN_CELL_PIXELS = 20, 3, 32
_COLUMNS = ["name", "label", "group", "site", "city", "residents", "longitude", "latitude"]


@dataclass(frozen=True)
class Data:
    """What to learn from; `docs/imagery.md` describes each option. Paths are absolute."""

    labels: str | None = None
    images: list[str] | None = None
    buildings: str | None = None
    target: str | None = None
    group: str | None = None
    residents: str | None = None
    min_residents: float = MIN_RESIDENTS
    cell: float | None = None
    offset: tuple[float, float] = (0, 0)
    inhabited: bool = False

    @property
    def columns(self) -> dict[str, str | list[str]]:
        return Columns(self.target, self.group, self.residents).mapped()


@contextmanager
def labelled(data: Data, city: CityFiles) -> Iterator[Examples]:
    with without_settings():
        given = [open_table(data.labels, LABEL_ROLES, data.columns)] if data.labels else []
    paths = find_paths(data.images) if data.images else []
    rasters = find_rasters(paths)
    if paths and (not rasters or (given and given[0].has("image"))):
        if not given:
            raise InputError("Tiles need --labels: a table with an `image` column.")
        with open_tiles(paths) as tiles:
            with without_settings():
                rows, target = read_tile_labels(given[0], inhabited=data.inhabited)
            rows = _matched(
                given[0], rows.assign(tile=tiles.match(rows["name"].tolist())), tiles.names
            )
            pixels = tiles.width(rows["name"].tolist())
            span = data.cell or pixels * rows["metres_per_pixel"].median()
            found = Examples(
                rows,
                tiles.pictures(rows["name"].tolist()),
                target,
                pixels,
                span if span > 0 else None,
            )
            yield _finished(found, data, given)
        return
    if not paths:
        if given and given[0].has("image"):
            raise InputError(f"Name the tiles that {given[0].file} labels with --images.")
        mosaics = city.imagery(", or give --labels and --images").values()
        rasters = [raster.path for mosaic in mosaics for raster in mosaic.rasters]
    if not (given or data.buildings):
        tables = city.census(LABEL_ROLES, data.columns, "give --labels")
        yield _finished(_cells(Mosaic(rasters), tables, data), data, tables)
        return
    with without_settings():
        tables = [open_table(data.buildings, areas.BUILDING_ROLES)] if data.buildings else given
        found = _cells(Mosaic(rasters), tables, data)
    yield _finished(found, data, tables)


def _matched(table: Table, rows: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    if rows["tile"].isna().all():
        raise InputError(
            f"The labels in {table.file} match no image. They name files such as "
            f"{rows['name'].iloc[0]!r}, and the images are called {names[0]!r} and so on."
        )
    table.reject(rows["tile"].isna(), "no such image")
    labels = rows[table.kept].groupby("tile")["value"].nunique()
    for name in labels.index[labels > 1]:
        raise InputError(f"{table.file} gives {name} two different labels. Keep one.")
    table.reject(rows["tile"].where(table.kept).duplicated(), "repeated")
    if unlabelled := len(names) - rows["tile"].nunique():
        table.notes.append(f"it has no row for {unlabelled:,} of the images")
    return rows.assign(name=rows["tile"])[table.kept].sort_values("name", ignore_index=True)


def _cells(mosaic: Mosaic, tables: list[Table], data: Data) -> Examples:
    code, size = statistical_grid(tables[0]) or (None, np.inf)
    size = data.cell or (size if size <= 2 * CELL_METRES else CELL_METRES)
    grid, coarsest = Grid.over(mosaic, size, data.offset, code), mosaic.coarsest
    if size / coarsest.resolution < MIN_CELL_PIXELS:
        raise InputError(
            f"{coarsest.path.name} is far too coarse: it has {coarsest.resolution:.3g} m pixels, "
            f"and "
            f"cells of {size:g} m need {size / MIN_CELL_PIXELS:.3g} m or finer. Choose a larger "
            f"--cell."
        )
    cells, bounds = grid.cells(), mosaic.extent
    middles, notes, homes = cells.centroid.to_crs(WGS84), [], None
    rows = pd.DataFrame({"name": cells["cell"], "longitude": middles.x, "latitude": middles.y})
    if data.buildings:
        buildings = areas.read_homes(tables[0], bounds)
        target, homes = "inhabited", areas.homes_by_part(cells, buildings, PATCHES)
        rows["value"] = np.where(areas.surveyed(cells, buildings), homes.sum(axis=(1, 2)), np.nan)
        notes.append(f"These are proxy labels: a cell with {MIN_HOMES} homes counts as inhabited.")
    else:
        parts, targets = zip(
            *(areas.read_census(t, bounds, inhabited=data.inhabited) for t in tables), strict=True
        )
        census, target = gpd.GeoDataFrame(pd.concat(parts, ignore_index=True)), targets[0]
        rows = rows.join(areas.census_by_cell(cells, census))
        inner = census.representative_point()
        main = census[["group", "city"]].assign(x=inner.x, y=inner.y)
        rows = rows.join(main, on="area")
        if data.inhabited:
            rows["value"] = rows["residents"]
        if data.inhabited and code:  # A statistical grid leaves its empty cells out.
            empty = ~rows.index.isin(areas.overlaps(cells, census)["cell"])
            rows.loc[empty & areas.surveyed(cells, census), "value"] = 0
    if not (known := rows["value"].notna().to_numpy()).any():
        raise InputError(
            f"The labels in {tables[0].file} match no image: none lies on the rasters."
        )
    return Examples(
        rows[known].reset_index(drop=True),
        grid.pictures(cells[known])[0],
        target,
        size / coarsest.resolution,
        size,
        (grid.crs.to_string(), grid.offset),
        {"no label": int((~known).sum())},
        notes,
        None if homes is None else homes[known],
    )


def _finished(found: Examples, data: Data, tables: list[Table]) -> Examples:
    """With the filter on residents, and a label, a group and a site for every picture."""
    rows = found.table.reindex(columns=[*_COLUMNS, "value", "x", "y"])
    notes = found.notes + [f"{table.file}: {note}" for table in tables for note in table.notes]
    skipped = Counter(found.skipped)
    for table in tables if found.grid is None else ():
        skipped.update(table.reasons.value_counts().to_dict())
    if data.inhabited:
        least = MIN_HOMES if data.buildings else data.min_residents
        rows = rows.assign(label=(rows["value"] >= least).astype(float), residents=np.nan)
    else:
        rows["label"] = rows["value"]
    few = (rows["residents"] < data.min_residents).to_numpy()
    skipped[f"under {data.min_residents:g} residents"] += int(few.sum())
    place = rows["longitude"].round(5).astype("str") + " " + rows["latitude"].round(5).astype("str")
    rows["site"] = rows["site"].astype("str").fillna(place).fillna(rows["name"])
    groups = rows["group"].astype("str").fillna(_blocks(rows[~few]))
    if groups.isna().all():
        notes.append(
            "The labels have no group and no positions, so neighbours may lie on both sides of a "
            "fold, which flatters the scores. Name a column with --group."
        )
    rows = rows.assign(group=groups.fillna(rows["site"]), city=rows["city"].astype("str"))
    whole = replace(found, table=rows[_COLUMNS], skipped=dict(+skipped), notes=notes)
    return whole[np.flatnonzero(~few)]


def _blocks(rows: pd.DataFrame) -> pd.Series:
    """Blocks 1 km across, or less where that leaves too few. A census area is in one as a whole."""
    lon, lat = rows["x"].fillna(rows["longitude"]), rows["y"].fillna(rows["latitude"])
    east, north = 111_320 * lon * np.cos(np.radians(lat.median())), 111_320 * lat
    for size in (1000, 500, 250, 1):
        blocks = (east // size).astype("str") + " " + (north // size).astype("str")
        if blocks.nunique() >= 2 * FOLDS:
            break
    return blocks
