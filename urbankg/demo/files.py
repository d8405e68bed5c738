"""Writes the simulated town as the files that a real city would have."""

from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd

from urbankg.demo import context
from urbankg.demo.imagery import write_orthophoto
from urbankg.demo.simulate import simulate
from urbankg.errors import InputError

# Open ocean, so that nobody takes the town for a real one.
_CRS = "+proj=aeqd +lon_0=-35 +lat_0=42 +datum=WGS84"
_MARK = "# SIMULATED by `urbankg demo`. None of these places, counts or prices is real.\n"
_SOURCES = {
    "boundary": "boundary.geojson",
    "roads": "roads.geojson",
    "places": "places.csv",
    "stations": "stations.csv",
    "flows": "entries.csv",
    "prices": "prices.csv",
    "census": "census.geojson",
    "weather": "weather.csv",
    "crashes": "crashes.csv",
    "imagery": "orthophoto.tif",
}


def write_city(folder: Path, seed: int, places: int = 3_000) -> Path:
    """The path of the city's file. `folder` must be new, empty, or an earlier demo's."""
    file = folder / "city.toml"
    ours = file.is_file() and file.read_bytes().startswith(_MARK.strip().encode())
    if folder.exists() and not ours and any(folder.iterdir()):
        raise InputError(
            f"{folder} holds other files, which the demo might overwrite. Name another with "
            f"--folder."
        )
    folder.mkdir(parents=True, exist_ok=True)
    sources = "".join(
        f'\n[[source]]\nkind = "{kind}"\npath = "{name}"\n' for kind, name in _SOURCES.items()
    )
    about = 'name = "Port Example (simulated)"\ntimezone = "Atlantic/Azores"\nsimulated = true\n'
    file.write_text(_MARK + about + sources)

    town, rng = simulate(seed, places), np.random.default_rng([seed, 1])
    hours = context.weather(town, rng)
    tables = {
        "boundary": pd.DataFrame({"name": ["Port Example"], "geometry": [town.land]}),
        "roads": town.roads,
        "places": town.places,
        "stations": town.stations,
        "flows": town.entries,
        "prices": town.prices,
        "census": context.census(town, rng),
        "weather": hours,
        "crashes": context.crashes(town, hours, rng),
    }
    for kind, table in tables.items():
        _write(table, folder / _SOURCES[kind])
    write_orthophoto(town, _CRS, folder / _SOURCES["imagery"], rng)
    return file


def _write(table: pd.DataFrame, path: Path) -> None:
    if "geometry" in table:
        path.write_text(gpd.GeoDataFrame(table, crs=_CRS).to_crs(4326).to_json(drop_id=True))
        return
    if "x" in table:
        points = gpd.GeoSeries.from_xy(table["x"], table["y"], crs=_CRS).to_crs(4326)
        table = table.drop(columns=["x", "y"]).assign(lon=points.x.round(6), lat=points.y.round(6))
    table.to_csv(path, index=False)
