"""Rasters: their labels, their classes, and what is made of those."""

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import rasterio
import shapely

from tests.vision.scenes import CRS, NORTH, WEST, picture, write_raster
from urbankg.city.imagery.labelling import Data, labelled
from urbankg.errors import InputError


def boxes(*bounds, **columns):
    """In metres east and south of the orthophoto's corner."""
    shapes = [shapely.box(WEST + a, NORTH - d, WEST + c, NORTH - b) for a, b, c, d in bounds]
    return gpd.GeoDataFrame(columns, geometry=shapes, crs=CRS)


def examples(district, **options):
    data = Data(str(district["labels"]), [str(district["images"])], **options)
    with labelled(data, None) as found:
        return found


def test_a_statistical_grid_gives_the_cells_and_their_labels(district):
    found, census = examples(district), pd.read_csv(district["labels"])[:48]
    assert found.table["name"].tolist() == census["grd_id"].tolist()
    assert found.labels.tolist() == pytest.approx((census["graduates"] / 1000).tolist())
    assert found.skipped == {"under 20 residents": 16}


def test_cells_that_a_population_grid_leaves_out_are_uninhabited(district):
    ids = [
        f"CRS3035RES200mN{NORTH - north}E{WEST + east}" for north, east in ((200, 0), (1000, 800))
    ]
    pd.DataFrame({"idcar_200m": ids, "ind": [41.5, 19]}).to_csv(district["labels"], index=False)
    found = examples(district, inhabited=True)
    assert (found.span, len(found), found.labels.sum()) == (200, 25, 1)


def test_census_polygons_are_shared_out_by_area_and_stay_in_one_group(district, tmp_path):
    tracts = boxes(
        (0, 0, 375, 2000),
        (375, 0, 750, 2000),
        (750, 0, 1000, 2000),
        population=[12_000, 36_000, 900],
        graduates=[6_000, 3_600, 9],
    )
    tracts.to_crs(4326).to_file(tmp_path / "tracts.gpkg")
    table = examples(district | {"labels": tmp_path / "tracts.gpkg"}).table
    assert table["label"][:3].tolist() == pytest.approx([0.5, 0.2, 0.1], abs=0.002)
    assert table["residents"][:3].tolist() == pytest.approx([1000, 2000, 3000], rel=0.01)
    assert (len(table), table["group"].nunique()) == (32, 3)
    tracts.assign(geometry=tracts.translate(90_000)).to_file(tmp_path / "far.gpkg")
    with pytest.raises(InputError, match="match no image"):
        examples(district | {"labels": tmp_path / "far.gpkg"})


@pytest.mark.parametrize("kind", ["counts", "footprints"])
def test_fields_get_no_class_once_the_inhabited_model_is_trained(bare, district, kind, tmp_path):
    bare.imagery.train(**district)
    before = bare.imagery.classify(district["images"])
    assert before["class"].notna().all()
    assert "No inhabited model" in before.attrs["notes"][0]
    gate = (
        {"inhabited": True}
        if kind == "counts"
        else {"labels": None, "buildings": tmp_path / "buildings.parquet"}
    )
    card = bare.imagery.train(**district | gate)
    assert (card.scores["accuracy"] > 0.9, "proxy" in str(card.notes)) == (
        True,
        kind == "footprints",
    )
    after = bare.imagery.classify(district["images"])
    assert after["inhabited"].tolist() == [True] * 48 + [False] * 16
    assert after["class"].tolist() == before["class"][:48].tolist() + [pd.NA] * 16

    bare.export.imagery(after, tmp_path / "classes.tif")
    with rasterio.open(tmp_path / "classes.tif") as raster:
        assert (raster.bounds.left, raster.bounds.top, raster.res) == (WEST, NORTH, (250, 250))
        assert raster.descriptions[:2] == ("class", "ratio")
        assert raster.read(1).ravel().tolist() == after["class"].fillna(0).tolist()
    with pytest.raises(InputError, match="an image of yours"):
        bare.export.imagery(after, district["images"])


def test_any_point_or_size_is_read_at_the_models_own_scale(bare, district):
    bare.imagery.train(**district)
    cells = bare.imagery.classify(district["images"])
    points = pd.DataFrame(
        {"id": ["a", "b"], "lon": [cells["longitude"][9], 11], "lat": cells["latitude"][9]}
    )
    around = bare.imagery.classify(district["images"], points=points)
    assert around["ratio"][0] == pytest.approx(cells["ratio"][9], abs=0.01)
    assert around["problem"].fillna("").tolist() == ["", "outside the rasters"]
    large = bare.imagery.classify(district["images"], cell=500)
    four = cells["ratio"][[0, 1, 8, 9]]
    assert (len(large), four.min() <= large["ratio"][0] <= four.max()) == (16, True)


