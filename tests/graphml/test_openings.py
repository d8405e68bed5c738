"""On a made-up town. Cafés open by stations, banks anywhere, and Kiosko only in the west."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st

from urbankg.errors import InputError
from urbankg.graphml.openings import choice
from urbankg.graphml.openings.columns import context_features
from urbankg.graphml.openings.features import Features
from urbankg.graphml.openings.fit import fit_openings, share_on_top
from urbankg.graphml.openings.judge import OpeningsJudge
from urbankg.graphml.openings.model import OpeningsModel, context_values
from urbankg.graphml.openings.places import Places
from urbankg.graphml.openings.spots import Spots
from urbankg.graphml.sites.view import View
from urbankg.graphml.snapshot import Snapshot
from urbankg.ontology.cache import load_schema
from urbankg.progress import silent
from urbankg.regions import RegionMap

SIDE, BLOCKS, DEGREE = 0.06, 6, 111_320
CORNERS = np.indices((BLOCKS, BLOCKS)).reshape(2, -1).T * SIDE / BLOCKS
SHAPES = shapely.box(*CORNERS.T, *(CORNERS + SIDE / BLOCKS).T)
REGIONS = RegionMap([f"R{n}" for n in range(len(SHAPES))], shapely.to_wkt(SHAPES), 1.0)
STATIONS = np.random.default_rng(0).uniform(0.1 * SIDE, 0.9 * SIDE, (60, 2))


def points(xy):
    longitude, latitude = np.transpose(xy)
    region = "region:" + REGIONS.ids.astype(object)[REGIONS.locate(longitude, latitude)]
    return pd.DataFrame({"longitude": longitude, "latitude": latitude, "region": region})


@pytest.fixture(scope="module")
def town():
    rng = np.random.default_rng(1)
    groups = [
        ("Cafe", None, rng.choice(STATIONS, 100) + rng.normal(0, 30 / DEGREE, (100, 2))),
        ("Bank", None, rng.uniform(0, SIDE, (400, 2))),
        ("Kiosk", "Kiosko", rng.uniform(0, [SIDE / 4, SIDE], (30, 2))),
        ("Kiosk", "Papers", rng.uniform([3 * SIDE / 4, 0], SIDE, (30, 2))),
        ("Kiosk", None, rng.uniform(0, SIDE, (30, 2))),
        ("Zoo", None, rng.uniform(0, SIDE, (9, 2))),
    ]
    places = pd.concat(points(xy).assign(category=c, brand=b) for c, b, xy in groups)
    places.index = [f"place:{n}" for n in range(len(places))]
    stations = points(STATIONS).rename("station:{}".format)
    regions = points(CORNERS + SIDE / BLOCKS / 2).set_index("region").assign(name=REGIONS.ids)
    parts = [places.assign(kind="Place"), stations.assign(kind="Station")]
    parts.append(regions.assign(kind="Region"))
    for kind in ("Category", "Brand"):
        names = places[kind.lower()].dropna().unique()
        parts.append(pd.DataFrame({"name": names, "kind": kind, "footprint": 10.0}, names))
    nodes = pd.concat(parts).assign(value=np.nan)
    ends = {"IN_REGION": "region", "HAS_BRAND": "brand"}
    ends |= dict.fromkeys(["HAS_CATEGORY", "IN_CATEGORY"], "category")
    edges = pd.concat(
        pd.DataFrame({"end": nodes.index.get_indexer(nodes[end]), "relation": relation})
        for relation, end in ends.items()
    ).reset_index(names="start")
    nodes = nodes.drop(columns=list(set(ends.values()))).reset_index(names="uid")
    return Snapshot("town", 1.0, load_schema(), nodes, edges[edges["end"] >= 0])


@pytest.fixture(scope="module", autouse=True)
def _one_round():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(choice, "MAX_ROUNDS", 1)
        yield


def fitted(town, category):
    view = View(town, category, None)
    model, scores = fit_openings(view, REGIONS, 0, silent)
    return view, model, scores, OpeningsJudge(model, view, REGIONS)


@pytest.fixture(scope="module")
def cafes(town):
    return fitted(town, "Cafe")


@pytest.fixture(scope="module")
def kiosks(town):
    return fitted(town, "Kiosk")


def test_a_planted_rule_is_found_and_named(cafes):
    view, _, scores, openings = cafes
    assert scores["hidden_stores"] == 20
    assert scores["top_tenth"] >= 0.9 > scores["simple_top_tenth"]
    for terms in openings.verdicts(view.sites(points(STATIONS[:10])), None, 50).terms:
        (term,) = (term for term in terms if term.topic == "stations and stops")
        assert term.contribution > 0.5


def test_random_stores_score_as_chance_would(town):
    view, _, scores, openings = fitted(town, "Bank")
    assert scores["top_tenth"] < 0.2
    assert openings.logs(Spots.grid(view, REGIONS).roots).std() < 0.5


def test_a_brand_keeps_to_its_side_of_town(kiosks):
    view, _, _, openings = kiosks
    along = np.linspace(0.1, 0.9, 30) * SIDE
    west, east = (points([(x * SIDE, y) for y in along]) for x in (0.12, 0.88))
    for brand, home, away in (("Kiosko", west, east), ("Papers", east, west)):
        at_home, elsewhere = (openings.logs(view.sites(p, brand)) for p in (home, away))
        assert at_home.mean() > elsewhere.mean() + 1


def test_the_average_spot_scores_one(cafes):
    view, _, _, openings = cafes
    assert np.exp(openings.logs(Spots.grid(view, REGIONS).roots)).mean() == pytest.approx(1)


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.floats(0, SIDE), st.floats(0, SIDE), st.sampled_from([None, "Kiosko"]))
def test_terms_add_up_and_their_counts_are_true(kiosks, longitude, latitude, brand):
    view, _, _, openings = kiosks
    roots = view.sites(points([(longitude, latitude), *STATIONS[:3]]), brand)
    verdicts = openings.verdicts(roots[::-1], None, 50)
    baseline, terms = verdicts.baseline[-1], verdicts.terms[-1]
    total = baseline + sum(term.contribution for term in terms)
    assert total == pytest.approx(openings.logs(roots)[0], abs=1e-6)
    assert brand or "own branches" not in [term.topic for term in terms]
    counts = context_values(view.graph, [term.feature for term in terms])(roots[:1])[0]
    for term, count in zip(terms, counts, strict=True):
        if term.feature.route.kind == "Place":
            assert f"{int(count) or 'no'} place" in term.sentence.lower()


def test_hidden_places_reach_no_input(town):
    def table(view, visible):
        graph = view.graph
        features = Features(Places(graph), context_values(graph, context), visible)
        return features(view.sites(points(STATIONS), "Kiosko"))

    # The banks are too many to be all sampled, and hiding one would change the sample.
    banks = np.flatnonzero(View(town, "Bank", None).is_store)
    whole = View(town := town.without(banks), "Kiosk", None)
    context, visible = context_features(whole.graph), whole.graph.kind == "Place"
    hidden = np.flatnonzero(visible)[::4]
    visible[hidden] = False
    part = View(town.without(hidden), "Kiosk", None)
    np.testing.assert_allclose(table(whole, visible), table(part, part.graph.kind == "Place"), 1e-5)


def test_a_saved_model_gives_equal_scores(cafes, tmp_path):
    view, model, _, openings = cafes
    model.save(tmp_path)
    again, roots = OpeningsModel.open(tmp_path), view.sites(points(STATIONS))
    assert again.context == model.context
    assert (OpeningsJudge(again, view, REGIONS).logs(roots) == openings.logs(roots)).all()


def test_visits_change_nothing(town, cafes):
    view, _, scores, openings = cafes
    visits = pd.Series(np.arange(len(town.nodes), dtype=float)).where(town.nodes["kind"] == "Place")
    *_, same, other = fitted(replace(town, nodes=town.nodes.assign(value=visits)), "Cafe")
    roots = view.sites(points(STATIONS))
    assert same == scores
    assert (other.logs(roots) == openings.logs(roots)).all()


def test_ten_stores_and_nothing_else_are_enough(town):
    spare = town.nodes.index[~town.nodes["kind"].isin(["Region", "Category"])][10:]
    view, _, scores, openings = fitted(town.without(spare), "Cafe")
    roots = view.sites(points(STATIONS))
    assert scores["hidden_stores"] == 2
    assert np.isfinite([*openings.logs(roots), *openings.verdicts(roots, None, 3).baseline]).all()


def test_a_rare_category_is_refused(town):
    with pytest.raises(InputError, match=r"only 9 of the 10 places.*'Zoo'"):
        fitted(town, "Zoo")


def test_ties_share_the_top():
    scores = np.array([3, 1, 1, 1, 1, 0, 0, 0, 0, 0])
    assert [share_on_top(scores, np.array([cell]), 0.2) for cell in (0, 1, 9)] == [1, 0.25, 0]
