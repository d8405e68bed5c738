"""Opens an image file, and reads any bands and bit depth as 8-bit colour with a mask."""

import re
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import rasterio
from PIL import Image
from rasterio.enums import ColorInterp, Resampling
from rasterio.errors import CRSError, RasterioError
from rasterio.io import DatasetReader
from rasterio.windows import Window

from urbankg.errors import InputError
from urbankg.vision.pictures import UnusableError

MAX_TILE_PIXELS = 50_000_000
"""Also the limit on a raster's blocks, which are decoded whole."""
MAX_BANDS = 32
NODATA = "mostly nodata"
_DRIVERS = ["GTiff", "JPEG", "PNG", "WEBP"]
"""Formats that hold pixels. Others, such as VRT, name further files and URLs to read."""
_GRID_FILE = re.compile(r"PARAMETERFILE|grids=(?!@null\b)|\+(init|file)=", re.IGNORECASE)
_COLOURS = (("red", "b4", "b04"), ("green", "b3", "b03"), ("blue", "b2", "b02"))


@contextmanager
def reading(name: str) -> Iterator[None]:
    """GDAL's settings, and an error that names the file."""
    settings = rasterio.Env(GDAL_CACHEMAX=64 * 1024**2, GDAL_ERROR_ON_LIBJPEG_WARNING=True)
    try:
        with settings:
            yield
    except (RasterioError, CRSError, UnicodeError) as error:
        raise InputError(
            f"{name} is damaged, or is not a TIFF, JPEG, PNG or WebP image."
        ) from error


def open_image(path: Path | str, name: str) -> DatasetReader:
    """Call it while `reading`."""
    with warnings.catch_warnings(action="ignore"):  # A tile need not be georeferenced.
        image = DatasetReader(str(path), driver=_DRIVERS)
    faults = {
        "refers to another file for its overviews or its CRS": bool(image.tags(ns="OVERVIEWS"))
        or bool(image.crs and _GRID_FILE.search(image.crs.to_wkt())),
        f"has more than {MAX_BANDS} bands": image.count > MAX_BANDS,
        "holds complex numbers": "complex" in image.dtypes[0],
        f"has blocks of over {MAX_TILE_PIXELS:,} pixels": (
            np.prod(image.block_shapes[0]) > MAX_TILE_PIXELS
        ),
    }
    for fault in (fault for fault, found in faults.items() if found):
        image.close()
        raise InputError(f"{name} {fault}. Save it as a plain, tiled RGB GeoTIFF.")
    return image


def is_georeferenced(image: DatasetReader) -> bool:
    located = image.crs and (image.crs.is_projected or image.crs.is_geographic)
    return bool(located) and not (image.transform.is_identity or image.transform.is_degenerate)


def is_ours(path: Path) -> bool:
    """Whether it is a GeoTIFF of classes that urbankg wrote."""
    try:
        with reading(path.name), open_image(path, path.name) as image:
            return bool(image.tags().get("TIFFTAG_SOFTWARE") == "urbankg")
    except InputError:
        return False


def white_level(images: Iterable[DatasetReader]) -> float:
    """The value to show as white: the full scale if the brightest pixels come near one, or else
    their own level, as for reflectances and 12-bit sensors."""
    values = [np.zeros(0)]
    for image in images:
        if image.dtypes[0] == "uint8":
            continue
        corners = np.linspace(0, 1, 8)[:, None] * np.maximum(np.array(image.shape) - 64, 0)
        for row in np.unique(corners[:, 0].astype(int)):
            for column in np.unique(corners[:, 1].astype(int)):
                with suppress(RasterioError):  # Reading it in earnest will say so.
                    sample = image.read(
                        _bands(image), window=Window(column, row, 64, 64), masked=True
                    )
                    values.append(sample.compressed())
    known = np.concatenate(values)
    known = known[np.isfinite(known) & (known > 0)]
    top = float(np.quantile(known, 0.999)) if len(known) else 255
    scales = ((0.5, 1), (64, 255), (16_384, 65_535))
    return next((full for least, full in scales if least <= top <= full), top)


def agreed_white(measured: float, learnt: float | None) -> float:
    """A model's own level, unless the values are on another scale: a dark crop must stay dark."""
    return learnt if learnt and learnt != 255 and 0.1 < measured / learnt < 10 else measured


def read_colour(
    image: DatasetReader, window: Window | None, shape: tuple[int, int], white: float
) -> tuple[Image.Image, Image.Image]:
    """The window as `shape` rows and columns, and the mask of its pixels that have data."""
    bands, paletted = _bands(image), image.colorinterp[0] == ColorInterp.palette
    where = {"window": window, "out_shape": (len(bands), *shape)}
    values = image.read(
        bands, resampling=Resampling.nearest if paletted else Resampling.average, **where
    )
    valid = image.read_masks(bands, **where).any(axis=0) & np.isfinite(values).all(axis=0)
    if paletted:
        colours = np.array(list(image.colormap(1).values()), np.uint8)[:, :3].take(
            values[0], axis=0, mode="clip"
        )
    else:
        if values.dtype != np.uint8:
            values = (np.nan_to_num(values).clip(0, white) * (255 / white)).round()
        colours = np.broadcast_to(values, (3, *shape)).transpose(1, 2, 0).astype(np.uint8)
    return Image.fromarray(colours), Image.fromarray(valid)


def as_picture(colours: Image.Image, valid: np.ndarray, size: int) -> np.ndarray:
    """(size, size, 3), with any gaps in the picture's own mean colour."""
    if valid.mean() < 0.5:
        raise UnusableError(NODATA)
    if not valid.all():
        filled = np.array(colours)
        filled[~valid] = filled[valid].mean(axis=0)
        colours = Image.fromarray(filled)
    return np.asarray(colours.resize((size, size), Image.Resampling.BICUBIC))


def _bands(image: DatasetReader) -> list[int]:
    """Red, green and blue as the file names them, or else its first three bands, or its one."""
    for names in (image.descriptions, [meaning.name for meaning in image.colorinterp]):
        numbers = {str(name).lower(): number for number, name in enumerate(names, 1)}
        found = [numbers[name] for colour in _COLOURS for name in colour if name in numbers]
        if len(found) == 3:
            return found
    return [1, 2, 3] if image.count >= 3 else [1]
