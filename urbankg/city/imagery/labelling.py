"""From the options of a training to its examples."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from pathlib import PureWindowsPath

import numpy as np
import pandas as pd

from urbankg.city.imagery.files import CityFiles, find_paths, open_table, without_settings
from urbankg.city.imagery.labelled_cells import cells_with_census, cells_with_homes, grid_for
from urbankg.city.imagery.labelled_tiles import labelled_tiles
from urbankg.errors import InputError
from urbankg.ingest.labels.areas import BUILDING_ROLES
from urbankg.ingest.labels.values import LABEL_ROLES, Columns
from urbankg.ingest.readers.table import Table
from urbankg.vision.examples import FOLDS, Examples
from urbankg.vision.rasters import Mosaic, find_rasters
from urbankg.vision.tiles import SUFFIXES, open_tiles

MIN_RESIDENTS, MIN_HOMES = 20, 3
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

    def __post_init__(self) -> None:
        if self.cell is not None and not 10 <= self.cell <= 10_000:
            raise InputError("A cell must be 10 to 10,000 m across.")

    @property
    def columns(self) -> dict[str, str | list[str]]:
        return Columns(self.target, self.group, self.residents).mapped()


@contextmanager
def labelled(data: Data, city: CityFiles) -> Iterator[Examples]:
    with without_settings():
        given = [open_table(data.labels, LABEL_ROLES, data.columns)] if data.labels else []
    paths = find_paths(data.images) if data.images else []
    rasters, names = find_rasters(paths), given[0].text("image").dropna() if given else pd.Series()
    stems = {raster.stem.casefold() for raster in rasters}
    if paths and (
        not rasters or any(PureWindowsPath(name).stem.casefold() in stems for name in names)
    ):
        if not given:
            raise InputError("Tiles need --labels: a table with an `image` column.")
        with open_tiles(paths) as tiles:
            with without_settings():
                found = labelled_tiles(tiles, given[0], cell=data.cell, inhabited=data.inhabited)
            yield _finished(found, data, given)
        return
    if not paths:
        if names.astype("str").str.lower().str.endswith(SUFFIXES).any():
            raise InputError(f"Name the tiles that {given[0].file} labels with --images.")
        mosaics = city.imagery(", or give --labels and --images").values()
        rasters = [raster.path for mosaic in mosaics for raster in mosaic.rasters]
    with without_settings() if given or data.buildings else nullcontext():
        tables = [open_table(data.buildings, BUILDING_ROLES)] if data.buildings else given
        tables = tables or city.census(LABEL_ROLES, data.columns, "give --labels")
        grid = grid_for(Mosaic(rasters), tables[0], data.cell, data.offset)
        if data.buildings:
            note = f"These are proxy labels: a cell with {MIN_HOMES} homes counts as inhabited."
            found = replace(cells_with_homes(grid, tables[0]), notes=[note])
        else:
            found = cells_with_census(grid, tables, inhabited=data.inhabited)
    yield _finished(found, data, tables)


def _finished(found: Examples, data: Data, tables: list[Table]) -> Examples:
    """With the filter on residents, and a label, a group and a site for every picture."""
    rows = found.table.reindex(columns=[*_COLUMNS, "value", "x", "y"])
    notes = found.notes + [f"{table.file}: {note}" for table in tables for note in table.notes]
    skipped = Counter(found.skipped)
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
    sizes = groups[~few].value_counts()
    if len(sizes) < 3 or sizes.max() > 0.8 * (~few).sum():
        groups = rows["site"]
        notes.append(
            "The labels have too few groups or positions, so the folds are random. Neighbours may "
            "lie on both sides, which flatters the scores. Name a column with --group."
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
