"""From files to pictures."""

import tracemalloc

import numpy as np
import pytest
import rasterio
import rasterio.shutil
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from rasterio.vrt import WarpedVRT

from tests.vision.scenes import NORTH, WEST, picture, write_raster
from urbankg.errors import InputError
from urbankg.vision.grid import Grid
from urbankg.vision.rasters import Mosaic
from urbankg.vision.tiles import open_tiles

SCENE = picture(0.5, np.random.default_rng(0), 150)


def read(*paths, size=250, offset=(0, 0), crs=None):
    """The usable cells' pictures, by name."""
    grid = Grid.over(Mosaic(paths), size, offset, crs)
    cells = grid.cells()
    return {cells["cell"][row[0]]: px[0] for row, px in grid.pictures(cells)[0].batches(50, 1)}


def read_tile(path):
    with open_tiles([path]) as tiles:
        return tiles.pictures(tiles.names).read(path.name, 50)


def test_a_cell_is_exactly_its_pixels_and_has_its_inspire_name(tmp_path):
    cells = read(write_raster(tmp_path / "a.tif", SCENE))
    assert len(cells) == 9
    assert (cells[f"CRS3035RES250mN{NORTH - 500}E{WEST + 500}"] == SCENE[50:100, 100:]).all()
    shifted = read(tmp_path / "a.tif", offset=(50, -100))
    assert (shifted[f"CRS3035RES250mN{NORTH - 350}E{WEST + 50}"] == SCENE[20:70, 10:60]).all()


@given(st.integers(1, 149), st.integers(1, 149))
def test_a_mosaic_reads_as_the_raster_that_it_was_cut_from(tmp_path, row, column):
    parts = [
        write_raster(tmp_path / "n.tif", SCENE[:row]),
        write_raster(tmp_path / "sw.tif", SCENE[row:, :column], north=NORTH - 5 * row),
        write_raster(
            tmp_path / "se.tif", SCENE[row:, column:], 5, WEST + 5 * column, NORTH - 5 * row
        ),
    ]
    np.testing.assert_equal(read(*parts), read(write_raster(tmp_path / "whole.tif", SCENE)))


@pytest.mark.parametrize(
    "values",
    [
        SCENE.astype("uint16"),
        SCENE.astype("uint16") * 257,
        SCENE.astype("float32") / 255,
        np.dstack([SCENE, np.full((150, 150), 90, "uint8")]),
    ],
    ids=["8 bits in 16", "16 bits", "float", "near infrared"],
)
def test_other_depths_and_bands_give_the_same_pictures(tmp_path, values):
    clean = read(write_raster(tmp_path / "clean.tif", SCENE))
    np.testing.assert_equal(read(write_raster(tmp_path / "other.tif", values)), clean)


def test_a_mosaic_may_mix_depths(tmp_path):
    north = write_raster(tmp_path / "n.tif", SCENE[:70])
    south = write_raster(tmp_path / "s.tif", SCENE[70:].astype("uint16") * 257, north=NORTH - 350)
    np.testing.assert_equal(read(north, south), read(write_raster(tmp_path / "a.tif", SCENE)))


def test_bands_go_by_their_names(tmp_path):
    with rasterio.open(write_raster(tmp_path / "bgr.tif", SCENE[..., ::-1]), "r+") as raster:
        raster.descriptions = ("B02", "B03", "B04")
    np.testing.assert_equal(
        read(tmp_path / "bgr.tif"), read(write_raster(tmp_path / "a.tif", SCENE))
    )


@pytest.mark.parametrize("crs", ["EPSG:4326", "EPSG:3857", "EPSG:32633"])
def test_another_crs_shows_the_same_ground(tmp_path, crs):
    fine = write_raster(tmp_path / "a.tif", SCENE.repeat(4, 0).repeat(4, 1), 1.25)
    with rasterio.open(fine) as source, WarpedVRT(source, crs=crs, nodata=0) as warped:
        rasterio.shutil.copy(warped, tmp_path / "b.tif", driver="GTiff")
    clean, other = read(fine), read(tmp_path / "b.tif", crs=3035)
    assert set(other) == set(clean)
    assert max(np.abs(other[name] - clean[name].astype(int)).mean() for name in clean) < 4
    assert Grid.over(Mosaic([tmp_path / "b.tif"]), 250, (0, 0)).crs.utm_zone


