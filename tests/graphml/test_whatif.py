"""Made-up towns on the equator, laid out in metres east and north of (0, 0)."""

import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, astuple
from functools import cache
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import TypeAdapter
from scipy.optimize import approx_fprime
from scipy.spatial.distance import cdist
from shapely import LineString, Point, box

from urbankg.errors import InputError
from urbankg.graphml.sites.view import View
from urbankg.graphml.snapshot import Snapshot
from urbankg.graphml.whatif.calibrate import PRIOR_SD, Calibration
from urbankg.graphml.whatif.huff import Huff
from urbankg.graphml.whatif.opening import WhatIf
from urbankg.graphml.whatif.results import Opening
from urbankg.ontology.cache import load_schema
from urbankg.regions import METRES_PER_DEGREE, RegionMap

LAND = box(-2000, -2000, 2000, 2000)
BANKS = [box(-2000, -2000, 230, 2000), box(270, -2000, 2000, 2000)]
DIAMOND_KM2 = 2 * 0.8**2
COLUMNS = ["uid", "kind", "name", "longitude", "latitude", "value", "footprint", "size", "wkt"]
schema = cache(lambda: load_schema(None))


def grid(step, west=-2000, east=2000):
    xs, ys = np.arange(west, east + 1, step), np.arange(-2000, 2001, step)
    along = [LineString([(a, y), (b, y)]) for a, b in pairwise(xs) for y in ys]
    return along + [LineString([(x, a), (x, b)]) for a, b in pairwise(ys) for x in xs]


def north_south(x):
    return [LineString([(x, y), (x, y + 100)]) for y in range(-2000, 2000, 100)]


class Town:
    """Stores are (x, y, visits, brand[, size]); census areas (source, shape, residents)."""

    def __init__(self, *, land=(LAND,), roads=(), motorways=(), census=(), stores=(), offices=()):
        nodes, edges = {}, []

        def add(uid, kind, shape=None, links=(), **values):
            if shape is not None:
                shape = shapely.transform(shape, lambda xy: xy / METRES_PER_DEGREE)
                middle = shape.centroid
                values |= {"longitude": middle.x, "latitude": middle.y, "wkt": shape.wkt}
            nodes[uid] = {"uid": uid, "kind": kind, "name": uid.split(":")[1]} | values
            edges.extend((uid, relation, end) for relation, end in links)

        add("road-class:motorway", "RoadClass")
        for name in ("cafe", "office"):
            add(f"category:{name}", "Category", footprint=10.0)
        for name in {"ours", *(store[3] for store in stores)} - {None}:
            add(f"brand:{name}", "Brand")
        for i, shape in enumerate(land):
            add(f"region:{i}", "Region", shape)
        for i, line in enumerate([*roads, *motorways]):
            links = [("HAS_ROAD_CLASS", "road-class:motorway")] * (i >= len(roads))
            add(f"road:{i}", "RoadSegment", line, links)
        for i, (source, shape, residents) in enumerate(census):
            add(f"census:{source}:{i}", "CensusArea", shape, value=residents)
        for kind, places in (("cafe", stores), ("office", [(*o, None) for o in offices])):
            for i, (x, y, visits, brand, *size) in enumerate(places):
                links = [(name, f"category:{kind}") for name in ("IN_CATEGORY", "HAS_CATEGORY")]
                links += [("IN_REGION", "region:0")]
                links += [("HAS_BRAND", f"brand:{brand}")] * bool(brand)
                values = {"value": visits, "size": size[0] if size else None}
                add(f"place:{kind}{i}", "Place", Point(x, y), links, **values)

        table = pd.DataFrame([nodes[uid] for uid in sorted(nodes)], columns=COLUMNS)
        table = table.astype(dict.fromkeys(COLUMNS[3:-1], float))
        rows = {uid: row for row, uid in enumerate(table["uid"])}
        edges = [(rows[start], relation, rows[end]) for start, relation, end in edges]
        edges = pd.DataFrame(edges, columns=["start", "relation", "end"])
        self.view = View(Snapshot("made-up", 1.0, schema(), table, edges), "cafe", None)
        regions = table[table["kind"] == "Region"]
        self.what_if = WhatIf(self.view, RegionMap(regions["name"], regions["wkt"], 1.0))

    def sites(self, xy, brand="ours"):
        points = pd.DataFrame(np.divide(xy, METRES_PER_DEGREE), columns=["longitude", "latitude"])
        return self.view.sites(points.assign(region="region:0"), brand)

    def at(self, x=0, y=0, brand="ours", **options):
        position = x / METRES_PER_DEGREE, y / METRES_PER_DEGREE
        opening = self.what_if.at(self.sites([(x, y)], brand), *position, **options)
        text = json.dumps(asdict(opening), allow_nan=False)
        assert TypeAdapter(Opening).validate_json(text) == opening
        assert "np." not in repr(opening)
        return opening

    def reach(self, *point, **options):
        shape = shapely.geometry.shape(self.at(*point, **options).catchment.geometry)
        assert shape.is_valid
        return shapely.transform(shape, lambda xy: xy * METRES_PER_DEGREE)


