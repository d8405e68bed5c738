"""An analyst's work on a small simulated town, from its files."""

import json
import re
from dataclasses import asdict

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from scipy.spatial.distance import pdist

from tests.support import add_source, urbankg
from urbankg import City
from urbankg.demo.files import write_city
from urbankg.demo.simulate import CATEGORY, HOLDOUT_BRAND
from urbankg.errors import InputError
from urbankg.graphml.graph import on_sphere

SCRIPT = "<script>alert(1)</script> $x^$"
BARE = (
    'name = "Bare"\ntimezone = "Atlantic/Azores"\n[[source]]\nkind = "roads"\n'
    'path = "roads.geojson"\n[[source]]\nkind = "places"\npath = "places.csv"\n'
)


@pytest.fixture
def small(neo4j, tmp_path):
    """The file of a city of roads and places, and those places."""
    file = write_city(tmp_path / "town", seed=2, places=700)
    file.write_text(BARE)
    return file, pd.read_csv(file.with_name("places.csv"))


def sites(file, command, *arguments):
    result = urbankg("sites", command, "--category", CATEGORY, *arguments, "--city", file)
    assert result.returncode == 0, result.stderr
    return result


def test_picks_from_a_grid_keep_their_distance_and_out_of_the_zones(town, tmp_path):
    best = town.sites.rank(CATEGORY, grid=200, top=1).iloc[0]
    zones = tmp_path / "zones.csv"
    zones.write_text(f"name,lon,lat\nleased,{best.longitude},{best.latitude}\n")
    options = ["--grid", 200, "--spacing", 700, "--top", 6, "--exclude", zones, "--margin", 500]
    sites(town.file, "rank", *options, "--out", tmp_path / "picks.gpkg")
    picks = gpd.read_file(tmp_path / "picks.gpkg")
    assert picks["rank"].tolist() == [1, 2, 3, 4, 5, 6]
    xyz = on_sphere(picks["longitude"], picks["latitude"])
    assert pdist(xyz).min() >= 700
    assert np.linalg.norm(xyz - on_sphere([best.longitude], [best.latitude]), axis=1).min() > 499
    first = picks.iloc[0]
    why = town.sites.explain(CATEGORY, first.longitude, first.latitude)
    assert first["reasons"].startswith(why.reasons[0].sentence)
    assert first["comparable"] == "; ".join(map(str, why.comparable))
    assert (first.low, first.score, first.high) == pytest.approx(
        (why.low, why.score, why.high), 1e-4
    )


def test_a_zone_that_misses_the_city_earns_a_note(town):
    zones = pd.DataFrame({"lon": [-35, -35.01, 42], "lat": [42, 42, -35]})
    (note,) = town.sites.rank(CATEGORY, exclude=zones, margin=50, top=1).attrs["notes"]
    assert "1 of the 3 zones, first on line 2" in note


def test_a_column_that_geopackage_keeps_for_itself_is_written(town, tmp_path):
    shortlist = pd.DataFrame({"fid": "x", "Geom": "y", "lon": [-35, -35.01], "lat": 42})
    town.export.table(town.sites.rank(CATEGORY, shortlist), tmp_path / "ranked.gpkg")
    assert gpd.read_file(tmp_path / "ranked.gpkg")[["fid", "Geom"]].sum().tolist() == ["xx", "yy"]


