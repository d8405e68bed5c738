"""`City.layers`: what a map draws, as tables in WGS 84. Each is worked out once for each load."""

import threading
from collections.abc import Callable
from typing import TYPE_CHECKING

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from urbankg.city.snapshots import Snapshots
from urbankg.progress import Progress
from urbankg.store.pull import pull_drawn

if TYPE_CHECKING:
    from urbankg.city.screening import Screening

_TOLERANCE = 2e-5
"""In degrees, about 2 m."""


class Layers:
    def __init__(
        self, snapshots: Snapshots, screen: Callable[[], "Screening"], progress: Progress
    ) -> None:
        self._snapshots, self._screen, self._progress = snapshots, screen, progress
        self._made: dict[str, tuple[str, gpd.GeoDataFrame]] = {}
        self._making = {name: threading.Lock() for name in ("regions", "roads", "network", "cells")}

    def regions(self) -> gpd.GeoDataFrame:
        """`region_id`, and the point inside that stands for each."""

        def make() -> gpd.GeoDataFrame:
            regions = self._snapshots.current(self._progress).regions.rename(
                columns={"name": "region_id"}
            )
            return _shapes(regions[["region_id", "longitude", "latitude", "wkt"]])

        return self._kept("regions", make)

    def roads(self) -> gpd.GeoDataFrame:
        """One row for each `name` and `rank`, which is 1 for the largest class."""

        def make() -> gpd.GeoDataFrame:
            segments = _shapes(self._drawn("roads"))
            street = segments.groupby(["rank", "name"], dropna=False).ngroup().to_numpy()
            order = np.argsort(street, kind="stable")
            lines = shapely.multilinestrings(
                segments.geometry.to_numpy()[order], indices=street[order]
            )
            streets = segments[["name", "rank"]].groupby(street).first()
            return gpd.GeoDataFrame(
                streets, geometry=shapely.simplify(shapely.line_merge(lines), _TOLERANCE), crs=4326
            )

        return self._kept("roads", make)

    def network(self) -> gpd.GeoDataFrame:
        """The high-injury network, under the defaults of `crashes screen`."""
        return self._kept("network", lambda: self._screen().network)

    def cells(self) -> gpd.GeoDataFrame:
        """The image cells that are in the graph."""
        return self._kept("cells", lambda: _shapes(self._drawn("cells")))

    def _drawn(self, name: str) -> pd.DataFrame:
        return self._snapshots.with_tables("drawn", pull_drawn, self._progress)[1][name]

    def _kept(self, name: str, make: Callable[[], gpd.GeoDataFrame]) -> gpd.GeoDataFrame:
        with self._making[name]:
            load = self._snapshots.current(self._progress).load
            if name not in self._made or self._made[name][0] != load:
                self._made[name] = load, make()
            return self._made[name][1]


def _shapes(table: pd.DataFrame) -> gpd.GeoDataFrame:
    shapes = shapely.from_wkt(table["wkt"].to_numpy(object))
    return gpd.GeoDataFrame(table.drop(columns="wkt"), geometry=shapes, crs=4326)
