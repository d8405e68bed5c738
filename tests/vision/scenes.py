"""Made-up imagery, in which the share of green plots is the label."""

import geopandas as gpd
import numpy as np
import pandas as pd
import rasterio
import shapely
from PIL import Image

CRS, WEST, NORTH = "EPSG:3035", 4_320_000, 2_989_000
"""Two kilometres from here cover the tests' village."""
SIDE, CELLS = 50, 8
GROUND, TREE, ROOF, FIELD = (176, 164, 138), (52, 104, 58), (200, 60, 50), (200, 190, 60)


def picture(share, rng, side=SIDE):
    draw = rng.random((side // 5,) * 2)
    plots = np.select([draw < 0.8 * share, draw > 0.85], [1, 2], 0)
    return np.array([GROUND, TREE, ROOF], np.uint8)[plots.repeat(5, 0).repeat(5, 1)]


def write_tiles(folder, count=80, seed=0):
    """Tracts of two tiles each, in two cities. Returns the labels, which are written too."""
    rng, rows = np.random.default_rng(seed), []
    (folder / "tiles").mkdir()
    for number, share in enumerate(rng.uniform(0.05, 0.95, count // 2).round(3).repeat(2)):
        Image.fromarray(picture(share, rng)).save(folder / f"tiles/t{number}.png")
        city = "<b>North" if number < count / 2 else "South"
        rows.append((f"t{number}.png", share, f"0{number // 2}", city, 10 + number / 200, 50))
    labels = pd.DataFrame(rows, columns=["image", "share", "tract", "city", "lon", "lat"])
    labels.to_csv(folder / "labels.csv", index=False)
    return labels


def write_raster(path, colours, metres=5, west=WEST, north=NORTH, crs=CRS, **options):
    bands = np.atleast_3d(colours).transpose(2, 0, 1)
    layout = dict(zip(("count", "height", "width"), bands.shape, strict=True))
    transform = rasterio.Affine(metres, 0, west, 0, -metres, north)
    with rasterio.open(
        path, "w", "GTiff", dtype=bands.dtype, crs=crs, transform=transform, **layout, **options
    ) as raster:
        raster.write(bands)
    return path


def write_district(folder, seed=0):
    """An orthophoto whose last two rows of cells are fields, its census grid and its homes."""
    rng = np.random.default_rng(seed)
    row, column = np.indices((CELLS, CELLS)).reshape(2, -1)
    shares = (0.1 + 0.1 * column + rng.uniform(0, 0.1, len(row))).round(3)
    colours = np.vstack(
        [np.hstack([picture(s, rng) for s in line]) for line in shares.reshape(CELLS, -1)]
    )
    colours[-2 * SIDE :] = FIELD
    write_raster(folder / "ortho.tif", colours)
    census = pd.DataFrame(
        {
            "grd_id": [
                f"CRS3035RES250mN{NORTH - 250 * (r + 1)}E{WEST + 250 * c}"
                for r, c in zip(row, column, strict=True)
            ],
            "population": np.where(row < CELLS - 2, 1000, 5),
            "graduates": np.where(row < CELLS - 2, 1000 * shares, 1).round(),
        }
    )
    census.to_csv(folder / "census.csv", index=False)
    y, x = np.nonzero((colours[2::5, 2::5] == ROOF).all(axis=2))
    points = shapely.points(WEST + 25 * x + 12, NORTH - 25 * y - 12).tolist()
    barns = shapely.points([WEST, WEST + 2000], NORTH - 2000).tolist()
    kinds = ["house"] * len(points) + ["barn"] * 2
    gpd.GeoDataFrame({"building": kinds}, geometry=points + barns, crs=CRS).to_parquet(
        folder / "buildings.parquet"
    )
    return census
