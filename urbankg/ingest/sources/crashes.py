"""`crashes`: each with its time, its region, its road segment and its junction."""

import numpy as np
import pandas as pd
import shapely

from urbankg.ingest.holidays import add_holidays
from urbankg.ingest.identity import kept_rows
from urbankg.ingest.load import Load
from urbankg.ingest.readers.geometry import POSITION
from urbankg.ingest.readers.moments import TIME, read_times
from urbankg.ingest.readers.table import Table

ROLES = POSITION | TIME | {
    "id": "id crash_id crash_record_id collision_id accident_id accident_index",
    "injured": "injured injuries_total number_of_persons_injured",
    "killed": "killed fatalities injuries_fatal number_of_persons_killed",
    "pedestrians": "pedestrians number_of_pedestrians_injured",
    "cyclists": "cyclists number_of_cyclist_injured",
    "severity": "severity most_severe_injury accident_severity",
}  # fmt: skip
ROAD_METRES, JUNCTION_METRES = 50.0, 20.0


def add_crashes(load: Load, tables: list[Table]) -> None:
    """A crash is in the region that holds its point; on a border, in the one with the first id."""
    same = ["time", "longitude", "latitude"]
    crashes = kept_rows(tables, [_read(load, table) for table in tables], "crash", same)
    load.add_located("Crash", crashes)
    load.days[tables[0].source.name] = (
        crashes["time"].dt.tz_localize(None).dt.normalize().drop_duplicates().dt.date
    )
    add_holidays(load, tables[0].source, crashes["time"])

    # Police often record a crash at the nearest corner, so few points are distinct.
    spot, spots = pd.factorize(crashes["longitude"] + 1j * crashes["latitude"])
    points = shapely.points(load.regions.xy(spots.to_numpy().real, spots.to_numpy().imag))
    if len(roads := load.facts.of("RoadSegment").sort_values("uid")):
        lines = load.regions.in_metres(shapely.from_wkt(roads["wkt"].to_numpy(object)))
        load.facts.link(
            crashes["uid"], "ON_ROAD", _nearest(points, lines, roads, ROAD_METRES)[spot]
        )
    if len(junctions := load.facts.of("Junction").sort_values("uid")):
        corners = shapely.points(load.regions.xy(junctions["longitude"], junctions["latitude"]))
        found = _nearest(points, corners, junctions, JUNCTION_METRES)
        load.facts.link(crashes["uid"], "AT_JUNCTION", found[spot])


def _read(load: Load, table: Table) -> pd.DataFrame:
    rows = load.locate(table).assign(
        time=read_times(table, load.timezone), id=table.text("id"), severity=table.text("severity")
    )
    for role in ("injured", "killed", "pedestrians", "cyclists"):
        rows[role] = table.optional_numbers(role, "count")
    return rows


def _nearest(
    points: np.ndarray, shapes: np.ndarray, nodes: pd.DataFrame, metres: float
) -> np.ndarray:
    """For each point the uid of the nearest shape in reach, or None. Of equals, the first."""
    point, shape = shapely.STRtree(shapes).query_nearest(points, max_distance=metres)
    found = np.full(len(points), len(shapes))
    np.minimum.at(found, point, shape)
    return nodes["uid"].reset_index(drop=True).reindex(found).to_numpy()
