"""The points that a predictor is asked about, as arrays: for one site, a table costs more than
the model does."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from urbankg.errors import InputError
from urbankg.regions import RegionMap


class Points(NamedTuple):
    """What is not known is NaN."""

    longitude: np.ndarray
    latitude: np.ndarray
    size: np.ndarray

    @classmethod
    def at(cls, longitude: ArrayLike, latitude: ArrayLike) -> "Points":
        longitude, latitude = (np.array(part, float, ndmin=1) for part in (longitude, latitude))
        return cls(longitude, latitude, np.full(len(longitude), np.nan))

    @classmethod
    def of(cls, table: pd.DataFrame) -> "Points":
        if not {"longitude", "latitude"} <= set(getattr(table, "columns", ())):
            raise InputError(
                "Give a DataFrame with `longitude` and `latitude`. `rank` reads any other table."
            )
        return cls(*table.reindex(columns=list(cls._fields)).to_numpy(float, na_value=np.nan).T)

    @property
    def blank(self) -> np.ndarray:
        return np.isnan(self.longitude) | np.isnan(self.latitude)

    def take(self, rows: np.ndarray) -> "Points":
        return Points(*(part[rows] for part in self))

    def locate(self, regions: RegionMap) -> np.ndarray:
        """Each one's region by position, or -1. At least one must be in the city."""
        if self.blank.all():
            raise InputError("No site has coordinates. Give each a longitude and a latitude.")
        found = regions.locate(self.longitude, self.latitude)
        if (found < 0).all():
            first, (west, south, east, north) = self.longitude.argsort()[0], regions.bounds
            raise InputError(
                f"Longitude {self.longitude[first]:g}, latitude {self.latitude[first]:g} is "
                f"outside "
                f"the city. Choose a point on its land, between longitudes {west:.3f} and "
                f"{east:.3f} and latitudes {south:.3f} and {north:.3f}."
            )
        return found
