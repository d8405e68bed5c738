import json
import shutil

import geopandas as gpd
import pandas as pd
import pytest
import rdflib

from tests.support import edit
from urbankg import City
from urbankg.demo.files import write_city
from urbankg.demo.simulate import CATEGORY
from urbankg.errors import InputError, NotReadyError
from urbankg.store.stamp import read_schema


def test_every_region_is_ranked_best_first(town):
    ranked = town.sites.rank(CATEGORY)
    assert isinstance(ranked, gpd.GeoDataFrame)
    assert sorted(ranked["region_id"]) == town.export.regions()["region_id"].tolist()
    assert ranked["score"].is_monotonic_decreasing


def test_candidates_can_be_shapes_in_any_crs(town):
    best = town.sites.rank(CATEGORY).head(3)
    again = town.sites.rank(CATEGORY, best[["region_id", "geometry"]].to_crs(3857))
    assert again["score"].tolist() == pytest.approx(best["score"].tolist(), rel=1e-4)


def test_rows_tables_and_the_kept_scores_of_regions_agree(town):
    best = town.sites.rank(CATEGORY, top=3)
    assert (
        best["region_id"].tolist() == town.sites.region_scores(CATEGORY).nlargest(3).index.tolist()
    )
    first, second = best[["longitude", "latitude"]].to_numpy()[:2]
    rows, about = town.sites.scored(CATEGORY, *zip(second, (0, 0), first, (None, 0), strict=True))
    assert [row.rank for row in rows] == [2, None, 1, None]
    assert [row.problem for row in rows] == [None, "outside the city", None, "no coordinates"]
    assert (rows[2].score, rows[2].reasons) == (
        pytest.approx(best["score"][0], rel=1e-4),
        best["reasons"][0],
    )
    assert about["meaning"] == best.attrs["meaning"]
    with pytest.raises(InputError, match="`rank` reads any other table"):
        town.sites.score(CATEGORY, pd.DataFrame({"lon": [-35], "lat": [42]}))


def test_an_explanation_names_the_places_that_it_does_not_count(town):
    store = town.sites.stores(CATEGORY).iloc[0]
    why = town.sites.explain(CATEGORY, store.longitude, store.latitude)
    assert store.uid in [place.uid for place in why.left_out]


def test_unknown_names_list_the_nearest(town):
    with pytest.raises(InputError, match="Did you mean 'Coffee Shop'"):
        town.sites.rank("Cofee Shop")
    with pytest.raises(InputError, match="Did you mean 'Copper Kettle'"):
        town.sites.rank(CATEGORY, brand="Coper Kettle")
    with pytest.raises(NotReadyError, match='sites train --category "Bakery"'):
        town.sites.rank("bakery")


def test_rdf_holds_the_truth_values_of_image_cells(town, tmp_path):
    town.export.rdf(tmp_path / "graph.nt")
    lines = [line for line in (tmp_path / "graph.nt").read_text().splitlines() if "#bool" in line]
    said = rdflib.Graph().parse(data="\n".join(lines), format="nt")
    term = rdflib.URIRef(read_schema(town.database).attributes["unusual"].iri)
    stored = town.query("MATCH (c:ImageCell) WHERE c.unusual IS NOT NULL RETURN c.unusual AS u")
    assert len(stored)
    assert sorted(v.value for _, v in said.subject_objects(term)) == sorted(stored["u"])


def test_query_and_pyg_agree(town):
    data = town.to_pyg()
    assert data.validate()
    pairs = town.query("MATCH (p:Place)-[:HAS_BRAND]->(b) RETURN p.uid, b.uid")
    edges = data["Place", "HAS_BRAND", "Brand"].edge_index.T.tolist()
    assert {(data["Place"].uid[p], data["Brand"].uid[b]) for p, b in edges} == set(
        map(tuple, pairs.to_numpy())
    )


def test_the_life_of_a_model(neo4j, tmp_path):
    """In a bare city: no boundary, stations or prices."""
    file = write_city(tmp_path / "town", seed=1, places=400)
    file.write_text(
        'name = "Bare"\nsource = [{kind = "roads", path = "roads.geojson"}, {kind = "places", '
        'path = "places.csv"}]'
    )
    city = City(file)
    with pytest.raises(NotReadyError, match="urbankg build"):
        city.sites.train(CATEGORY)
    city.build()
    assert city.sites.train("Food and drink", preset="paper").stores > 100
    first = city.sites.rank("Food and drink")
    (folder,) = (city.workspace.root / "models").glob("sites-*/")
    assert {file.suffix for file in folder.iterdir()} == {
        ".json",
        ".parquet",
        ".safetensors",
        ".ubj",
    }

    shutil.rmtree(city.workspace.root / "snapshots")
    assert City(file).sites.rank("Food and drink").equals(first)

    places = pd.read_csv(file.with_name("places.csv")).query("category != 'Bakery'")
    places.assign(visits=places["visits"] * 3).to_csv(file.with_name("places.csv"), index=False)
    city.build()
    best = city.sites.rank("Food and drink").iloc[0]
    assert best["score"] > 2 * first["score"][0]  # It follows the graph without retraining.
    assert city.sites.explain(
        "Food and drink", best["longitude"], best["latitude"], reasons=50
    ).reasons

    edit(file.with_name("roads.geojson"), "secondary", "residential")
    city.build(redraw=True)
    with pytest.raises(NotReadyError, match="regions were redrawn"):
        city.sites.rank("Food and drink")

    (folder / "model.json").write_text(json.dumps({"format": 99}))
    with pytest.raises(NotReadyError, match="Upgrade urbankg"):
        city.sites.rank("Food and drink")
