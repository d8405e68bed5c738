"""Simulates a coastal town whose visits have known causes. Positions are metres from its centre."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import shapely
from scipy.spatial.distance import cdist

CATEGORY, HOLDOUT_BRAND, CHAIN = "Coffee Shop", "Bean Theory", "Copper Kettle"
PLANTED = "busy stations within 300 m and offices within 300 m; prices play no part"
REACH = 300.0
BLOCK = 220.0

# category: (share of places, usual visits, how much the site matters, its chains)
KINDS = {
    "Coffee Shop": (0.12, 300, 1.0, (HOLDOUT_BRAND, CHAIN)),
    "Bakery": (0.07, 180, 0.9, ("Rye & Shine",)),
    "Sandwich Shop": (0.08, 220, 1.0, ("Two Slices",)),
    "Restaurant": (0.13, 260, 0.7, ()),
    "Bar": (0.07, 240, 0.3, ()),
    "Grocery Store": (0.08, 400, 0.3, ("Corner Basket",)),
    "Clothing Store": (0.07, 120, 0.3, ()),
    "Pharmacy": (0.04, 150, 0.6, ("Wellspring",)),
    "Office": (0.2, 60, 0.0, ()),
    "School": (0.05, 80, 0.0, ()),
    "Gym": (0.04, 140, 0.2, ()),
    "Park": (0.03, 200, 0.0, ()),
    "Hotel": (0.02, 350, 0.4, ()),
}


@dataclass(frozen=True)
class Town:
    land: shapely.Geometry
    roads: pd.DataFrame
    stations: pd.DataFrame
    entries: pd.DataFrame
    places: pd.DataFrame
    prices: pd.DataFrame


def simulate(seed: int, places: int = 3_000) -> Town:
    """A town whose area grows with its number of places: 6 km across for 3,000."""
    rng, radius = np.random.default_rng(seed), 3_000 * (places / 3_000) ** 0.5
    angles = np.linspace(0, 2 * np.pi, 90, endpoint=False)
    shore = radius * (1 + 0.08 * np.sin(3 * angles + rng.uniform(0, 6)) + 0.04 * np.sin(7 * angles))
    land = shapely.Polygon(np.column_stack([np.cos(angles), np.sin(angles)]) * shore[:, None])
    land = land.difference(shapely.Point(radius, -0.3 * radius).buffer(0.3 * radius))  # The bay

    def scatter(count: int, centres: np.ndarray, spread: float) -> np.ndarray:
        xy = rng.normal(centres[rng.integers(len(centres), size=5 * count)], spread)
        return xy[shapely.contains_xy(land.buffer(-10), *xy.T)][:count]

    centre = np.zeros((1, 2))
    stops = scatter(places // 60, centre, 0.55 * radius)
    inflow = rng.lognormal(7.6, 0.9, len(stops)).round()
    stations = _table(stops, "S", name=[f"Station {n + 1}" for n in range(len(stops))])
    days = pd.date_range("2024-03-01", periods=28)
    counts = rng.poisson(np.outer(inflow, np.where(days.day_of_week < 5, 1.15, 0.62)))
    entries = pd.DataFrame(counts, stations["id"].rename("station_id"), days.rename("date"))

    categories = rng.choice(list(KINDS), places, p=[kind[0] for kind in KINDS.values()])
    xy = scatter(places, scatter(places // 15, centre, 0.55 * radius), 150)
    is_office = categories == "Office"
    xy[is_office] = scatter(is_office.sum(), scatter(places // 120, centre, 0.5 * radius), 170)
    venues = _table(xy, "P", category=categories, name=_names(categories, rng))
    venues["visits"] = _visits(categories, site_quality(xy, stops, inflow, xy[is_office]), rng)

    homes = scatter(places // 2, centre, 0.6 * radius)
    prices = _table(
        homes, "H", price=(4_000 * rng.lognormal(0.3 * homes[:, 1] / radius, 0.2)).round()
    )
    return Town(
        land,
        _roads(land, radius, rng),
        stations,
        entries.stack().rename("entries").reset_index(),
        venues,
        prices,
    )


def site_quality(
    xy: np.ndarray, stops: np.ndarray, inflow: np.ndarray, offices: np.ndarray
) -> np.ndarray:
    """The planted causes, in log visits."""
    parts = [
        0.55 * np.log1p((cdist(part, stops) <= REACH) @ inflow / 1_000)
        + 0.35 * np.log1p((cdist(part, offices) <= REACH).sum(axis=1))
        for part in np.array_split(xy, len(xy) // 1_000 + 1)
    ]
    return np.concatenate(parts)


def _visits(categories: np.ndarray, quality: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    usual, sensitivity = (np.array([KINDS[name][part] for name in categories]) for part in (1, 2))
    return rng.poisson(usual * rng.lognormal(sensitivity * (quality - quality.mean()), 0.35))


def _names(categories: np.ndarray, rng: np.random.Generator) -> list[str]:
    names = []
    for number, category in enumerate(categories, 1):
        chains = KINDS[category][3]
        is_branch = rng.random() < 0.2 * len(chains)
        names.append(str(rng.choice(chains)) if is_branch else f"{category} {number}")
    return names


def _roads(land: shapely.Geometry, radius: float, rng: np.random.Generator) -> pd.DataFrame:
    """A slightly crooked grid in which every third street is a main one, and a dual carriageway."""
    ticks = np.arange(-1.2 * radius, 1.2 * radius, BLOCK)
    corners = np.stack(np.meshgrid(ticks, ticks), axis=-1) + rng.normal(
        0, 18, (len(ticks), len(ticks), 2)
    )
    rows = [
        (
            f"{word} {number + 1}",
            "residential" if number % 3 else "secondary",
            shapely.LineString(line),
        )
        for word, lines in (("Street", corners), ("Avenue", corners.transpose(1, 0, 2)))
        for number, line in enumerate(lines)
    ]
    for side in (-12, 12):
        way = shapely.LineString([(-1.2 * radius, side - 0.9 * radius), (radius, side + radius)])
        rows.append(("Coast Road", "trunk", way))
    roads = pd.DataFrame(rows, columns=["name", "highway", "geometry"])
    return roads[shapely.intersects(land, roads["geometry"])]


def _table(xy: np.ndarray, prefix: str, **columns: object) -> pd.DataFrame:
    ids = [f"{prefix}{number + 1}" for number in range(len(xy))]
    return pd.DataFrame({"id": ids, **columns, "x": xy[:, 0], "y": xy[:, 1]})
