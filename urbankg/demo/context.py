"""Simulates the town's census, weather and crashes. None of them bears on its visits."""

import numpy as np
import pandas as pd
import shapely

from urbankg.demo.imagery import graduate_share
from urbankg.demo.simulate import Town

_CRASHES_PER_KM = {"trunk": 6.0, "secondary": 2.0, "residential": 0.4}


def census(town: Town, rng: np.random.Generator) -> pd.DataFrame:
    west, south, east, north = town.land.bounds
    x, y = (
        a.ravel() for a in np.meshgrid(np.arange(west, east, 500), np.arange(south, north, 500))
    )
    cells = shapely.box(x, y, x + 500, y + 500)
    cells = cells[shapely.contains(town.land, shapely.centroid(cells))]
    residents, income = (rng.lognormal(mean, 0.4, len(cells)).round() for mean in (6.8, 10.5))
    graduates = residents * graduate_share(*shapely.get_coordinates(shapely.centroid(cells)).T)
    return pd.DataFrame(
        {
            "population": residents,
            "graduates": graduates.round(),
            "income": income,
            "geometry": cells,
        }
    )


def weather(town: Town, rng: np.random.Generator) -> pd.DataFrame:
    hours = pd.date_range(town.entries["date"].min(), periods=28 * 24, freq="h")
    warmth = 12 - 4 * np.cos(2 * np.pi * (hours.hour - 3) / 24) + rng.normal(0, 1, len(hours))
    fronts = np.convolve(rng.normal(size=len(hours)), np.ones(8) / 8**0.5, "same")
    rain = 3 * (fronts - 1).clip(min=0)
    return pd.DataFrame(
        {"time": hours, "temperature": np.round(warmth, 1), "precipitation": rain.round(1)}
    )


def crashes(town: Town, hours: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """More on bigger roads, by day and in the rain."""
    lines = shapely.intersection(town.roads["geometry"].to_numpy(), town.land)
    counts = rng.poisson(shapely.length(lines) / 1_000 * town.roads["highway"].map(_CRASHES_PER_KM))
    points = shapely.line_interpolate_point(
        lines.repeat(counts), rng.random(counts.sum()), normalized=True
    )
    risk = (1 + 3 * hours["time"].dt.hour.between(7, 19)) * (1 + (hours["precipitation"] > 0))
    times = (
        hours["time"].sample(len(points), replace=True, weights=risk, random_state=rng).to_numpy()
    )
    x, y = shapely.get_coordinates(points).T
    minutes = pd.to_timedelta(rng.integers(60, size=len(x)), "min")
    return pd.DataFrame(
        {"time": times + minutes, "injured": rng.poisson(0.3, len(x)), "x": x, "y": y}
    )
