from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from urbankg.demo.simulate import CATEGORY, HOLDOUT_BRAND
from urbankg.graphml.metrics import spearman
from urbankg.graphml.sites.evaluation.baselines import paper_baselines, simple_baselines
from urbankg.graphml.sites.evaluation.splits import brand_split, fold_splits
from urbankg.graphml.sites.features import Featuriser, training_inputs
from urbankg.graphml.sites.fit import fit_sites
from urbankg.graphml.sites.folds import spatial_folds
from urbankg.graphml.sites.presets import PRESETS
from urbankg.graphml.sites.view import View
from urbankg.progress import silent


def with_visits_of(snapshot, rows, donors):
    """The snapshot in which the places at `rows` have the visits and levels of `donors`."""
    nodes, edges = snapshot.nodes.copy(), snapshot.edges.copy()
    nodes.loc[rows, "value"] = nodes["value"].to_numpy()[donors]
    levels = edges[edges["relation"] == "HAS_VISIT_LEVEL"].reset_index().set_index("start")
    edges.loc[levels["index"][rows], "end"] = levels["end"][donors].to_numpy()
    return replace(snapshot, nodes=nodes, edges=edges)


def assert_same(first, second):
    for name, one, other in zip(first._fields, first, second, strict=True):
        np.testing.assert_allclose(one, other, rtol=1e-6, atol=1e-7, err_msg=name)


def inputs_for_training(snapshot, vocabulary):
    view = View(snapshot, CATEGORY, None)
    rows = view.graph.members("Place")
    return rows, training_inputs(view, vocabulary, rows, spatial_folds(view, rows, 4, seed=0))


def test_a_stores_visits_reach_its_neighbours_features_but_not_its_own(snapshot, vocabulary):
    view = View(snapshot, CATEGORY, None)
    rows, before = inputs_for_training(snapshot, vocabulary)
    chained = np.flatnonzero(view.is_store & (view.brand_of >= 0))
    for store in chained[view.stores(chained).hidden.sum(axis=1).argsort()[[0, -1]]]:
        # Its duplicates and the venues on its spot change with it.
        same_spot = view.stores(np.array([store])).hidden.indices
        busiest = np.full(len(same_spot), np.nanargmax(view.labels))
        _, after = inputs_for_training(with_visits_of(snapshot, same_spot, busiest), vocabulary)
        assert_same(before.take(rows == store), after.take(rows == store))
        assert not np.allclose(before.paths, after.paths, equal_nan=True)


def test_a_store_knows_nothing_of_its_duplicate_or_of_venues_inside_it(snapshot):
    nodes = snapshot.nodes.copy()
    hotel, bar, twin, neighbour = (
        nodes["name"].str.startswith(n).idxmax() for n in ("Hotel ", "Bar ", "Gym ", "Park ")
    )
    for row, metres in ((bar, 30), (twin, 80), (neighbour, 80)):
        nodes.loc[row, ["longitude", "latitude"]] = nodes.loc[hotel, ["longitude", "latitude"]] + [
            0,
            metres / 111_320,
        ]
    nodes.loc[twin, "name"] = nodes["name"][hotel].upper()
    hidden = View(replace(snapshot, nodes=nodes), "Hotel", None).stores(np.array([hotel])).hidden
    assert {hotel, bar, twin, neighbour} & set(hidden.indices) == {hotel, bar, twin}


def test_a_held_out_brand_is_absent_from_every_feature(snapshot, view, vocabulary):
    held = view.holdout.stores
    changed = with_visits_of(snapshot, held.index, held.index[::-1])
    # Moving the stores into one region would show in region types and counts, were they there.
    moved = changed.edges["start"].isin(held.index) & (changed.edges["relation"] == "IN_REGION")
    changed.edges.loc[moved, "end"] = changed.edges["end"][moved].iloc[0]
    changed.nodes.loc[held.index, ["longitude", "latitude"]] = (
        held[["longitude", "latitude"]].iloc[0].to_numpy()
    )
    other = View(changed, CATEGORY, HOLDOUT_BRAND)
    assert type(vocabulary).of(other) == vocabulary
    assert_same(*(Featuriser(v, vocabulary)(v.sites(held)) for v in (view, other)))


@pytest.mark.parametrize("preset", PRESETS)
def test_with_shuffled_labels_the_model_scores_at_chance(snapshot, preset):
    places = np.flatnonzero(snapshot.nodes["kind"] == "Place")
    shuffled = with_visits_of(snapshot, places, np.random.default_rng(0).permutation(places))
    split = brand_split(shuffled, CATEGORY, HOLDOUT_BRAND, "visits")
    fitted, view = fit_sites(split.view, PRESETS[preset], 0, silent), split.view
    methods = {"ours": split.predict(fitted.model)}
    if preset == "paper":
        methods |= dict([*paper_baselines(split, fitted, 0), *simple_baselines(split, 0)])
    # Chance has a standard error of 1 / sqrt(n).
    for name, predicted in methods.items():
        assert abs(spearman(predicted, split.actual) or 0) < 3 / len(predicted) ** 0.5, name
    for unseen in fitted.parts:
        assert abs(spearman(unseen, view.labels[fitted.lessons.rows])) < 3 / len(unseen) ** 0.5


def test_a_fold_is_absent_from_every_feature(snapshot, vocabulary):
    splits = fold_splits(snapshot, CATEGORY, 3, "visits", seed=0)
    tested = pd.concat(split.stores for split in splits)
    assert sorted(tested.index) == list(np.flatnonzero(View(snapshot, CATEGORY, None).is_store))
    held = splits[0].stores.index
    assert not set(splits[0].stores["uid"]) & set(splits[0].view.graph.uid)
    changed = fold_splits(with_visits_of(snapshot, held, held[::-1]), CATEGORY, 3, "visits", 0)[0]
    assert changed.actual.tolist() == splits[0].actual[::-1].tolist()
    assert_same(changed.inputs(vocabulary), splits[0].inputs(vocabulary))


def test_a_store_left_off_the_learning_curve_keeps_no_trace_of_its_visits(snapshot, vocabulary):
    split = brand_split(snapshot, CATEGORY, HOLDOUT_BRAND, "visits")
    fewer = split.with_stores(30, seed=0)
    assert (fewer.view.is_example.sum(), fewer.view.is_store.sum()) == (
        30,
        split.view.is_store.sum(),
    )
    dropped = fewer.view.graph.uid[fewer.view.is_store & ~fewer.view.is_example]
    rows = np.flatnonzero(snapshot.nodes["uid"].isin(dropped))
    changed = brand_split(
        with_visits_of(snapshot, rows, rows[::-1]), CATEGORY, HOLDOUT_BRAND, "visits"
    )
    assert_same(changed.with_stores(30, seed=0).inputs(vocabulary), fewer.inputs(vocabulary))
