"""Subgraphs and receptive fields against plain searches, and under renumbered nodes."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse.csgraph import shortest_path

from urbankg.demo.simulate import CATEGORY
from urbankg.graphml.network import UKGNN
from urbankg.graphml.scale import Scale
from urbankg.graphml.seeds import GAMMA, NEAREST_OTHERS, NEAREST_PLACES
from urbankg.graphml.sites.features import Featuriser
from urbankg.graphml.sites.view import View
from urbankg.graphml.subgraphs import FIELD_SIZE
from urbankg.graphml.training import run_networks
from urbankg.graphml.vocabulary import located_kinds


def test_a_subgraph_is_the_nearest_nodes_and_what_they_lead_to(view, vocabulary, stores, inputs):
    graph, relations = view.graph, vocabulary.alphabet.relations
    stated = {
        (s, name, e)
        for name in relations[1:]
        for s, e in zip(*graph.matrix(name).nonzero(), strict=True)
    }
    for row, nodes, edges in zip(stores, inputs.nodes, inputs.edges, strict=True):
        metres = np.linalg.norm(graph.xyz - graph.xyz[row], axis=1)
        metres[view.stores(np.array([row])).hidden.indices] = np.inf
        near = set()
        for kind in located_kinds(graph):
            found = sorted(
                (n for n in graph.members(kind) if metres[n] <= GAMMA), key=metres.__getitem__
            )
            near |= set(found[: NEAREST_PLACES if kind == "Place" else NEAREST_OTHERS])
        own = {(-1, "IN_REGION", view.region_of[row]), (-1, "HAS_CATEGORY", view.category)}
        own |= {(-1, "NEAR", node) for node in near}
        members = {end for *_, end in own}
        for _ in range(2):
            members |= {
                e
                for s, name, e in stated
                if s in members and name not in ("HAS_NEIGHBOUR_REGION", "ENDS_AT")
            }

        present = set(nodes[nodes >= 0])
        assert present == members or (present < members and nodes[-1] >= 0)  # Cut only when full
        induced = {edge for edge in stated if edge[0] in present and edge[2] in present}
        joined = {(nodes[s], relations[r], nodes[e]) for s, r, e in edges if s >= 0}
        assert joined == own | induced or (own < joined < own | induced and edges[-1, 0] >= 0)


def test_a_field_is_the_nodes_fewest_steps_away_nearest_first(inputs):
    for tokens, numbers, edges, fields in zip(
        inputs.tokens, inputs.numbers, inputs.edges, inputs.fields, strict=True
    ):
        size = (tokens > 0).sum()
        joined = np.zeros((size, size))
        joined[edges[edges[:, 0] >= 0, 0], edges[edges[:, 0] >= 0, 2]] = 1
        steps, closeness = shortest_path(joined, directed=False), np.append(2, numbers[1:size, 0])
        assert closeness[fields[:, 0]].tolist() == sorted(closeness, reverse=True)[: len(fields)]
        for field in fields:
            keys = list(zip(steps[field[0]], -closeness, strict=True))
            assert [keys[slot] for slot in field if slot >= 0] == sorted(keys)[:FIELD_SIZE]


@settings(max_examples=4)
@given(seed=st.integers(0, 1_000))
def test_nothing_depends_on_how_nodes_are_numbered(snapshot, vocabulary, seed):
    # Places' positions are coarsened, so that many nodes tie in distance.
    coarse = snapshot.nodes.round({"longitude": 3, "latitude": 3})
    snapshot = replace(snapshot, nodes=coarse.where(coarse["kind"] == "Place", snapshot.nodes))
    order = np.random.default_rng(seed).permutation(len(snapshot.nodes))
    new, edges = order.argsort(), snapshot.edges.sample(frac=1, random_state=seed)
    shuffled = replace(
        snapshot,
        nodes=snapshot.nodes.iloc[order].reset_index(drop=True),
        edges=edges.assign(start=new[edges["start"]], end=new[edges["end"]]),
    )
    before, after = (View(graph, CATEGORY, None) for graph in (snapshot, shuffled))
    rows = np.flatnonzero(before.is_store)
    first = Featuriser(before, vocabulary)(before.stores(rows))
    second = Featuriser(after, vocabulary)(after.stores(new[rows]))

    for name in ("tokens", "edges", "fields"):
        assert (getattr(first, name) == getattr(second, name)).all()
    network, cpu = UKGNN(vocabulary.shape, dropout=0), torch.device("cpu")
    scale = Scale.fit(first.table, np.ones(first.table.shape[1], bool))
    outputs = [
        run_networks(
            [network], part._replace(manual=first.manual).scaled(scale).batch(cpu)
        ).tolist()
        for part in (first, second)
    ]
    assert outputs[0] == pytest.approx(outputs[1], abs=1e-5)
