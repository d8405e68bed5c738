"""Empirical Bayes screening, on crashes simulated over the town's roads."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from urbankg.errors import InputError
from urbankg.graphml.crashes.bayes import expect, severity_shares
from urbankg.graphml.crashes.dispersion import overdispersion
from urbankg.graphml.crashes.history import SEVERITIES, known_days, of_mode, severities
from urbankg.graphml.crashes.roads import RoadSites
from urbankg.graphml.crashes.screen import Priorities, backtest, capture, screen_sites
from urbankg.graphml.graph import Graph

BLANK = dict.fromkeys(["injured", "killed", "pedestrians", "cyclists", "severity"], np.nan)


@pytest.fixture(scope="module")
def roads(snapshot):
    """With a traffic volume that nothing else in the graph gives away."""
    volume = np.random.default_rng(0).lognormal(8, 1, len(snapshot.nodes))
    return RoadSites(
        Graph(replace(snapshot, nodes=snapshot.nodes.assign(volume=volume))), "RoadSegment"
    )


def crashes_on(roads, counts, **columns):
    return pd.DataFrame({"road": roads.graph.uid[roads.rows].repeat(counts), **BLANK, **columns})


def screened(roads, crashes, **priorities):
    return screen_sites(roads, crashes, np.ones(len(crashes), bool), 2.0, Priorities(**priorities))


def test_expected_crashes_beat_the_record_and_allow_for_traffic(roads):
    rng, volume = np.random.default_rng(1), roads.graph.nodes["volume"].to_numpy()[roads.rows]
    usual = volume * roads.exposure / (volume * roads.exposure).mean()
    true = usual * rng.gamma(4, 1 / 4, len(usual))
    table = screened(roads, crashes_on(roads, rng.poisson(true)))
    assert table["predicted"].corr(pd.Series(usual), "spearman") > 0.85
    assert table["expected"].sum() * 2 == pytest.approx(table["observed"].sum(), rel=0.03)
    errors = [np.abs(guess - true).mean() for guess in (2 * table["expected"], table["observed"])]
    assert errors[0] < 0.7 * errors[1]
    caught = backtest(table, rng.poisson(20 * true), np.array([0.1]))
    assert caught["expected"] > caught["past"]


def test_a_black_spot_leads_by_excess_and_a_deadly_street_by_its_weights(roads):
    counts = np.random.default_rng(2).poisson(roads.exposure / 100)
    spot, deadly = np.argsort(np.abs(roads.exposure - 200))[:2]
    counts[[spot, deadly]] = 60, 15
    crashes = crashes_on(roads, counts)
    crashes["killed"] = crashes["road"] == roads.graph.uid[roads.rows[deadly]]
    alike = screened(roads, crashes, by="excess", weights={"fatal": 1, "damage": 1})
    assert alike["rank"][spot] == 1
    assert (alike["expected_fatal"] + alike["expected_damage"]).to_numpy() == pytest.approx(
        alike["expected"]
    )
    assert screened(roads, crashes, weights={"fatal": 100, "damage": 1})["rank"][deadly] == 1
    with pytest.raises(InputError, match="none for damage"):
        screened(roads, crashes, weights={"fatal": 100})


@pytest.mark.parametrize("kind", ["RoadSegment", "Junction"])
def test_a_sites_own_crashes_reach_its_neighbours_features_but_not_its_own(roads, kind):
    sites = replace(roads, kind=kind)
    counts, site = np.ones(len(sites.rows)), len(sites.rows) // 2
    before = sites.features(counts)
    counts[site] = 99
    changed = ~np.isclose(before, sites.features(counts), equal_nan=True).all(axis=1)
    assert changed.any()
    assert not changed[site]


def test_overdispersion_is_recovered_and_sets_the_manuals_weight():
    rng = np.random.default_rng(0)
    means = rng.uniform(0.5, 5, 20_000)
    observed = rng.poisson(means * rng.gamma(2, 1 / 2, len(means)))
    assert overdispersion(observed, means) == pytest.approx(0.5, abs=0.04)
    assert expect(np.array([10]), np.array([2.0]), 0.5) == pytest.approx(6)


def test_severities_that_differ_only_by_chance_stay_near_the_usual_mix():
    counts = np.random.default_rng(0).multinomial(10, [0.1, 0.9], 2_000)
    usual, own = severity_shares(counts, np.zeros(2_000))
    assert usual[0] == pytest.approx([0.1, 0.9], abs=0.01)
    assert own[:, 0].std() < (counts[:, 0] / 10).std() / 5


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(1, 99), st.integers(1, 9)), min_size=1))
def test_capture_rises_to_all_and_is_blind_to_the_order_of_ties(segments):
    shares = np.linspace(0, 1, 11)
    caught, reverse = (capture(*np.transpose(rows), shares) for rows in (segments, segments[::-1]))
    assert caught == pytest.approx(reverse)
    assert (caught[0], caught[-1], (np.diff(caught) >= 0).all()) == (0, pytest.approx(1), True)


@pytest.mark.parametrize(
    ("stated", "severity"),
    [
        ("FATAL", "fatal"),
        ("K", "fatal"),
        ("Incapacitating injury", "serious"),
        ("NONINCAPACITATING INJURY", "injury"),
        ("Non-fatal injury", "injury"),
        ("REPORTED, NOT EVIDENT", "injury"),
        ("Not serious", "injury"),
        ("Killed or seriously injured", "serious"),
        ("Slight", "injury"),
        ("NO INDICATION OF INJURY", "damage"),
        ("Property Damage Only", "damage"),
    ],
)
def test_stated_severities(stated, severity):
    found, unknown = severities(pd.DataFrame([BLANK | {"severity": stated}]))
    assert (SEVERITIES[found[0]], unknown) == (severity, [])


def test_counts_of_people_give_severity_and_mode():
    rows = [{"killed": 1, "severity": "2"}, {"cyclists": 1}, {"pedestrians": 2}, {"injured": 0}]
    crashes = pd.DataFrame([BLANK | row for row in rows])
    found, unknown = severities(crashes)
    assert ([SEVERITIES[n] for n in found], unknown) == (
        ["fatal", "injury", "injury", "damage"],
        ["2"],
    )
    assert of_mode(crashes, "cyclist").tolist() == [False, True, False, False]
    assert of_mode(crashes, "motor").tolist() == [True, False, False, True]


def test_gaps_strays_and_thin_spells_are_unknown_time_and_quiet_days_are_not():
    year = np.arange(360)
    whole = year[(year // 30 != 4) & (year % 30 != 9)]
    assert known_days(whole.repeat(40)).tolist() == whole.tolist()
    assert known_days(year[::3]).tolist() == list(range(358))
    assert known_days(np.append(year.repeat(10), [-3_000, 900, 901])).tolist() == year.tolist()
    dwindling = known_days(np.append(year[:90].repeat(10), year[90:]))
    assert (dwindling[0], dwindling[-1]) == (0, pytest.approx(89, abs=1))


@given(st.floats(0.1, 300), st.integers(0, 99))
def test_a_steady_feed_has_no_gap(rate, seed):
    days = np.arange(200).repeat(np.random.default_rng(seed).poisson(rate, 200))
    assert len(known_days(days)) == np.ptp(days) + 1