def test_far_too_coarse_imagery_is_refused(bare, district, tmp_path):
    coarse = write_raster(tmp_path / "coarse.tif", picture(0.5, np.random.default_rng(0)), 30)
    with pytest.raises(InputError, match="far too coarse"):
        bare.imagery.train(**district | {"images": coarse})
    bare.imagery.train(**district)
    with pytest.raises(InputError, match="30 m a pixel, and the model's is 5 m"):
        bare.imagery.classify(coarse)


def test_totals_are_weighted_by_population(bare, district):
    bare.imagery.train(**district)
    cells = bare.imagery.classify(district["images"])
    people = boxes((0, 0, 250, 250), (250, 0, 500, 250), population=[300, 100], adults=[200, 100])
    zones = boxes((0, 0, 375, 250), (0, 1000, 500, 1500), id=["=1+1", "empty"])
    totals = bare.imagery.totals(cells, zones, people)
    expected = 200 * cells["mean"][0] + 50 * cells["mean"][1]
    assert totals.loc[0, ["residents", "total", "ratio"]].tolist() == pytest.approx(
        [350, expected, expected / 250], rel=1e-3
    )
    assert totals.filter(like="in_class").sum(axis=1).tolist() == pytest.approx([350, 0], rel=1e-3)


def test_gaps_are_filled_from_neighbours_where_pixels_say_nothing(bare, district, tmp_path):
    write_raster(district["images"], picture(0.5, np.random.default_rng(0), 400))
    census = pd.read_csv(district["labels"])
    gaps = np.array([9, 14, 19, 24, 31, 36, 42, 45])
    census.drop(gaps).to_csv(district["labels"], index=False)
    bare.imagery.train(**district)
    filled = bare.imagery.classify(district["images"], fill_gaps=True)
    truth = census["graduates"] / 1000
    known = filled[filled["basis"] == "census"]
    assert (len(known), known["ratio"].tolist()) == (40, pytest.approx(truth[known.index].tolist()))
    assert set(filled["basis"][gaps]) == {"pixels and neighbours"}
    assert filled["ratio"][gaps].corr(truth[gaps]) > 0.8
    far = write_raster(
        tmp_path / "far.tif", picture(0.5, np.random.default_rng(0)), west=WEST + 50_000
    )
    with pytest.raises(InputError, match="no gaps to fill"):
        bare.imagery.classify(far, fill_gaps=True)


def test_a_cell_of_another_grid_is_never_taken_for_the_census(bare, district):
    bare.imagery.train(**district)
    assert set(bare.imagery.classify(district["images"], cell=500, fill_gaps=True)["basis"]) == {
        "pixels and neighbours"
    }


def test_an_area_with_two_labels_is_refused(district):
    census = pd.read_csv(district["labels"])
    pd.concat([census, census[:2]]).to_csv(district["labels"], index=False)
    assert len(examples(district)) == 48
    pd.concat([census, census[:1].assign(graduates=1)]).to_csv(district["labels"], index=False)
    with pytest.raises(InputError, match="line 66 repeats an area"):
        examples(district)


def test_totals_count_the_targets_own_base_and_keep_the_zones_columns(bare, district):
    pd.read_csv(district["labels"]).assign(homes=400).to_csv(district["labels"], index=False)
    bare.imagery.train(**district, target="graduates / homes")
    cells = bare.imagery.classify(district["images"])
    totals = bare.imagery.totals(cells, boxes((0, 0, 250, 250), ward=["Mill"]), district["labels"])
    assert (totals["ward"][0], totals["total"][0]) == (
        "Mill",
        pytest.approx(400 * cells["mean"][0], rel=1e-3),
    )


def test_twelve_bit_geotiff_tiles_keep_their_scale_and_their_brightness(bare, backbone, tmp_path):
    (folder := tmp_path / "tiles").mkdir()
    rng, levels = np.random.default_rng(0), np.linspace(4, 16, 30)
    for number, level in enumerate(levels):
        write_raster(
            folder / f"{number}.tif",
            (picture(0.5, rng) * level).astype("uint16"),
            3,
            WEST + 999 * number,
        )
    labels = pd.DataFrame({"image": range(30), "target": levels - 10})
    labels.to_csv(tmp_path / "labels.csv", index=False)
    card = bare.imagery.train(
        labels=tmp_path / "labels.csv", images=folder, backbone=backbone, views=1
    )
    assert (card.span, card.pictures, card.scores["spearman"] > 0.9) == (150, 30, True)
    together = bare.imagery.classify(folder, heat_maps=folder / "heat/maps").set_index("image")
    assert bare.imagery.classify(folder / "2.tif")["ratio"][0] == pytest.approx(
        together["ratio"]["2.tif"], abs=0.2
    )
    assert len(bare.imagery.classify(folder)) == 30
