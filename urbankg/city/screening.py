"""The streets to fix first: the screening's tables, with their shapes, and the network."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from scipy.sparse.csgraph import connected_components

from urbankg.config import CityConfig
from urbankg.errors import InputError
from urbankg.graphml.crashes.history import gap_notes, known_days, of_mode, severities
from urbankg.graphml.crashes.roads import RoadSites
from urbankg.graphml.crashes.screen import Priorities, backtest, screen_sites
from urbankg.graphml.crashes.timeline import day_number, day_of
from urbankg.graphml.graph import Graph, links
from urbankg.progress import Progress

MIN_CRASHES, MIN_DAYS = 30, 28
BEND = 30
"""In degrees: the most that an unnamed stretch turns from one segment to the next."""
LENGTH_SHARES = np.arange(0, 51) / 100


@dataclass(frozen=True)
class Screening:
    """Each table is ordered by `rank`."""

    network: gpd.GeoDataFrame
    """The high-injury network: the leading segments, joined into stretches of one street."""
    segments: gpd.GeoDataFrame
    junctions: gpd.GeoDataFrame
    """Their crashes are also among those of the segments."""
    summary: dict[str, Any]

    @property
    def layers(self) -> dict[str, gpd.GeoDataFrame]:
        return {"network": self.network, "segments": self.segments, "junctions": self.junctions}


def screen_city(
    graph: Graph,
    crashes: pd.DataFrame,
    config: CityConfig,
    progress: Progress,
    *,
    since: date | str | None = None,
    until: date | str | None = None,
    mode: str = "all",
    weights: Mapping[str, float] | None = None,
    by: str = "expected",
    percent: float = 10,
) -> Screening:
    """Rank segments and junctions by the `expected` or `excess` cost of their crashes.

    It reads the crashes from `since` up to, and without, `until`. Any later ones test the
    ranking. The network is the leading `percent` of the road length.
    """
    priorities = Priorities(weights or {}, by)
    if not 0 < percent <= 100:
        raise InputError("The network's share of the roads is a percentage, above 0.")
    if not len(graph.members("RoadSegment")):
        raise InputError('The city has no roads. Add a source with kind = "roads", and build.')
    first, last, numbers = (
        day_number(since, -np.inf),
        day_number(until, np.inf),
        day_of(crashes["day"]),
    )
    if first >= last:
        raise InputError(f"The first day, {since}, must come before {until}.")
    chosen, days = of_mode(crashes, mode), crashes["day"]
    used = (first <= numbers) & (numbers < last)
    roads, corners = RoadSites(graph, "RoadSegment"), RoadSites(graph, "Junction")
    known = known_days(numbers[used]) if used.any() else numbers[used]
    gaps = gap_notes(known, numbers[used]) if used.any() else []
    used &= np.isin(numbers, known)
    on_roads = int(crashes["road"][used & chosen].count())
    covered = len(known)
    if on_roads < MIN_CRASHES or covered < MIN_DAYS:
        raise InputError(
            f"There is too little history: {on_roads:,} crashes on the roads in {covered:,} "
            f"days, where {MIN_CRASHES} in {MIN_DAYS} are needed. The graph's crashes run from "
            f"{days.min():%Y-%m-%d} to {days.max():%Y-%m-%d}."
        )

    history = crashes[used], chosen[used], covered / 365.25, priorities
    progress("Screening segments", 0, 1)
    segments = screen_sites(roads, *history)
    progress("Screening junctions", 0, 1)
    has_junctions = crashes["junction"][used & chosen].count() >= MIN_CRASHES
    junctions = screen_sites(corners, *history) if has_junctions else pd.DataFrame({"rank": []})
    progress("Screening junctions", 1, 1)

    later = roads.counts(crashes["road"][chosen & (numbers >= last)])
    summary = {
        "city": config.name,
        "simulated": config.simulated,
        "first_day": f"{days[used].min():%Y-%m-%d}",
        "last_day": f"{days[used].max():%Y-%m-%d}",
        "days": covered,
        "mode": mode,
        "by": by,
        **segments.attrs,
        "crashes": on_roads,
        "later": _later(segments, later) if later.any() else None,
        "notes": gaps + _notes(crashes[used & chosen], has_junctions),
    }
    nodes = graph.nodes.iloc[corners.rows[: len(junctions)]]
    points = shapely.points(nodes[["longitude", "latitude"]].to_numpy())
    segments = _ranked(segments, shapely.from_wkt(graph.nodes["wkt"].to_numpy()[roads.rows]))
    before = segments["metres"].cumsum() - segments["metres"]
    segments["in_network"] = before < percent / 100 * segments["metres"].sum()
    inside = segments[segments["in_network"]]
    summary["network"] = {
        "km": float(inside["metres"].sum() / 1000),
        **{
            f"share_of_{name}": float(inside[name].sum() / segments[name].sum())
            for name in ("metres", "expected", "expected_cost")
        },
    }
    return Screening(_stretches(inside, by), segments, _ranked(junctions, points), summary)


def _ranked(table: pd.DataFrame, shapes: np.ndarray) -> gpd.GeoDataFrame:
    return gpd.GeoDataFrame(table, geometry=shapes, crs=4326).sort_values("rank", ignore_index=True)


def _stretches(segments: gpd.GeoDataFrame, by: str) -> gpd.GeoDataFrame:
    """Segments that touch, with their sums: those of one name, or if unnamed those in line."""
    names, shapes = segments["name"].fillna("").to_numpy(), segments.geometry.to_numpy()
    start, end = (shapely.get_coordinates(shapely.get_point(shapes, tip)) for tip in (0, -1))
    east, north = (end - start).T
    heading = np.arctan2(north, east * np.cos(np.radians(start[:, 1])))
    one, other = segments.sindex.query(shapes, "intersects")
    in_line = np.abs(np.cos(heading[one] - heading[other])) > np.cos(np.radians(BEND))
    same = (names[one] == names[other]) & (in_line | (names[one] != ""))
    joined = links(one[same], other[same], (len(names), len(names)))
    sums = segments.columns[segments.columns.str.match("metres|observed|predicted|expected|excess")]
    stretch = connected_components(joined, directed=False)[1]
    table = segments.groupby(stretch).agg({"name": "first", **dict.fromkeys(sums, "sum")})
    order = np.argsort(stretch, kind="stable")
    lines = shapely.multilinestrings(shapes[order], indices=stretch[order])
    table.insert(0, "rank", table[f"{by}_cost"].rank(ascending=False, method="first").astype(int))
    return _ranked(table, lines)


def _later(segments: pd.DataFrame, later: np.ndarray) -> dict[str, Any]:
    curves = {
        name: shares.tolist() for name, shares in backtest(segments, later, LENGTH_SHARES).items()
    }
    tenth = LENGTH_SHARES.tolist().index(0.1)
    return {
        "crashes": int(later.sum()),
        "top_tenth": {name: shares[tenth] for name, shares in curves.items()},
        "curves": {"length": LENGTH_SHARES.tolist(), **curves},
    }


def _notes(crashes: pd.DataFrame, has_junctions: bool) -> list[str]:
    notes, unknown = [], severities(crashes)[1]
    if off := int(crashes["road"].isna().sum()):
        notes.append(f"Left out, as on no mapped road: {off:,} of the {len(crashes):,} crashes.")
    if unknown:
        notes.append(
            f"These severities are not understood, so such crashes go by their counts of injured "
            f"and killed: {', '.join(map(repr, unknown[:5]))}. Use fatal, serious, injury or "
            f"damage."
        )
    if not has_junctions:
        notes.append(f"Junctions are not screened, as under {MIN_CRASHES} crashes are at one.")
    return notes
