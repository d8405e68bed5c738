"""The site model on the simulated town, with effects planted for each test."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist, pdist

from urbankg.demo.simulate import CATEGORY, HOLDOUT_BRAND
from urbankg.errors import InputError
from urbankg.graphml.metrics import spearman
from urbankg.graphml.sites.evaluation.checks import by_hour
from urbankg.graphml.sites.evaluation.splits import brand_split
from urbankg.graphml.sites.fit import borrow, fit_sites
from urbankg.graphml.sites.hours import Hours
from urbankg.graphml.sites.judge import SiteJudge
from urbankg.graphml.sites.level import Stores, fit_level
from urbankg.graphml.sites.picks import pick
from urbankg.graphml.sites.presets import PRESETS
from urbankg.graphml.sites.ranges import Range
from urbankg.graphml.sites.similar import Similar
from urbankg.graphml.sites.train import store_table
from urbankg.graphml.sites.view import View
from urbankg.progress import silent

QUICK = replace(PRESETS["default"], recipe=replace(PRESETS["default"].recipe, branches=("sfe",)))


@pytest.fixture(scope="module")
def split(snapshot):
    return brand_split(snapshot, CATEGORY, HOLDOUT_BRAND, "visits")


@pytest.fixture(scope="module")
def model(split):
    return fit_sites(split.view, QUICK, 0, silent).model


def score(split, model):
    return spearman(split.predict(model), split.actual)


def test_sales_follow_their_own_causes_and_the_weak_stores_come_first(snapshot):
    """They rise with size, with age and to the north, where prices are high and visits are not."""
    rng, nodes = np.random.default_rng(0), snapshot.nodes.copy()
    rows = np.flatnonzero(View(snapshot, CATEGORY, None).is_store)[:200]
    size, age = rng.lognormal(5, 0.5, 200), rng.uniform(0, 12, 200)
    site = 30 * (nodes["latitude"][rows] - 42)
    sales = 900 * size**0.6 * (1 + age) ** 0.2 * rng.lognormal(site, 0.1)
    sales[:4] /= 4
    nodes.loc[rows, ["sales", "size", "age"]] = np.column_stack([sales, size, age])
    view = View(replace(snapshot, nodes=nodes), CATEGORY, None, "sales")
    fitted = fit_sites(view, QUICK, 0, silent)
    assert fitted.model.level.elasticities == pytest.approx([0.6, 0.2], abs=0.08)
    stores = store_table(view, fitted)
    assert set(stores["uid"][:4]) == set(nodes["uid"][rows[:4]])
    assert stores["below_range"][:4].all()
    logs = SiteJudge(fitted.model, view).logs(view.stores(rows))
    assert spearman(logs, site.to_numpy()) > 0.8


def test_sales_in_millions_are_refused(snapshot):
    nodes = snapshot.nodes.assign(sales=snapshot.nodes["value"] / 200)
    with pytest.raises(InputError, match="write them out in full"):
        fit_sites(View(replace(snapshot, nodes=nodes), CATEGORY, None, "sales"), QUICK, 0, silent)


def test_a_chain_on_good_sites_is_not_credited_with_them():
    rng = np.random.default_rng(0)
    chain = np.arange(200) < 60
    effect = rng.normal(size=200) + 2 * chain
    stores = Stores(np.where(chain, "chain", ""), np.full((200, 2), np.nan))
    level = fit_level(stores, 5 + 0.7 * effect + rng.normal(0, 0.2, 200), effect, slope=1)
    assert (level.slope, level.brands["chain"]) == pytest.approx((0.7, 0), abs=0.1)


@pytest.mark.parametrize("stores", [20, 600])
def test_ranges_hold_four_fifths_of_new_stores(stores):
    rng, held = np.random.default_rng(0), []
    for _ in range(100):
        predicted = rng.uniform(1, 5, stores + 200)
        actual = rng.normal(predicted, predicted / 4)
        low, high = Range.fit(predicted[:stores], actual[:stores])(predicted[stores:]).T
        held += zip(
            predicted[stores:] > 4,
            (low <= actual[stores:]) & (actual[stores:] <= high),
            strict=True,
        )
    is_high, inside = np.transpose(held)
    assert inside.mean() == pytest.approx(0.8, abs=0.03)
    assert stores < 100 or inside[is_high].mean() == pytest.approx(0.8, abs=0.03)


def test_other_categories_make_up_for_few_stores(split, model):
    few = split.with_stores(12, seed=0)
    shared, alone = (
        score(few, fit_sites(few.view, replace(QUICK, all_categories=others), 0, silent).model)
        for others in (True, False)
    )
    assert shared > max(alone, score(split, model) - 0.07)


@pytest.mark.parametrize(("stores", "fine_tune"), [(0, False), (3, True)])
def test_a_model_moves_to_a_city_that_counts_on_another_scale(snapshot, model, stores, fine_tune):
    nodes = snapshot.nodes
    nodes = nodes.assign(value=nodes["value"].mask(nodes["kind"] == "Place", nodes["value"] * 50))
    other = brand_split(replace(snapshot, nodes=nodes), CATEGORY, HOLDOUT_BRAND, "visits")
    other = other.with_stores(stores, seed=0)
    fitted = fit_sites(other.view, QUICK, 0, silent, start=model, fine_tune=fine_tune)
    assert (fitted.model.effect.linear == model.effect.linear).all() != fine_tune
    assert score(other, fitted.model) > 0.7
    assert abs(np.median(other.predict(fitted.model) - np.log1p(other.actual))) < 0.5
    assert len(store_table(other.view, fitted)) == stores


def test_a_model_ranks_in_a_city_without_any_visits(split, model):
    blind = split.with_stores(0, seed=0, others=False)
    assert np.isnan(blind.view.visits).all()
    assert score(blind, borrow(blind.view, model)) > 0.6


def test_a_store_is_most_like_itself_and_an_empty_shore_like_none(split, model):
    view, judge = split.view, SiteJudge(model, split.view)
    stores = judge.surroundings(view.stores(np.flatnonzero(view.is_example)))
    similar = Similar(stores)
    assert similar(stores)[0][:, 0].tolist() == list(range(len(stores)))
    assert similar(judge.surroundings(split.roots))[1].mean() < 0.1
    remote = split.stores[:1].assign(longitude=-35.1)
    assert similar(judge.surroundings(view.sites(remote)))[1].all()


def test_hours_follow_the_neighbours(snapshot):
    """Visits come in the morning in the west, and in the evening in the east."""
    rng, nodes = np.random.default_rng(0), snapshot.nodes.copy()
    places = nodes[nodes["kind"] == "Place"]
    peaks = np.where(places["longitude"] < -35, 8, 20)
    counts = [
        np.bincount(rng.normal(peak + 0.5, 2, 12).astype(int) % 24, minlength=24) for peak in peaks
    ]
    nodes["hours"] = pd.Series(counts, places.index, object)
    split = brand_split(replace(snapshot, nodes=nodes), CATEGORY, HOLDOUT_BRAND, "visits")
    shares = Hours.of(split.view)(split.roots)
    assert shares.sum(axis=1) == pytest.approx(1)
    assert np.mean((shares[:, 20] > shares[:, 8]) == (split.stores["longitude"] > -35)) > 0.9
    losses = by_hour(split, np.ones(len(shares))).sum()
    assert losses["loss"] < 0.9 * losses["category_loss"]
    assert Hours.of(View(snapshot, CATEGORY, None)) is None


@given(st.integers(0, 99), st.floats(0, 600), st.none() | st.integers(1, 30))
def test_picks_keep_apart_and_pass_over_no_better_site(seed, spacing, top):
    rng = np.random.default_rng(seed)
    xyz, scores = rng.uniform(0, 1000, (60, 3)), rng.random(60)
    picks = pick(xyz, scores, spacing, top)
    assert (pdist(xyz[picks]) >= spacing * 0.999).all()
    assert len(picks) <= (top or 60)
    blocked = (cdist(xyz, xyz[picks]) <= spacing) & (scores[:, None] <= scores[picks])
    assert blocked.any(axis=1)[scores >= (scores[picks[-1]] if len(picks) == top else 0)].all()