def noted(opening, words):
    return any(words in note for note in opening.notes)


def planted(decay, outside=1.0, sizes=False):
    """A town whose visits are Huff's, worked out pair by pair, with a little noise."""
    random = np.random.default_rng(0)
    corners = np.mgrid[-2000:2000:500, -2000:2000:500].reshape(2, -1).T
    residents = random.lognormal(6, 1, len(corners))
    homes = (corners[:, None] + np.mgrid[50:500:100, 50:500:100].reshape(2, -1).T).reshape(-1, 2)
    offices, stores = random.normal(600, 450, (60, 2)), random.uniform(-2000, 2000, (150, 2))
    demand = np.append(0.7 * residents.repeat(25) / 25 / residents.sum(), np.full(60, 0.3 / 60))
    brands = np.resize(["ours", "loved", None, None, None], len(stores))
    size = random.lognormal(0, 0.5 * sizes, len(stores))
    attraction = np.where(brands == "loved", 2, 1) * size**0.8
    pull = attraction * np.exp(-cdist(np.concatenate([homes, offices]), stores) / decay)
    visits = demand @ (pull / (outside + pull.sum(axis=1, keepdims=True)))
    unserved = 1 - visits.sum()
    visits *= 1000 / visits.mean() * random.lognormal(0, 0.05, len(stores))
    town = Town(
        census=[("a", box(*c, *c + 500), n) for c, n in zip(corners, residents, strict=True)],
        stores=list(zip(*stores.T, visits, brands, size, strict=True)),
        offices=[(x, y, 10) for x, y in offices],
    )
    town.unserved = unserved
    return town


@pytest.fixture(scope="module")
def market():
    return planted(300)


@pytest.fixture(scope="module")
def river_town():
    """Its one bridge is 600 m north of the middle."""
    bridge = LineString([(200, 600), (300, 600)])
    return Town(land=BANKS, roads=[*grid(100, east=200), *grid(100, west=300), bridge])


@pytest.mark.parametrize("step", [100, 200])
def test_a_grid_gives_a_diamond(step):
    reach = Town(roads=grid(step)).reach()
    diamond = shapely.Polygon([(800, 0), (0, 800), (-800, 0), (0, -800)])
    assert (reach ^ diamond).area < 0.04 * diamond.area


def test_major_streets_alone_give_about_the_same_area():
    town = Town(roads=grid(800))
    for point in [(400, 400), (400, 0), (0, 0)]:
        opening = town.at(*point)
        assert 0.75 * DIAMOND_KM2 < opening.catchment.area_km2 < 1.02 * DIAMOND_KM2
        assert noted(opening, "Few roads")


def test_the_walk_to_the_road_counts_and_ends_part_way_along_it():
    reach = Town(roads=[LineString([(-2000, 0), (2000, 0)])]).reach(0, 300)
    assert reach.contains(Point(470, 0))
    assert not reach.contains(Point(530, 0))


@pytest.mark.parametrize("roads", [[], [LineString([(0, 0), (300, 0)])]], ids=["none", "a scrap"])
def test_without_roads_it_is_a_smaller_circle(roads):
    opening = Town(roads=roads).at()
    assert opening.catchment.area_km2 == pytest.approx(np.pi * 0.8**2 / 2, rel=0.04)
    assert noted(opening, "No mapped road")


def test_a_river_cuts_it_until_the_bridge_is_reached(river_town):
    assert river_town.reach().bounds[2] <= 230.1
    further = river_town.reach(minutes=15)
    assert further.contains(Point(400, 600))
    assert not further.intersects(Point(300, 0) | Point(250, 500))


def test_a_site_on_the_bank_stays_on_its_side(river_town):
    reach = river_town.reach(229, -500)
    assert reach.bounds[2] <= 230.1
    assert reach.area > 0.4e6


