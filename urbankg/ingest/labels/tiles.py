"""A table with a row for each tile."""

import geopandas as gpd
import pandas as pd

from urbankg.errors import InputError
from urbankg.ingest.labels.values import read_values
from urbankg.ingest.readers.geometry import read_points
from urbankg.ingest.readers.table import Table


def read_tile_labels(table: Table, *, inhabited: bool) -> tuple[pd.DataFrame, str]:
    """By line: `name`, `value`, `residents`, `group`, `site`, `city`, `metres_per_pixel` and the
    position. Also the value's name."""
    if not table.has("image"):
        raise InputError(
            f"{table.file} needs a column `image` with each tile's file name. It has: "
            f"{', '.join(map(str, table.cells.columns))}."
        )
    rows, target = read_values(table, inhabited=inhabited)
    rows = rows.assign(
        name=table.text("image"),
        metres_per_pixel=table.optional_numbers("metres_per_pixel", "reading"),
        **{role: table.text(role).str.casefold() for role in ("group", "site")},
        city=table.text("city"),
    )
    table.reject(rows["name"].isna(), "no image named")
    table.reject(rows["value"].isna(), "no label")
    return rows.join(_positions(table)), target


def _positions(table: Table) -> pd.DataFrame:
    """A tile can be learnt from without one."""
    reasons, points = table.reasons, pd.DataFrame(columns=["longitude", "latitude"], dtype=float)
    if isinstance(table.cells, gpd.GeoDataFrame) or (table.has("lon") and table.has("lat")):
        try:
            points = read_points(table, (-180, -90, 180, 90))
        except InputError:
            table.notes.append("its positions are not in degrees, and are not used")
    table.reasons = reasons
    return points
