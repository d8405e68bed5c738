"""The sites to rank: a shortlist, read as any source is, or a grid; and the zones to keep out
of."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import NamedTuple, TypeAlias

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from urbankg.config import Source
from urbankg.errors import InputError
from urbankg.ingest.readers.geometry import POSITION, WGS84, read_points, read_shapes
from urbankg.ingest.readers.table import Table
from urbankg.ingest.sources.places import ROLES
from urbankg.regions import RegionMap
from urbankg.text import key

Rows: TypeAlias = pd.DataFrame | str | PathLike[str]
MAX_CANDIDATES = 1_000_000
_SOURCE = Source(kind="places", path="")


class Candidates(NamedTuple):
    cells: pd.DataFrame
    """As the user wrote them."""
    points: pd.DataFrame
    """`longitude`, `latitude` and perhaps `size`."""
    problems: pd.Series
    notes: list[str]

    @classmethod
    def at(cls, points: pd.DataFrame) -> "Candidates":
        return cls(points, points, pd.Series(None, points.index, dtype="str"), [])


@contextmanager
def _without_settings() -> Iterator[None]:
    """The readers advise on a source's settings, and these files have none."""
    try:
        yield
    except InputError as error:
        cause, advice = str(error), "Give positions in degrees, and numbers as 1500.5."
        if setting := re.search(r"[^.]*(the source's `|its `columns`)", cause):
            raise InputError(f"{cause[: setting.start()]} {advice}") from error
        raise


@_without_settings()
def read_candidates(shortlist: Rows, regions: RegionMap, sizes: list[str] | None) -> Candidates:
    """`sizes` are further names for the column of sizes, or None if it is not to be read."""
    table = _open(shortlist, "The shortlist", sizes or [])
    points = read_points(table, regions.bounds)
    if sizes is not None and table.has("size"):
        points["size"] = table.numbers("size", "amount")
        table.reject(points["size"] == 0, "size is 0")
    return Candidates(
        table.cells, points, table.reasons, [f"{table.file}: {note}" for note in table.notes]
    )


def grid_candidates(regions: RegionMap, metres: float, most: int) -> Candidates:
    finest = np.ceil(np.sqrt(regions.areas.sum() / most))
    if not finest <= metres < np.inf:
        raise InputError(
            f"A grid of {metres:g} m is out of range. Choose at least {finest:g} m, which gives "
            f"the limit of {most:,} sites."
        )
    points = regions.grid(metres)
    if not len(points):
        raise InputError(
            f"A grid of {metres:g} m has no point on the city's land. Choose a finer one."
        )
    return Candidates.at(pd.DataFrame(points, columns=["longitude", "latitude"]))


@_without_settings()
def excluded(
    points: pd.DataFrame, zones: Rows, margin: float, regions: RegionMap
) -> tuple[np.ndarray, list[str]]:
    """Whether each point is in one of the zones or within `margin` metres of one, and any notes."""
    table = _open(zones, "The list of exclusion zones", [])
    shapes = read_shapes(table, regions.bounds)
    table.require_whole()  # A site in a zone that was skipped would be recommended.
    if not margin and (shapely.get_dimensions(shapes) < 2).any():
        raise InputError(
            f"{table.file} has points or lines, which cover no ground. Say how far to keep from "
            "them, as a margin in metres."
        )
    ground = regions.in_metres(shapes.make_valid().to_numpy())
    sites = shapely.STRtree(
        shapely.points(regions.xy(*points[["longitude", "latitude"]].fillna(0).to_numpy().T))
    )
    idle = np.delete(shapes.index, regions.tree.query(ground, "dwithin", distance=margin)[0])
    if len(idle):
        table.notes.append(
            f"{len(idle):,} of the {len(shapes):,} zones, first on line {idle[0]}, lie outside the "
            "city and exclude nothing"
        )
    banned = np.isin(np.arange(len(points)), sites.query(ground, "dwithin", distance=margin)[1])
    return banned, [f"{table.file}: {note}" for note in table.notes]


def _open(rows: Rows, what: str, sizes: list[str]) -> Table:
    roles = POSITION | {"size": " ".join([*map(key, sizes), ROLES["size"]])}
    if isinstance(rows, pd.DataFrame):
        table = Table(rows.reset_index(drop=True), what, _SOURCE, roles)
    elif Path(rows).is_file():
        table = Table.read(Path(rows), _SOURCE, roles)
    else:
        raise InputError(f"There is no file {rows}. Check the name of {what.lower()}.")
    if len(table.cells) > MAX_CANDIDATES:
        raise InputError(f"{table.file} has over {MAX_CANDIDATES:,} rows. Split it.")
    if not (
        isinstance(table.cells, gpd.GeoDataFrame)
        or table.has("geometry")
        or (table.has("lon") and table.has("lat"))
    ):
        raise InputError(
            f"{table.file} needs columns `lon` and `lat`, in degrees. "
            f"It has: {', '.join(map(str, table.cells.columns))}."
        )
    return table


def with_scores(
    cells: pd.DataFrame, points: pd.DataFrame, scores: pd.DataFrame
) -> gpd.GeoDataFrame:
    """The candidates' own columns and then ours. Theirs are renamed where a name would clash."""
    own = pd.DataFrame(cells)
    if isinstance(
        cells, gpd.GeoDataFrame
    ):  # Its shapes become plain coordinates, fit for any format.
        own = own.drop(columns=cells.geometry.name).join(
            points.drop(columns=own.columns, errors="ignore")
        )
    taken, names = {*scores.columns, "geometry"}, []
    for column in own.columns:
        name = str(column) or "unnamed"
        while name.casefold() in taken:
            name += "_input"
        taken.add(name.casefold())
        names.append(name)
    shapes = gpd.GeoSeries.from_xy(points["longitude"], points["latitude"], crs=WGS84)
    table = pd.concat([own.set_axis(names, axis="columns"), scores], axis="columns")
    return gpd.GeoDataFrame(table, geometry=shapes.where(points["longitude"].notna())).reset_index(
        drop=True
    )
