"""Writes a simulated city into FOLDER: N copies of New York's files, laid side by side."""

import os
import sys
from pathlib import Path

import geopandas as gpd
import pandas as pd

STEP_EAST, STEP_NORTH, IN_A_ROW = 0.6, 0.45, 4
"""In degrees, which leaves water between the copies."""
# kind: (file, the column of ids that must differ between copies, more of the source's settings)
SOURCES = {
    "boundary": ("boroughs.geojson.gz", None, ""),
    "roads": ("streets.parquet", "ID", ""),
    "places": ("foursquare_venues.csv.gz", "venue_id", ""),
    "visits": ("foursquare_checkins.csv.gz", "venue_id", ""),
    "stations": ("bus_stops.csv.gz", "stop_id", ""),
    "prices": ("property_sales_2019.csv.gz", None, ""),
    "census": (
        "census_tracts_acs_2008_2012.geojson.gz",
        "boroct2010",
        'columns = { id = "boroct2010", income = "medianinco", graduates = "onlybachel" }',
    ),
    "crashes": ("collisions_2012-07_2013-12.csv.gz", "COLLISION_ID", ""),
}
WEATHER = """[[source]]
kind = "weather"
path = "${URBANKG_DATA}/nyc/weather_jfk_hourly.csv.gz"
timezone = "UTC-5"
columns = { temperature = "DRYBULBTEMPF" }
units = { temperature = "F", precipitation = "in", wind = "mph", visibility = "mi" }
"""


def write_city(folder: Path, copies: int) -> None:
    text = f'name = "{copies} New Yorks"\ntimezone = "America/New_York"\nsimulated = true\n\n'
    for kind, (name, ids, settings) in SOURCES.items():
        table = _read(Path(os.environ["URBANKG_DATA"], "nyc", name))
        every = pd.concat([_moved(table, ids, copy) for copy in range(copies)], ignore_index=True)
        if isinstance(every, gpd.GeoDataFrame):
            every.to_parquet(file := folder / f"{kind}.parquet")
        else:
            every.to_csv(file := folder / f"{kind}.csv", index=False)
        text += f'[[source]]\nkind = "{kind}"\npath = "{file.name}"\n{settings}\n'
    (folder / "city.toml").write_text(text + WEATHER)


def _read(file: Path) -> pd.DataFrame:
    if file.suffix == ".parquet":
        return gpd.read_parquet(file).to_crs(4326)
    is_shapes = ".geojson" in file.suffixes
    return gpd.read_file(f"/vsigzip/{file}") if is_shapes else pd.read_csv(file, dtype=str)


def _moved(table: pd.DataFrame, ids: str | None, copy: int) -> pd.DataFrame:
    east, north = STEP_EAST * (copy % IN_A_ROW), STEP_NORTH * (copy // IN_A_ROW)
    table = table.assign(**{ids: f"{copy}-" + table[ids].astype(str)} if ids else {})
    if isinstance(table, gpd.GeoDataFrame):
        return table.set_geometry(table.translate(east, north))
    for pattern, step in (("(?i)longitude|_lon$", east), ("(?i)latitude|_lat$", north)):
        for column in table.filter(regex=pattern):
            table[column] = (table[column].astype(float) + step).round(8)
    return table


if __name__ == "__main__":
    write_city(Path(sys.argv[1]), int(sys.argv[2]))