@pytest.mark.parametrize("width", [4, 100])
def test_an_islet_is_all_that_can_be_reached(width):
    opening = Town(land=[box(5, 5, 5 + width, 5 + width), box(300, 0, 900, 900)]).at(7, 7)
    assert 0 < opening.catchment.area_km2 <= width**2 / 1e6
    assert noted(opening, "hem the site in")


def test_a_gap_that_no_street_crosses_cuts_it():
    reach = Town(roads=[*grid(100, east=200), *grid(100, west=300)]).reach()
    assert reach.bounds[2] < 300


def test_a_motorway_is_crossed_only_by_a_road_and_never_walked_along():
    reach = Town(motorways=north_south(200)).reach(195, 0)
    assert reach.bounds[2] <= 205
    assert reach.bounds[3] < 600
    over = [LineString([(-2000, 0), (200, 0)]), LineString([(200, 0), (2000, 0)])]
    assert Town(roads=over, motorways=north_south(200)).reach().contains(Point(700, 0))


@pytest.mark.parametrize(("away", "walkable"), [((-900, 0), True), ((-200, 900), False)])
def test_side_streets_make_a_trunk_road_a_street_and_slip_roads_do_not(away, walkable):
    joining = [LineString([(0, y), (away[0], y + away[1])]) for y in range(-1500, 1000, 500)]
    reach = Town(roads=joining, motorways=north_south(0)).reach(-5, 0)
    assert reach.contains(Point(100, 0)) == reach.contains(Point(-5, 750)) == walkable


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.floats(-600, 229), st.floats(-800, 800), st.floats(1, 12), st.floats(0, 4))
def test_more_minutes_never_shrink_it_nor_outrun_a_straight_line(river_town, x, y, minutes, more):
    near, far = (river_town.reach(x, y, minutes=m) for m in (minutes, minutes + more))
    assert near.contains(Point(x, y))
    assert far.buffer(0.1).covers(near)
    assert Point(x, y).hausdorff_distance(near) <= 80 * minutes + 0.1
    assert shapely.union_all(BANKS).buffer(0.1).covers(far)


@pytest.mark.parametrize(
    "options",
    [
        {"minutes": 0.5},
        {"minutes": 61},
        {"minutes": np.nan},
        {"expected": -1},
        {"expected": np.nan},
    ],
)
def test_impossible_options_are_refused(options):
    with pytest.raises(InputError, match=f"(?i){next(iter(options))}"):
        Town().at(**options)


@pytest.mark.parametrize(
    ("census", "per_km2"),
    [
        (
            [("a", box(-2000, -2000, 0, 2000), 8_000), ("a", box(0, -2000, 2000, 2000), 24_000)],
            2000,
        ),
        ([("coarse", LAND, 16_000), ("fine", box(0, -1000, 1000, 1000), 6_000)], 2000),
        ([("a", box(0, -2000, 2000, 2000), 8_000)], 500),
    ],
    ids=["two tracts", "two sources", "half covered"],
)
def test_residents_are_counted_once_by_area(census, per_km2):
    opening = Town(census=census).at()
    assert opening.catchment.residents == pytest.approx(per_km2 * opening.catchment.area_km2, 0.01)
    assert noted(opening, "covers only 50%") == (len(census) == 1)


def test_without_a_census_residents_are_unknown():
    opening = Town().at()
    assert opening.catchment.residents is None
    assert noted(opening, "no census")


def test_only_the_stores_within_the_walk_are_counted():
    stores = [(100, 0, 5, "ours"), (0, 0, 5, "theirs"), (0, 200, 5, None), (300, 0, 5, "ours")]
    town = Town(land=BANKS, stores=stores, offices=[(50, 50, 5)])
    for brand, counts in [("ours", (1, 2)), (None, (0, 3))]:
        catchment = town.at(brand=brand).catchment
        assert (catchment.own_stores, catchment.rival_stores) == counts


@pytest.mark.parametrize("decay", [200, 500])
def test_planted_parameters_are_recovered(decay):
    town = planted(decay, sizes=True)
    huff = Huff.fit(town.view)
    fit = huff.summary
    assert fit.fitted
    assert fit.competition_found
    assert fit.decay_metres == pytest.approx(decay, rel=0.2)
    assert fit.unserved == pytest.approx(town.unserved, abs=0.06)
    assert fit.daytime_weight == pytest.approx(0.3, abs=0.05)
    assert fit.size_exponent == pytest.approx(0.8, abs=0.1)
    assert not huff.notes


def test_doubts_about_a_fit_are_noted():
    assert noted(planted(300, outside=1e6).at(), "no clear sign")
    assert noted(planted(20_000).at(), "poorly identified")


