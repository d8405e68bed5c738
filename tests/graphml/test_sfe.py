"""Sparse products against Cypher's own paths, and the manual features against plain loops."""

import numpy as np
import pandas as pd
import pytest
import torch

from urbankg.graphml import products, sfe
from urbankg.graphml.cypher import paths_query
from urbankg.graphml.graph import Graph
from urbankg.graphml.sfe import STRONG, PathFeatures
from urbankg.graphml.sites.explain import scope_of
from urbankg.graphml.sites.features import Featuriser
from urbankg.graphml.sparse import SparseRows


def by_enumeration(feature, paths, graph, lift, degree):
    """The feature's definition, from a list of its paths."""
    steps, tail = feature.route.steps, feature.tail or feature.route.alike or feature.route.radius
    rows = np.array([graph.row[path[-2 if tail else -1]] for path in paths], int)
    if feature.measure in ("count", "total"):
        return len(rows) if feature.measure == "count" else graph.value[rows].sum()
    if not paths:
        return np.nan
    # A walk splits evenly at each step but the last. A path that starts at a shared level lacks
    # the first step, which has one choice.
    splits = steps[len(steps) - len(paths[0]) + 1 : -1] if steps else ()
    weights = [
        np.prod([1 / degree(uid, s) for uid, s in zip(p, splits, strict=False)]) for p in paths
    ]
    return {
        "typical": lambda: np.expm1(np.average(np.log1p(graph.value[rows]), weights=weights)),
        "lift": lambda: np.dot(weights, lift[rows]) / (sum(weights) + 2),
        "strong": lambda: np.average(lift[rows] > STRONG, weights=weights),
        "weak": lambda: np.average(lift[rows] < -STRONG, weights=weights),
    }[feature.measure]()


def test_every_path_feature_equals_what_cypher_finds(town, view, vocabulary):
    graph, known = view.graph, {}
    lift = view.labels - np.nanmean(view.labels)
    stores = np.flatnonzero(view.is_store)
    hiding = stores[view.stores(stores).hidden.sum(axis=1).argsort()[[-1, 0]]]
    roots = view.stores(hiding)
    computed = PathFeatures(graph, vocabulary.paths, lift)(roots)

    def degree(uid, step):
        arrow = f"-[:{step.relation}]->" if step.forward else f"<-[:{step.relation}]-"
        if (uid, step) not in known:
            cypher = f"MATCH (:UrbanKG {{uid: $uid}}){arrow}(n:{step.kind}) RETURN count(n)"
            known[uid, step] = town.database.read(cypher, uid=uid)[0][0]
        return known[uid, step]

    assert len(vocabulary.paths) > 200
    for number, row in enumerate(hiding):
        position = map(float, graph.nodes.loc[row, ["longitude", "latitude"]])
        scope = scope_of(view, roots[[number]], *position)
        for feature, value in zip(vocabulary.paths, computed[number], strict=True):
            match = paths_query(graph, feature, scope).split(" RETURN ")[0]
            paths = [p for (p,) in town.database.read(f"{match} RETURN [x IN nodes(path) | x.uid]")]
            expected = by_enumeration(feature, paths, graph, lift, degree)
            assert value == pytest.approx(expected, rel=1e-5, abs=1e-6, nan_ok=True), feature


def test_products_by_torch_equal_those_by_scipy_even_when_memory_runs_out(
    view, vocabulary, stores, monkeypatch
):
    def features():
        return PathFeatures(view.graph, vocabulary.paths, view.labels - 5)(view.stores(stores))

    def cramped(matrix, dense):
        if len(matrix.offsets) > 40:
            raise torch.OutOfMemoryError
        return multiply(matrix, dense)

    by_scipy, multiply = features(), SparseRows.__matmul__
    monkeypatch.setattr(products, "LARGE", 1)
    monkeypatch.setattr(SparseRows, "__matmul__", cramped)
    monkeypatch.setattr(sfe, "CHUNK", 7)
    np.testing.assert_allclose(features(), by_scipy, rtol=1e-6, atol=1e-9)


def test_manual_features_equal_their_definitions(view, vocabulary, stores):
    graph, inputs = view.graph, Featuriser(view, vocabulary)(view.stores(stores))
    nodes = graph.nodes.assign(region=view.region_of, store=view.is_store)
    nodes["function"] = graph.target("HAS_REGION_TYPE")[view.region_of]
    for number, row in enumerate(stores):
        site = nodes.loc[row]
        seen = nodes.drop(view.stores(np.array([row])).hidden.indices)
        seen["metres"] = np.linalg.norm(graph.xyz[seen.index] - graph.xyz[row], axis=1)
        here = seen[seen["region"] == site["region"]]
        places = here[here["kind"] == "Place"]
        prices = seen.query("kind == 'PriceObservation' and metres <= 2000")
        expected = [
            (here["kind"] == "Station").sum(),
            prices.nsmallest(5, "metres")["value"].mean(),
            seen[seen["store"] & (seen["function"] == site["function"])]["value"].mean(),
            np.nan_to_num(places["store"].mean()),
            places["value"].sum(),
        ]
        assert inputs.manual[number] == pytest.approx(expected, rel=1e-5, nan_ok=True)
        assert vocabulary.functions[inputs.function[number].argmax()] == graph.uid[site["function"]]


def test_region_types_in_a_model_are_those_in_the_graph(snapshot):
    graph = Graph(snapshot)
    stored = snapshot.edges.query("relation == 'HAS_REGION_TYPE'")
    assert (
        pd.Series(graph.target("HAS_REGION_TYPE"))[stored["start"]].tolist()
        == stored["end"].tolist()
    )
