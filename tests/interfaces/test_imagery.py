"""Imagery by command and over HTTP, and in the graph."""

import io
import json
import zipfile

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from PIL import Image

from tests.support import append, assert_problem, finished, one, serving, urbankg, write_village
from tests.vision.scenes import picture, write_district, write_raster, write_tiles
from urbankg import City
from urbankg.graphml.cypher import Scope, paths_query
from urbankg.graphml.graph import Graph
from urbankg.graphml.sentences import sentence
from urbankg.graphml.vocabulary import path_vocabulary

SOURCES = """
[[source]]
kind = "census"
path = "census.csv"
[[source]]
kind = "imagery"
path = "ortho.tif"
credit = "Made up"
"""


@pytest.fixture
def surveyed(tmp_path, neo4j, backbone):
    """The village, with an orthophoto, a census and a model."""
    write_district(tmp_path)
    append(write_village(tmp_path), SOURCES)
    with City(tmp_path / "city.toml") as city:
        city.imagery.train(backbone=backbone, views=1)
        yield city


def test_tiles_by_command_in_a_city_with_no_sources(tmp_path, backbone, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_tiles(tmp_path)
    (tmp_path / "city.toml").write_text('name = "Bare"\n')
    assert "Run `urbankg imagery train`" in urbankg("imagery", "classify", "tiles").stderr
    data = ["--labels", "labels.csv", "--images", "tiles", "--target", "share", "--group", "tract"]
    assert (
        "from 80 pictures in 40 groups"
        in urbankg("imagery", "train", *data, "--backbone", backbone).stdout
    )
    classified = urbankg("imagery", "classify", "tiles", "--out", "classes.csv")
    assert "No inhabited model has been trained" in classified.stdout
    table = pd.read_csv("classes.csv")
    assert (list(table)[:3], len(table), table["class"].dtype) == (
        ["image", "class", "ratio"],
        80,
        int,
    )

    result = json.loads(urbankg("imagery", "evaluate", "--json").stdout)
    assert [row["name"] for row in result["splits"] + result["transfer"]] == [
        "grouped",
        "random",
        "<b>North",
        "South",
    ]
    assert np.sum(result["splits"][0]["confusion"]) == 80
    page = (tmp_path / "imagery-evaluation.html").read_text()
    assert ("&lt;b&gt;North" in page, "<b>North" in page, page.count("data:image/png")) == (
        True,
        False,
        2,
    )
    assert not (tmp_path / ".urbankg/neo4j").exists()


def test_a_raster_by_command_with_totals(surveyed, tmp_path):
    gpd.GeoDataFrame({"name": ["All"]}, geometry=[shapely.box(9, 49, 11, 51)], crs=4326).to_file(
        tmp_path / "zones.geojson"
    )
    outputs = ["--out", tmp_path / "cells.gpkg", "--zones-out", tmp_path / "totals.csv"]
    result = urbankg(
        "imagery",
        "classify",
        tmp_path / "ortho.tif",
        "--zones",
        tmp_path / "zones.geojson",
        *outputs,
        "--city",
        surveyed.file,
    )
    assert result.returncode == 0, result.stderr
    expected = surveyed.imagery.classify(tmp_path / "ortho.tif")
    assert gpd.read_file(tmp_path / "cells.gpkg")["class"].tolist() == expected["class"].tolist()
    assert pd.read_csv(tmp_path / "totals.csv")["residents"][0] == pytest.approx(48_080, rel=1e-3)
    assert (tmp_path / "totals.credits.txt").read_text() == "Made up\n"


def test_cells_enter_the_graph_out_of_fold_and_reach_the_features(surveyed):
    (before,) = (source for source in surveyed.build().sources if source.kind == "imagery")
    assert "imagery infer" in before.notes[0]
    surveyed.imagery.infer()
    cells = surveyed.query(
        "MATCH (k:ImageClass)<-[:HAS_IMAGE_CLASS]-(c:ImageCell {inferred: true})-[:IN_REGION]->() "
        "WHERE c.basis = 'pixels, out of fold' RETURN c.id AS name, c.ratio AS stored, k.rank AS "
        "rank"
    )
    held_out = pd.DataFrame(surveyed.imagery.evaluate(splits=["grouped"]).predictions).merge(cells)
    assert len(held_out) == len(cells) > 10
    assert held_out["stored"].tolist() == pytest.approx(held_out["ratio"].tolist(), abs=1e-4)
    assert (
        one(
            surveyed,
            "MATCH (r:Region)-[:HAS_IMAGE_CLASS]->(k) WHERE r.inferred_ratio >= k.lower RETURN "
            "count(r)",
        )
        == 9
    )
    assert not any(surveyed.build().changes.values())

    graph = Graph(surveyed.snapshots.current(surveyed.progress))
    feature = next(
        f for f in path_vocabulary(graph) if f.route[:2] == ("ImageCell", 1000) and f.tail
    )
    assert "inferred graduate share within 1,000 m" in sentence(graph, feature, 3, "")
    assert len(surveyed.query(paths_query(graph, feature, Scope(10.006, 50.006, [], "")))) == 5

    surveyed.imagery.infer(fill_gaps=True)
    assert one(
        surveyed, "MATCH (c:ImageCell {inferred: false, basis: 'census'}) RETURN count(c)"
    ) == len(cells)


def test_uploads(surveyed, tmp_path):
    Image.fromarray(picture(0.9, np.random.default_rng(0))).save(tmp_path / "tile.png")
    Image.open(tmp_path / "tile.png").save(tmp_path / "plain.tif")
    write_raster(tmp_path / "coarse.tif", picture(0.9, np.random.default_rng(0)), 30)
    with serving(surveyed.file, tmp_path / "log") as (_, client):

        def post(route, name, **options):
            return client.post(
                f"/v1/imagery/{route}", content=(tmp_path / name).read_bytes(), **options
            )

        answer = post("tile", "tile.png").json()
        assert answer["class"] == surveyed.imagery.classify(tmp_path / "tile.png")["class"][0] >= 4
        assert (sum(answer["probabilities"]), answer["heat_map"][:15]) == (
            pytest.approx(1),
            "data:image/png;",
        )

        job = finished(client, post("rasters", "ortho.tif", params={"heat_maps": True}))
        home = f"/v1/imagery/rasters/{job['id']}"
        assert (
            len(client.get(f"{home}/cells.geojson").json()["features"])
            == job["result"]["cells"]
            == 64
        )
        assert client.get(f"{home}/cells.tif").content[:2] == b"II"
        assert (
            len(zipfile.ZipFile(io.BytesIO(client.get(f"{home}/heat.zip").content)).namelist())
            == 64
        )
        zone = {"id": "all", "geometry": shapely.geometry.mapping(shapely.box(9, 49, 11, 51))}
        (total,) = client.post(f"{home}/totals", json={"zones": [zone]}).json()
        assert total["residents"] == pytest.approx(48_080, rel=1e-3)

        assert_problem(post("tile", "census.csv"), 422, "not a TIFF, JPEG")
        assert_problem(post("rasters", "census.csv"), 422, "not a TIFF, JPEG")
        assert_problem(post("rasters", "plain.tif"), 422, "no georeference")
        assert_problem(post("rasters", "coarse.tif"), 422, "far too coarse")
        assert_problem(
            post("rasters", "ortho.tif", headers={"origin": "http://localhost:1"}), 403, "origin"
        )
        assert_problem(client.post("/v1/imagery/tile", content=bytes(65 * 1024**2)), 413, "64 MB")
        assert (
            finished(client, client.post("/v1/imagery/infer", json={}))["result"]["sources"][
                "imagery"
            ]["cells"]
            == 64
        )
    assert not list(surveyed.workspace.root.glob("results/*/upload.tif"))
