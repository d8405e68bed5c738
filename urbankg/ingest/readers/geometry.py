"""A table's positions and shapes in WGS 84, however the file gives them."""

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from pyproj import CRS
from pyproj.exceptions import CRSError

from urbankg.errors import InputError
from urbankg.ingest.readers.numbers import is_missing
from urbankg.ingest.readers.table import Roles, Table

WGS84 = "EPSG:4326"
POSITION: Roles = {
    "lon": "lon longitude lng long longitud longitude_wgs84 longitud_wgs84 stop_lon x",
    "lat": "lat latitude latitud latitude_wgs84 latitud_wgs84 stop_lat y",
    "geometry": "geometry wkt geom the_geom shape location coordinates point grd_id idcar_200m "
    "inspire_id",
}
Bounds = tuple[float, float, float, float]
_PAIR = r"^[(\[]?\s*(-?\d+\.?\d*)\s*[,; ]\s*(-?\d+\.?\d*)\s*[)\]]?$"
_INSPIRE = r"^CRS(\d+)RES(\d+)mN(\d+)E(\d+)$"  # A statistical grid's cell, by its lower left corner


def read_shapes(table: Table, city: Bounds | None) -> gpd.GeoSeries:
    """A shape for each row; rows without one are rejected.

    `city` is the city's extent in degrees, where it is known. It shows whether the axes are
    swapped, and whether coordinates with no stated CRS can be degrees.
    """
    shapes = _as_written(table)
    crs = _crs(table) or shapes.crs or WGS84
    absent = shapes.isna() | shapes.is_empty
    table.reject(absent, "no coordinates")
    if absent.all():
        raise InputError(f"{table.file} has no coordinates in any row. Check its `columns`.")
    written = shapes.set_crs(crs, allow_override=True)
    if written.crs.is_geographic:
        _require_degrees(table, written[~absent])
    shapes = written.to_crs(WGS84)
    fitting = _count_within(shapes, city or (-180, -90, 180, 90))
    if fitting < len(shapes) / 2:
        swapped = written.transform(lambda xy: xy[:, ::-1]).to_crs(WGS84)
        if (fitting_swapped := _count_within(swapped, city or (-180, -90, 180, 90))) > fitting:
            table.notes.append("latitude comes first in this file, and was read so")
            shapes, fitting = swapped, fitting_swapped
    if not fitting:
        x, y = written[~absent].iloc[0].bounds[:2]
        raise InputError(
            f"{table.file}: nothing lies in the city; the first position is ({x:g}, {y:g}). "
            """If these are not degrees, set the source's `crs`, such as "EPSG:3435"."""
        )
    table.reject(~np.isfinite(shapes.bounds).all(axis="columns"), "outside the city")
    return shapes


def read_polygons(table: Table, city: Bounds | None) -> gpd.GeoSeries:
    """A repaired polygon for each row; other rows are rejected."""
    shapes = read_shapes(table, city).where(table.kept)
    shapes = shapes.make_valid(method="structure", keep_collapsed=False)
    table.reject(shapes.is_empty | (shapely.get_dimensions(shapes) != 2), "not a polygon")
    if not table.kept.any():
        raise InputError(f"{table.file} holds no polygons, which are needed here.")
    return shapes


def read_points(table: Table, city: Bounds) -> pd.DataFrame:
    """`longitude` and `latitude` for each row. An outline or a line gives a point on it."""
    points = read_shapes(table, city).where(table.kept).to_numpy().copy()
    wide = shapely.get_type_id(points) > 0
    points[wide] = shapely.point_on_surface(points[wide])
    position = {"longitude": shapely.get_x(points), "latitude": shapely.get_y(points)}
    # To about a centimetre, so that a position is the same in any CRS and any format.
    return pd.DataFrame(position, table.cells.index).round(7)


def _require_degrees(table: Table, shapes: gpd.GeoSeries) -> None:
    for role, values in (("lon", shapes.bounds["minx"]), ("lat", shapes.bounds["miny"])):
        if (wild := values.abs() > 360).mean() > 0.5:
            where = f", column {table.raw(role).name!r}" if table.has(role) else ""
            raise InputError(
                f"{table.file}{where}: most coordinates are not degrees, such as "
                f"{values[wild].iloc[0]:.0f} on line {wild.idxmax()}. If they are projected, set "
                'the source\'s `crs`, such as "EPSG:3435". If a spreadsheet has turned their '
                "decimal marks into thousands separators, export them again."
            )


def _as_written(table: Table) -> gpd.GeoSeries:
    mapped = table.source.columns
    spatial = isinstance(table.cells, gpd.GeoDataFrame) and table.cells.geometry.notna().any()
    if spatial and "lon" not in mapped:
        return table.cells.geometry
    if "geometry" in mapped or (
        table.has("geometry") and not (table.has("lon") and table.has("lat"))
    ):
        return _from_text(table)
    return _points(table.numbers("lon", "coordinate"), table.numbers("lat", "coordinate"))


def _points(x: pd.Series, y: pd.Series) -> gpd.GeoSeries:
    return gpd.GeoSeries.from_xy(x, y, index=x.index).where(x.notna() & y.notna())


def _from_text(table: Table) -> gpd.GeoSeries:
    text = table.text("geometry")
    pairs, cells = (text.str.extract(pattern).astype("float64") for pattern in (_PAIR, _INSPIRE))
    if cells[0].notna().any():
        code, size, north, east = (cells[part] for part in cells)
        boxes = shapely.box(east, north, east + size, north + size)
        shapes = gpd.GeoSeries(boxes, text.index, crs=int(code.mode()[0]))
    elif pairs[0].notna().any():  # "(41.88, -87.63)": portals put the latitude first.
        shapes = _points(pairs[1], pairs[0])
    else:
        shapes = gpd.GeoSeries.from_wkt(text.astype(object), on_invalid="ignore").force_2d()
    table.reject(shapes.isna() & ~is_missing(text), "unreadable geometry")
    return shapes


def _crs(table: Table) -> CRS | None:
    try:
        return CRS.from_user_input(table.source.crs) if table.source.crs else None
    except CRSError:
        raise InputError(
            f"Source {table.source.name!r}: unknown `crs` {table.source.crs!r}. "
            'Give a code such as "EPSG:3435".'
        ) from None


def _count_within(shapes: gpd.GeoSeries, bounds: Bounds) -> int:
    west, south, east, north = shapely.bounds(shapes.to_numpy()).T
    overlaps = (
        (east >= bounds[0]) & (north >= bounds[1]) & (west <= bounds[2]) & (south <= bounds[3])
    )
    return int(overlaps.sum())


def statistical_grid(table: Table) -> tuple[int, float] | None:
    """The EPSG code and the cell size, if the table's shapes are INSPIRE ids."""
    if isinstance(table.cells, gpd.GeoDataFrame):
        columns = table.cells.select_dtypes("str")
        ids = columns.head(1).stack() if len(columns.columns) else pd.Series(dtype="str")
    else:
        ids = table.text("geometry")
    found = ids.str.extract(_INSPIRE).dropna()
    return (int(found.iloc[0, 0]), float(found.iloc[0, 1])) if len(found) else None