def test_a_shortlist_keeps_the_rows_that_are_excluded_or_not_picked(town):
    shortlist = pd.DataFrame({"lon": [-35.0, -35.0001, -35.01, 3], "lat": [42, 42, 42.01, 4]})
    zones = gpd.GeoDataFrame(geometry=[shapely.Point(-35.01, 42.01).buffer(0.001)], crs=4326)
    ranked = town.sites.rank(CATEGORY, shortlist, exclude=zones.to_crs(3857), spacing=100)
    assert ranked["problem"].fillna("").tolist() == [
        "",
        "",
        "in an exclusion zone",
        "outside the city",
    ]
    assert (ranked["score"].count(), ranked["pick"].dropna().tolist()) == (2, [1])


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"grid": 1}, "at least 6 m"),
        ({"grid": float("nan")}, "out of range"),
        ({"spacing": -1}, "from 0 up"),
        ({"candidates": pd.DataFrame({"x": [5e5], "y": [4e6]})}, r"not degrees[^`]*1500.5.$"),
        ({"top": 0}, "at least one"),
        ({"hour": 24}, "0 to 23"),
        ({"hour": 20}, "with their times"),
        ({"size": 80}, "does not allow for size"),
        ({"exclude": pd.DataFrame({"lon": [-35], "lat": [42]})}, "a margin in metres"),
        ({"exclude": pd.DataFrame({"lon": [-35], "lat": [42]}), "margin": 9e4}, "No site is left"),
        (
            {"exclude": pd.DataFrame({"wkt": ["POINT (-35 42)", "POINT ("]}), "margin": 9},
            "unreadable",
        ),
    ],
)
def test_a_search_that_cannot_be_made_says_why(town, options, words):
    with pytest.raises(InputError, match=words):
        town.sites.rank(CATEGORY, **options)


def test_an_evaluation_is_written_as_json_and_one_page(small, tmp_path):
    file, places = small
    places["brand"] = places["name"].where(places["name"] == HOLDOUT_BRAND)
    places.assign(name=places["name"].mask(places["brand"].notna(), SCRIPT)).to_csv(
        file.with_name("places.csv"), index=False
    )
    City(file).build()
    out = tmp_path / "report.html"
    printed = sites(
        file, "evaluate", "--holdout-brand", HOLDOUT_BRAND, "--preset", "paper", "--out", out
    )
    result, page = json.loads(out.with_suffix(".json").read_text()), out.read_text()
    spearman = {row["method"]: row["scores"]["spearman"] for row in result["comparison"]}
    assert len(spearman) == 14
    assert spearman["urbankg"]["value"] > spearman["Random order"]["value"] + 0.3
    assert len(result["stores"]) == places["brand"].count()
    assert [row["share"] for row in result["learning_curve"]] == [0.25, 0.25, 0.5, 0.5, 1, 1]
    assert result["faithfulness"]["top"] > 2 * result["faithfulness"]["random"]
    for row in result["comparison"] + result["ablation"]:
        assert row["method"].replace("'", "&#39;") in page
    assert all(name in printed.stdout for name in spearman)
    assert "&lt;script&gt;" in page
    assert "<script" not in page
    assert re.findall(r'(?:src|href)="(\w+)', page) == ["data"] * 5
    assert not list(City(file).workspace.root.glob("models/sites-*"))


