"""Classified cells as a GeoTIFF with a pixel for each."""

from pathlib import Path

import numpy as np
import pandas as pd
import rasterio
from pyproj import CRS

from urbankg.errors import InputError
from urbankg.vision.ground import WGS84, transformer

MAX_PIXELS = 25_000_000


def write_geotiff(cells: pd.DataFrame, path: Path, credits: str) -> None:
    """A band for each number, named after its column. Class 0 is uninhabited."""
    if not cells.attrs.get("grid"):
        raise InputError("Only the cells of a grid make a GeoTIFF. Write .csv or .parquet.")
    crs, size = cells.attrs["grid"]
    x, y = transformer(WGS84, CRS(crs)).transform(*cells[["longitude", "latitude"]].to_numpy().T)
    row, column = (np.round(steps / size).astype(int) for steps in (y.max() - y, x - x.min()))
    shape = row.max() + 1, column.max() + 1
    if np.prod(shape) > MAX_PIXELS:
        raise InputError("The cells lie too far apart for one GeoTIFF. Write a .gpkg file.")
    bands = cells.select_dtypes(["number", "boolean"]).drop(columns=["longitude", "latitude"])
    bands = bands.astype("float32").fillna({"class": 0})
    west, north = (round(edge, 1) for edge in (x.min() - size / 2, y.max() + size / 2))
    layout = {"height": shape[0], "width": shape[1], "count": bands.shape[1], "dtype": "float32"}
    where = {"crs": crs, "transform": rasterio.Affine(size, 0, west, 0, -size, north)}
    options = {"nodata": np.nan, "compress": "deflate", "interleave": "band"}
    with rasterio.open(path, "w", "GTiff", **layout, **where, **options) as raster:
        raster.update_tags(TIFFTAG_COPYRIGHT=credits, TIFFTAG_SOFTWARE="urbankg")
        for number, (name, values) in enumerate(bands.items(), 1):
            band = np.full(shape, np.nan, "float32")
            band[row, column] = values
            raster.write(band, number)
            raster.set_band_description(number, name)