def test_the_gradient_is_that_of_the_cost():
    calibration = Calibration(Huff.fit(planted(300, sizes=True).view).market, 400)
    x = np.random.default_rng(0).normal(0, 0.3, len(calibration.defaults))
    numeric = approx_fprime(x, lambda x: calibration.cost(x, PRIOR_SD)[0], 1e-6)
    assert calibration.cost(x, PRIOR_SD)[1] == pytest.approx(numeric, abs=1e-2)


def test_stores_are_scored_as_newcomers_with_their_chains_appeal(market):
    huff = Huff.fit(market.view)
    assert huff.summary.r2 > 0.9
    sites = np.random.default_rng(1).uniform(-1500, 1500, (1200, 2))
    loved, plain = (huff.log_visits(market.sites(sites, brand)) for brand in ("loved", None))
    assert 1.4 < np.exp(loved - plain).mean() < 2
    assert huff.log_visits(market.sites(sites[-1:], None)) == pytest.approx(plain[-1:])
    assert market.at(*sites[0], brand=None).visits == pytest.approx(np.expm1(plain[0]))


def test_a_root_is_scored_as_if_its_hidden_places_were_not_there():
    stores, offices = [(300, 0, None, None), (0, 500, None, None)], [(0, 200, 4), (900, 0, 4)]
    town = Town(stores=stores, offices=offices)
    huff = Huff.fit(town.view)
    on_store, by_store, on_office, by_office = huff.log_visits(
        town.sites([(309, 0), (311, 0), (9, 200), (11, 200)])
    )
    assert on_store > by_store + 0.1
    assert on_office < by_office - 0.1


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.floats(-1900, 1900), st.floats(-1900, 1900), st.none() | st.floats(0, 1e6))
def test_shares_add_up_and_no_store_loses_more_than_it_has(market, x, y, expected):
    opening = market.at(x, y, minutes=1, expected=expected)
    assert sum(astuple(opening.shares)) == pytest.approx(1)
    assert min(astuple(opening.shares)) >= 0
    graph = market.view.graph
    for loss in opening.losses:
        assert 0 <= loss.share_lost <= 1
        assert loss.visits_lost == pytest.approx(loss.share_lost * graph.value[graph.row[loss.uid]])
    lost = [loss.visits_lost for loss in opening.losses]
    assert lost == pytest.approx(sorted(lost, reverse=True))
    assert sum(lost) <= (1 - opening.shares.new) * opening.visits + 1e-6


def test_nearer_stores_lose_more_and_one_on_the_spot_is_a_rival():
    stores = [(0, 0, 500, "theirs"), *((x, 0, 500, "ours") for x in (200, -600, 1200))]
    opening = Town(stores=stores).at(expected=100)
    assert [round(loss.metres) for loss in opening.losses] == [0, 200, 600, 1200]
    assert [loss.own_brand for loss in opening.losses] == [False, True, True, True]
    rival, *own = (loss.visits_lost for loss in opening.losses)
    assert (sum(own), rival) == pytest.approx(
        (100 * opening.shares.own, 100 * opening.shares.rivals)
    )


def test_a_small_store_loses_all_that_it_has_and_no_more():
    opening = Town(stores=[(50, 0, 3, "ours")]).at(expected=1000)
    assert (opening.losses[0].visits_lost, opening.shares.own) == pytest.approx((3, 0.003))
    assert noted(opening, "fewer visits")


def test_without_visits_the_defaults_give_shares_only():
    town = Town(stores=[(x, 100, None, "ours") for x in range(-1500, 1500, 100)])
    opening, scaled = town.at(), town.at(expected=200)
    assert not opening.huff.fitted
    assert noted(opening, "defaults")
    assert opening.visits is opening.huff.r2 is opening.losses[0].visits_lost is None
    assert 0.3 < opening.shares.own < 0.7
    assert astuple(scaled.shares) == pytest.approx(astuple(opening.shares))
    assert scaled.losses[0].visits_lost > 0


def test_without_stores_all_demand_is_new():
    opening = Town().at(expected=100)
    assert (astuple(opening.shares), opening.losses) == ((0, 0, 1), [])


def test_threads_get_the_same_answer():
    town = Town(roads=grid(200), census=[("a", LAND, 100)], stores=[(50, 0, 3, "ours")])
    with ThreadPoolExecutor(4) as pool:
        first, *rest = pool.map(lambda _: town.at(), range(8))
    assert all(opening == first for opening in rest)
