"""One or many GeoTIFFs, in any CRS, as one mosaic that is read a window at a time."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from pathlib import Path, PurePosixPath

import numpy as np
import shapely
from PIL import Image
from pyproj import CRS
from pyproj.exceptions import ProjError
from rasterio import Affine
from rasterio.io import DatasetReader
from rasterio.windows import Window

from urbankg.errors import InputError
from urbankg.vision.ground import WGS84, pixel_metres, transformer
from urbankg.vision.pictures import Pictures
from urbankg.vision.pixels import (
    agreed_white,
    as_picture,
    is_georeferenced,
    is_ours,
    open_image,
    read_colour,
    reading,
    white_level,
)
from urbankg.vision.tiles import TIFFS, is_image

MAX_RASTER_PIXELS = 50_000_000_000


@dataclass(frozen=True)
class Raster:
    path: Path
    crs: CRS
    transform: Affine
    shape: tuple[int, int]
    is_deep: bool
    """Whether its values have more than 8 bits."""

    @classmethod
    def open(cls, path: Path) -> "Raster":
        with reading(path.name), open_image(path, path.name) as image:
            if not is_georeferenced(image):
                raise InputError(
                    f"{path.name} has no georeference, so it cannot be cut into cells. Give it a "
                    "CRS and a position or, if it is one picture, classify it as a tile."
                )
            raster = cls(
                path, CRS(image.crs), image.transform, image.shape, image.dtypes[0] != "uint8"
            )
        if np.prod(raster.shape) > MAX_RASTER_PIXELS:
            raise InputError(f"{path.name} has over {MAX_RASTER_PIXELS:,} pixels. Split it.")
        try:
            if np.isfinite(raster.outline(WGS84).area) and raster.resolution > 0:
                return raster
        except (ProjError, shapely.errors.ShapelyError):
            pass
        raise InputError(f"The position of {path.name} does not fit its CRS. Correct the CRS.")

    @cached_property
    def resolution(self) -> float:
        return pixel_metres(self.crs, self.transform, self.shape)

    def outline(self, crs: CRS) -> shapely.Polygon:
        edge = shapely.box(0, 0, *self.shape[::-1]).segmentize(max(self.shape) / 8)
        points = self.transform @ shapely.get_coordinates(edge).T
        return shapely.Polygon(np.column_stack(transformer(self.crs, crs).transform(*points)))


def find_rasters(paths: Sequence[Path]) -> list[Path]:
    """The TIFFs that are named, and the georeferenced ones in the folders."""
    found = []
    for path in paths:
        if not path.is_dir():
            found += [path] * (path.suffix.lower() in TIFFS)
            continue
        files = [
            file
            for file in sorted(path.rglob("*"))
            if file.suffix.lower() in TIFFS and is_image(PurePosixPath(file.relative_to(path)))
        ]
        files = [file for file in files if not is_ours(file)]
        found += files if any(map(_is_raster, files)) else []
    return found


def _is_raster(path: Path) -> bool:
    try:
        with reading(path.name), open_image(path, path.name) as image:
            return is_georeferenced(image)
    except InputError:
        return False


class Mosaic:
    """Where rasters overlap, the first that has data is seen."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self.rasters = [Raster.open(path) for path in paths]
        self.coarsest = max(self.rasters, key=lambda raster: raster.resolution)
        self._image = lru_cache(maxsize=64)(lambda path: open_image(path, path.name))

    def outlines(self, crs: CRS) -> np.ndarray:
        return np.array([raster.outline(crs) for raster in self.rasters])

    @property
    def extent(self) -> tuple[float, float, float, float]:
        """In degrees."""
        west, south, east, north = shapely.total_bounds(self.outlines(WGS84))
        return west, south, east, north

    def pictures(
        self, centres: np.ndarray, metres: float, crs: CRS, learnt_white: float | None
    ) -> Pictures:
        """Squares of that width around (n, 2) points, upright in `crs`."""
        tree = shapely.STRtree(self.outlines(crs))
        white = agreed_white(self.white, learnt_white)
        return Pictures(
            centres, partial(self._read, metres=metres, crs=crs, tree=tree, white=white)
        )

    def _read(
        self,
        centre: np.ndarray,
        size: int,
        metres: float,
        crs: CRS,
        tree: shapely.STRtree,
        white: float,
    ) -> np.ndarray:
        corners = centre + metres / 2 * np.array([[-1, 1], [-1, -1], [1, -1], [1, 1]])
        rasters = [self.rasters[i] for i in sorted(tree.query(shapely.Polygon(corners)))]
        quads = [
            np.array(~r.transform @ transformer(crs, r.crs).transform(*corners.T)).T.round(4)
            for r in rasters
        ]
        across = max((np.hypot(*(quad[0] - quad[1])) for quad in quads), default=1)
        side = int(np.clip(round(across), 1, 2 * size))
        colours, valid = np.zeros((side, side, 3), np.uint8), np.zeros((side, side), bool)
        for raster, quad in zip(rasters, quads, strict=True):
            with reading(raster.path.name):
                part = _cut(self._image(raster.path), quad, side, white)
            if part:
                new = part[1] & ~valid
                colours, valid = np.where(new[..., None], part[0], colours), valid | new
        # Many rasters have a black collar, and do not say that it is nodata.
        return as_picture(Image.fromarray(colours), valid & colours.any(axis=2), size)

    @cached_property
    def white(self) -> float:
        deep = [raster for raster in self.rasters if raster.is_deep]
        with reading("A raster"):
            return white_level(self._image(raster.path) for raster in deep[:: len(deep) // 16 + 1])


def _cut(
    image: DatasetReader, quad: np.ndarray, side: int, white: float
) -> tuple[np.ndarray, np.ndarray] | None:
    """The colours and the mask between four corners in pixels. Over one cell, the change from any
    CRS to another is linear to far less than a pixel."""
    if quad[0, 0] == quad[1, 0] and quad[0, 1] == quad[3, 1]:  # Whole pixels are not blurred.
        across = (quad[2] - quad[0]).round()
        quad = np.floor(quad.mean(axis=0) - across / 2 + 0.501) + across * [
            [0, 0],
            [0, 1],
            [1, 1],
            [1, 0],
        ]
        if not across.all():
            return None
    low = np.floor(quad.min(axis=0)).clip(min=0)
    extent = np.minimum(np.ceil(quad.max(axis=0)), image.shape[::-1]) - low
    if (extent <= 0).any():
        return None
    shrink = min(1, (side + 1) / np.hypot(*(quad[0] - quad[1])))
    width, height = shape = np.ceil(extent * shrink).astype(int)
    colours, valid = read_colour(image, Window(*low, *extent), (height, width), white)
    inside = ((quad - low) * shape / extent).ravel().tolist()
    square, method = (side, side), Image.Transform.QUAD
    return (
        np.asarray(colours.transform(square, method, inside, Image.Resampling.BICUBIC)),
        np.asarray(valid.transform(square, method, inside)),
    )