def test_own_sales_and_timed_visits(small):
    file, places = small
    rng, own = np.random.default_rng(0), places[places["category"] == CATEGORY][:50]
    area = rng.lognormal(4, 0.6, len(own))
    table = own[["name", "lon", "lat"]].assign(
        Sales=(own["visits"] ** 0.3 * area * 100).round(),
        Floor_Area=area.round(),
        Opened=rng.integers(2005, 2024, len(own)),
    )
    table.iloc[0, 3] //= 10
    table.iloc[1, 3], table.iloc[2, 5] = 0, 2099
    add_source(
        file,
        "own.csv",
        table.to_csv(index=False, sep=";"),
        f'name = "own"\nkind = "places"\ncategory = "{CATEGORY}"',
    )
    places = places.drop(own.index)
    places.to_csv(file.with_name("places.csv"), index=False)
    visits = places[["id"]].sample(6_000, replace=True, random_state=0)
    hours = pd.to_timedelta(rng.choice([8, 20, 20, 20], len(visits)), "h")
    visits = visits.assign(time=pd.Timestamp("2024-05-01") + hours).rename(
        columns={"id": "place_id"}
    )
    add_source(file, "visits.csv", visits.to_csv(index=False), 'kind = "visits"\nplaces = "places"')
    city = City(file)
    notes = next(source.notes for source in city.build().sources if source.name.startswith("own"))
    assert ["sales is 0" in notes[0], "in the future" in notes[1]] == [True, True]

    card = city.sites.train(CATEGORY, preset="paper")
    assert (card.target, card.stores, list(card.elasticities)) == ("sales", 49, ["size", "age"])
    assert card.elasticities["size"] == pytest.approx(1, abs=0.2)
    worst = json.loads(sites(file, "stores", "--json").stdout)[0]
    assert (worst["actual"], worst["below_range"]) == (table.iloc[0, 3], True)
    twice = pd.DataFrame({"lon": -35, "lat": 42, "floor area": [100, None]})
    large, little = city.sites.rank(CATEGORY, twice, size=50)["score"]
    assert large / little == pytest.approx(2, abs=0.3)
    odd = city.sites.rank(CATEGORY, pd.DataFrame({"lon": -35, "lat": 42, "size": [0, -4, 60, 1e6]}))
    assert (odd["problem"].notna().tolist(), odd["unusual"][3]) == (
        [True, True, False, False],
        True,
    )
    folds = city.sites.evaluate(CATEGORY, folds=2, preset="paper", quick=True)
    assert (len(folds.stores), folds.target, folds.ablation) == (49, "sales", [])
    assert folds.comparison[0].scores["spearman"].low > 0.5

    city.sites.train(CATEGORY, target="visits", preset="paper")
    why, evening = city.sites.explain(CATEGORY, -35, 42), city.sites.rank(CATEGORY, twice, hour=20)
    assert (sum(why.hours), np.argmax(why.hours)) == (pytest.approx(why.score), 20)
    assert evening["score"][0] == pytest.approx(why.hours[20], 1e-4)
    assert evening["low"][0] < evening["score"][0] < evening["high"][0] < why.high


def test_a_city_without_visits_ranks_openings_or_borrows_a_model(town, small):
    file, places = small
    places.drop(columns="visits").to_csv(file.with_name("places.csv"), index=False)
    city = City(file)
    city.build()
    assert "says nothing of how well it would do" in sites(file, "train").stdout
    result = sites(file, "rank", "--brand", "Copper Kettle", "--json")
    assert "as likely" in result.stderr
    best = json.loads(result.stdout)[0]
    assert (best["score"] > 1, best["low"], bool(best["reasons"])) == (True, None, True)
    where = best["longitude"], best["latitude"]
    why = city.sites.explain(CATEGORY, *where, brand="Copper Kettle", reasons=20)
    assert np.exp(why.baseline + sum(r.contribution for r in why.reasons)) == pytest.approx(
        best["score"], 1e-4
    )
    for reason in why.reasons:
        every = city.rows(reason.cypher.removesuffix(" LIMIT 5"))[1]
        assert [path["text"] for (path,) in every[:5]] == [path.text for path in reason.paths]
        if counted := re.search(r"(?:^|with )(\d+) place", reason.sentence):
            assert len(every) == int(counted[1])
    assert asdict(city.sites.what_if(CATEGORY, *where))["visits"] is None
    with pytest.raises(InputError, match="needs visits or sales"):
        city.sites.evaluate(CATEGORY)

    card = city.sites.train(CATEGORY, start=town.file, fine_tune=False)
    assert "the city that the model came from" in card.meaning
    ranked = city.sites.rank(CATEGORY, places[places["category"] == CATEGORY])
    assert ranked["score"].corr(ranked["visits"], "spearman") > 0.3
    assert city.sites.explain(CATEGORY, *where, reasons=50).reasons
    with pytest.raises(InputError, match="no trained model at"):
        city.sites.train(CATEGORY, start=file.parent / "nowhere")
