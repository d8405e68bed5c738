"""`roads`: lines, with a class if the file has one."""

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from urbankg.errors import InputError
from urbankg.ingest.load import DERIVED, Load
from urbankg.ingest.readers.geometry import POSITION, Bounds, read_shapes
from urbankg.ingest.readers.table import Table
from urbankg.text import words

ROLES = POSITION | {
    "class": "class highway road_class fclass road_type type",
    "name": "name street street_name",
    "volume": "volume aadt adt traffic_volume",
}
RANKS = {
    "motorway": "motorway freeway expressway interstate highway trunk",
    "arterial": "primary secondary arterial major main principal",
    "collector": "tertiary collector distributor",
    "local street": "residential local minor unclassified living",
    "service road": "service alley track driveway",
    "path": "footway path cycleway steps bridleway sidewalk corridor platform proposed",
}
"""The classes in order of rank, from 1, each with the words that name it."""
LOCAL, PATH = 4, 6
_RANK_OF = {word: rank for rank, names in enumerate(RANKS.values(), 1) for word in names.split()}
_BORDER_METRES = 20.0


def read_roads(tables: list[Table], land: shapely.Geometry | None) -> gpd.GeoDataFrame:
    """The kept roads as single lines in WGS 84, with `source`, `name`, `rank` and `volume`."""
    extent: Bounds | None = land.bounds if land else None
    parts = []
    for table in tables:
        shapes = read_shapes(table, extent)
        lines = (shapely.get_dimensions(shapes) == 1) & (shapely.length(shapes) > 0)
        table.reject(pd.Series(~lines, shapes.index), "not a line")
        if land:
            shapely.prepare(land)
            table.reject(~shapely.intersects(land, shapes), "outside the city")
        else:
            table.reject(_strays(shapes.where(table.kept)), "outside the city")
        if not table.kept.any():
            raise InputError(f"{table.file} holds no lines in the city, which roads must be.")
        roads = {"source": table.source.name, "name": table.text("name"), "rank": _ranks(table)}
        roads["volume"] = table.optional_numbers("volume", "count")
        parts.append(gpd.GeoDataFrame(roads, geometry=shapes)[table.kept])
    roads = pd.concat(parts).explode(ignore_index=True)
    return roads[roads.geom_type == "LineString"]


def _strays(shapes: gpd.GeoSeries) -> pd.Series:
    """Lines over a degree from the middle of the rest, which would stretch the city to them."""
    return (shapes.bounds - shapes.bounds.median()).abs().max(axis="columns") > 1


def _ranks(table: Table) -> pd.Series:
    """Named classes rank by their words, and numbered ones from the lowest number up."""
    classes = table.text("class")
    distinct = classes.dropna().unique()
    numbers = pd.to_numeric(pd.Series(distinct, distinct), errors="coerce").dropna()
    ranks = numbers.rank(method="dense").clip(upper=LOCAL).to_dict()
    for name in set(distinct) - set(ranks):
        # In a list the highest class counts; in "minor arterial" the last word does.
        found = [
            [_RANK_OF[w] for w in words(part) if w in _RANK_OF]
            for part in name.replace(",", ";").split(";")
        ]
        ranks[name] = min((known[-1] for known in found if known), default=LOCAL)
    return classes.map(ranks).fillna(LOCAL).astype("int64")


def add_roads(load: Load, roads: gpd.GeoDataFrame) -> None:
    """One `RoadSegment` from each junction to the next, linked to the regions that it borders."""
    noded = shapely.union_all(shapely.multilinestrings(roads.geometry.to_numpy()), grid_size=1e-7)
    segments = shapely.normalize(shapely.get_parts(noded))
    middles = shapely.line_interpolate_point(segments, 0.5, normalized=True)
    segment, road = roads.sindex.query(middles, "dwithin", distance=3e-7)
    matches = pd.DataFrame(roads[["source", "name", "rank", "volume"]].iloc[road]).assign(
        segment=segment
    )
    rows = (
        matches.sort_values(["segment", "rank", "name"])
        .drop_duplicates("segment")
        .set_index("segment")
    )

    reach = max(_BORDER_METRES, load.regions.margin)
    near, region = load.regions.tree.query(
        load.regions.in_metres(middles), "dwithin", distance=reach
    )
    rows = rows[rows.index.isin(near)]
    rows["wkt"] = shapely.to_wkt(segments[rows.index], rounding_precision=7)
    rows["uid"] = "road:" + pd.util.hash_pandas_object(rows["wkt"], index=False).astype("str")
    rows[["longitude", "latitude"]] = shapely.get_coordinates(middles[rows.index]).round(7)
    rows["length"] = shapely.length(load.regions.in_metres(segments[rows.index])).round(1)
    for source, part in rows.groupby("source"):
        load.facts.add("RoadSegment", str(source), part.drop(columns=["source", "rank"]))
    borders = pd.DataFrame(
        {"road": rows["uid"].reindex(near), "region": load.region_uids[region]}
    ).dropna()
    load.facts.link(borders["road"], "BORDERS", borders["region"])

    classes = pd.DataFrame({"name": list(RANKS), "rank": np.arange(1, len(RANKS) + 1)})
    classes["uid"] = "road-class:" + classes["name"].str.replace(" ", "-")
    load.facts.add("RoadClass", DERIVED, classes[classes["rank"].isin(rows["rank"])])
    load.facts.link(rows["uid"], "HAS_ROAD_CLASS", classes["uid"].take(rows["rank"] - 1))
    _add_junctions(load, rows["uid"], segments[rows.index])


def _add_junctions(load: Load, uids: pd.Series, segments: np.ndarray) -> None:
    """Where three or more segments meet."""
    tips = [shapely.get_coordinates(shapely.get_point(segments, end)) for end in (0, -1)]
    ends = pd.DataFrame(np.concatenate(tips).round(7), columns=["longitude", "latitude"])
    ends["uid"] = "junction:" + pd.util.hash_pandas_object(ends, index=False).astype("str")
    ends["road"] = np.tile(uids, 2)
    junctions = ends[ends.groupby("uid")["road"].transform("size") >= 3].drop_duplicates("uid")
    region = load.regions.locate(junctions["longitude"], junctions["latitude"])
    junctions = junctions.assign(region=load.region_uids[region], source=DERIVED)[region >= 0]
    load.add_located("Junction", junctions.drop(columns="road"))
    meeting = pd.Index(junctions["uid"]).get_indexer(ends["uid"]) >= 0
    load.facts.link(ends["road"][meeting], "ENDS_AT", ends["uid"][meeting])
