"""Simulates the town from above: the more graduates a district has, the more trees."""

import json
from pathlib import Path

import numpy as np
import rasterio
import shapely
from rasterio.features import geometry_mask

from urbankg.demo.simulate import Town

METRES = 4.0
_GROUND, _TREE, _ROOF, _ROAD = (176, 164, 138), (52, 104, 58), (170, 88, 70), (90, 90, 96)


def graduate_share(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    return 0.35 + 0.15 * np.sin(x / 700) + 0.15 * np.cos(y / 900 + 1)


def write_orthophoto(town: Town, crs: str, path: Path, rng: np.random.Generator) -> None:
    """The sea is nodata."""
    west, south, east, north = np.round(town.land.bounds)
    transform = rasterio.Affine(METRES, 0, west, 0, -METRES, north)
    y, x = np.mgrid[north : south : -3 * METRES, west : east : 3 * METRES]
    draw = rng.random(x.shape)
    plots = np.select([draw < graduate_share(x, y), draw > 0.8], [1, 2], 0)
    cover = plots.astype(np.uint8).repeat(3, axis=0).repeat(3, axis=1)
    cover[
        geometry_mask(
            shapely.buffer(town.roads["geometry"], 5), cover.shape, transform, invert=True
        )
    ] = 3
    colours = np.array([_GROUND, _TREE, _ROOF, _ROAD], np.uint8)[cover]
    colours[geometry_mask([town.land], cover.shape, transform)] = 0
    layout = {"height": cover.shape[0], "width": cover.shape[1], "count": 3, "dtype": "uint8"}
    options = {
        "crs": crs,
        "transform": transform,
        "nodata": 0,
        "tiled": True,
        "compress": "deflate",
    }
    with rasterio.open(path, "w", "GTiff", **layout, **options) as raster:
        raster.write(colours.transpose(2, 0, 1))


def write_backbone(folder: Path) -> Path:
    """A tiny network with random weights. It can tell trees from roofs, and spares a download."""
    import timm
    import torch
    from safetensors.torch import save_file

    with torch.random.fork_rng():
        torch.manual_seed(0)
        network = timm.create_model("test_convnext")
    folder.mkdir(exist_ok=True)
    save_file(network.state_dict(), folder / "model.safetensors")
    settings = network.pretrained_cfg | {"input_size": [3, 64, 64]}  # type: ignore[operator]
    (folder / "config.json").write_text(
        json.dumps({"architecture": "test_convnext", "pretrained_cfg": settings})
    )
    return folder
