"""Census areas and building footprints, and what they say of the cells that they lie over."""

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from urbankg.errors import InputError
from urbankg.ingest.labels.values import read_values
from urbankg.ingest.readers.geometry import POSITION, Bounds, read_polygons, read_shapes
from urbankg.ingest.readers.table import Roles, Table

BUILDING_ROLES: Roles = POSITION | {"building": "building building_type type"}
HOMES = (
    "residential", "house", "apartments", "terrace", "detached", "semidetached_house", "bungalow",
    "dormitory",
)  # fmt: skip


def read_census(
    tables: list[Table], bounds: Bounds, *, inhabited: bool
) -> tuple[gpd.GeoDataFrame, str]:
    """The areas with the columns of `read_values`, `group` and `city`; and the value's name."""
    parts = []
    for table in tables:
        shapes = read_polygons(table, bounds)
        rows, target = read_values(table, inhabited=inhabited)
        stated = table.text("group") if "group" in table.source.columns else None
        rows = rows.assign(
            group=stated,
            city=table.text("city"),
            line=f"{table.file}, line " + rows.index.astype("str"),
        )
        parts.append(gpd.GeoDataFrame(rows, geometry=shapes)[table.kept])
        table.notes += [
            f"{n:,} rows are left out: {why}" for why, n in table.reasons.value_counts().items()
        ]
    areas = gpd.GeoDataFrame(
        pd.concat(parts).drop_duplicates(["geometry", "value"], ignore_index=True)
    )
    for line in areas["line"][areas.duplicated("geometry")]:
        raise InputError(f"{line} repeats an area with other figures. Keep one row for each area.")
    return areas, target


def read_homes(table: Table, bounds: Bounds) -> gpd.GeoDataFrame:
    """A point in each building, and whether it is a `home`. With no types, every building is."""
    points = read_shapes(table, bounds).make_valid().representative_point()
    home = table.text("building").str.lower().isin(HOMES) | (not table.has("building"))
    if not home.any():
        raise InputError(
            f"No building in {table.file} has the type of a home: {', '.join(HOMES)}. Use those "
            "names, or keep only the homes and delete the column of types."
        )
    return gpd.GeoDataFrame({"home": home}, geometry=points)[table.kept]


def overlaps(
    cells: gpd.GeoDataFrame, areas: gpd.GeoDataFrame | gpd.GeoSeries, least: float = 0.001
) -> pd.DataFrame:
    """Each `cell` and `area` that overlap, by position, and the shares of each that that is."""
    squares, shapes = cells.geometry.to_numpy(), areas.to_crs(cells.crs).make_valid().to_numpy()
    cell, area = shapely.STRtree(shapes).query(squares, "intersects")
    shared = shapely.area(shapely.intersection(squares[cell], shapes[area]))
    pairs = pd.DataFrame(
        {"cell": cell, "area": area, "of_cell": shared / shapely.area(squares)[cell]}
    )
    pairs["of_area"] = shared / shapely.area(shapes)[area]
    # Borders that are meant to coincide overlap by a hair.
    return pairs[pairs[["of_cell", "of_area"]].max(axis="columns") > least]


def census_by_cell(cells: gpd.GeoDataFrame, areas: gpd.GeoDataFrame) -> pd.DataFrame:
    """For the cells at least half of which lie in areas with a value: the `residents`, shared out
    by area; the mean `value` over them; and the `area` that covers most of the cell."""
    pairs = overlaps(cells, areas)
    under = (
        areas.reindex(columns=["value", "residents", "base"])
        .iloc[pairs["area"]]
        .set_axis(pairs.index)
    )
    pairs = pairs.join(under).dropna(subset="value")
    weight = (pairs["base"].fillna(pairs["residents"]) * pairs["of_area"]).fillna(
        pairs["of_cell"]
    ) + 1e-9
    parts = pd.DataFrame(
        {
            "covered": pairs["of_cell"],
            "residents": pairs["residents"] * pairs["of_area"],
            "weight": weight,
            "weighted": weight * pairs["value"],
        }
    )
    sums = parts.groupby(pairs["cell"]).sum(min_count=1)
    return pd.DataFrame(
        {
            "value": (sums["weighted"] / sums["weight"]).round(9),
            "residents": sums["residents"].round(3),
            "area": pairs.sort_values("of_cell").groupby("cell")["area"].last(),
        }
    )[sums["covered"] >= 0.5]


def surveyed(cells: gpd.GeoDataFrame, shapes: gpd.GeoDataFrame) -> np.ndarray:
    """Whether each cell's middle is within the extent of the shapes. There, no shape means none."""
    return cells.centroid.intersects(shapely.box(*shapes.to_crs(cells.crs).total_bounds)).to_numpy()


def homes_by_part(cells: gpd.GeoDataFrame, buildings: gpd.GeoDataFrame, parts: int) -> np.ndarray:
    """(cells, parts, parts): the homes in each part of each cell, north row first."""
    homes = buildings[buildings["home"]].to_crs(cells.crs).geometry.to_numpy()
    cell, home = shapely.STRtree(homes).query(cells.geometry.to_numpy(), "intersects")
    low, high = np.hsplit(cells.bounds.to_numpy()[cell], 2)
    within = (shapely.get_coordinates(homes[home]) - low) / (high - low)
    column, row = (within * parts).astype(int).clip(0, parts - 1).T
    counts = np.zeros((len(cells), parts, parts), np.int16)
    np.add.at(counts, (cell, parts - 1 - row, column), 1)
    return counts