@pytest.mark.parametrize("marked", ["value", "mask", "black"])
def test_cells_that_are_mostly_nodata_are_skipped(tmp_path, marked):
    colours, valid = SCENE.copy(), np.ones((150, 150), bool)
    valid[:30], valid[-20:] = False, False
    colours[~valid] = {"value": 255, "mask": 3, "black": 0}[marked]
    path = write_raster(tmp_path / "a.tif", colours, nodata=255 if marked == "value" else None)
    if marked == "mask":
        with rasterio.open(path, "r+") as raster:
            raster.write_mask(valid)
    cells = np.stack(list(read(path).values()))
    assert (len(cells), cells.min() > 40, cells.max() < 210) == (6, True, True)


def test_memory_does_not_grow_with_the_raster(tmp_path):
    def peak(repeats):
        path = write_raster(tmp_path / f"{repeats}.tif", np.tile(SCENE, (repeats, repeats, 1)))
        grid = Grid.over(Mosaic([path]), 250, (0, 0))
        pictures = grid.pictures(grid.cells())[0]
        tracemalloc.start()
        assert sum(len(rows) for rows, _ in pictures.batches(50, 4)) == 9 * repeats**2
        used = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return used

    assert peak(7) < 2 * peak(2) + 500_000


@pytest.mark.parametrize("mode", ["RGB", "RGBA", "P"])
@pytest.mark.parametrize("suffix", [".png", ".tif"])
def test_a_tile_is_read_in_any_mode(tmp_path, mode, suffix):
    image = Image.fromarray(SCENE[:50, :50])
    (image.quantize(8) if mode == "P" else image.convert(mode)).save(tmp_path / f"a{suffix}")
    assert (read_tile(tmp_path / f"a{suffix}") == SCENE[:50, :50]).all()


def test_damaged_and_huge_tiles_are_refused(tmp_path):
    Image.fromarray(SCENE).save(tmp_path / "cut.jpg")
    (tmp_path / "cut.jpg").write_bytes((tmp_path / "cut.jpg").read_bytes()[:2000])
    Image.new("1", (9000, 9000)).save(tmp_path / "huge.png")
    (tmp_path / "empty.png").touch()
    for name, words in {
        "cut.jpg": "damaged",
        "huge.png": "50,000,000",
        "empty.png": "empty",
    }.items():
        with pytest.raises(InputError, match=words):
            read_tile(tmp_path / name)


def test_a_raster_needs_a_position_that_fits_its_crs(tmp_path):
    Image.fromarray(SCENE).save(tmp_path / "plain.tif")
    with pytest.raises(InputError, match=r"plain\.tif has no georeference"):
        read(tmp_path / "plain.tif")
    with pytest.raises(InputError, match="does not fit its CRS"):
        read(write_raster(tmp_path / "wrong.tif", SCENE, crs="EPSG:4326"))


def test_a_raster_cannot_have_another_file_or_a_url_read(tmp_path, service):
    secret = write_raster(tmp_path / "secret.tif", SCENE)
    for number, other in enumerate([secret, f"/vsicurl/{service.url}/a.tif"]):
        (vrt := tmp_path / f"vrt{number}.tif").write_text(
            '<VRTDataset rasterXSize="150" rasterYSize="150"><SRS>EPSG:3035</SRS>'
            f"<GeoTransform>{WEST},5,0,{NORTH},0,-5</GeoTransform>"
            '<VRTRasterBand dataType="Byte" band="1"><SimpleSource>'
            f"<SourceFilename>{other}</SourceFilename></SimpleSource></VRTRasterBand></VRTDataset>"
        )
        with rasterio.open(write_raster(tmp_path / f"{number}.tif", SCENE, 1), "r+") as raster:
            raster.update_tags(ns="OVERVIEWS", OVERVIEW_FILE=str(other))
        for path, words in ((vrt, "not a TIFF"), (tmp_path / f"{number}.tif", "another file")):
            for reader in (read, read_tile):
                with pytest.raises(InputError, match=words):
                    reader(path)
    assert not service.requests
