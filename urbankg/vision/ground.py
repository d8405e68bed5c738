"""Distances on the ground, whatever a CRS's units and distortion."""

from functools import lru_cache

import numpy as np
from pyproj import CRS, Geod, Transformer
from rasterio import Affine

WGS84 = CRS(4326)


@lru_cache(maxsize=64)
def transformer(start: CRS, end: CRS) -> Transformer:
    return Transformer.from_crs(start, end, always_xy=True)


def ground_steps(crs: CRS, points: np.ndarray) -> np.ndarray:
    """The metres from the first of (n, 2) points to each of the others."""
    lon, lat = transformer(crs, WGS84).transform(*points.T)
    return Geod(ellps="WGS84").inv(lon[[0] * len(lon)], lat[[0] * len(lat)], lon, lat)[2][1:]


def pixel_metres(crs: CRS, transform: Affine, shape: tuple[int, int]) -> float:
    """The longer side of an image's middle pixel."""
    pixels = np.array(shape[::-1]) / 2 + np.array([[0, 0], [1, 0], [0, 1]])
    return float(ground_steps(crs, np.column_stack(transform @ pixels.T)).max())
