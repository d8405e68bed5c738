"""What the graph alone says of each region's crashes: UKG-NN and XGBoost, as for sites.

Every region is predicted by models that never saw its district, so the result holds for districts
with no history too, and a region's own record can be weighed against it.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
import xgboost

from urbankg.device import best_device
from urbankg.graphml.boosting import grow_trees
from urbankg.graphml.crashes.bayes import block_folds
from urbankg.graphml.graph import Graph
from urbankg.graphml.network import BRANCHES, UKGNN, Batch, Shape
from urbankg.graphml.scale import Scale
from urbankg.graphml.sfe import PathFeatures
from urbankg.graphml.subgraphs import Alphabet, Extractor
from urbankg.graphml.training import Recipe, fit_network, run_networks, weigh_networks
from urbankg.graphml.vocabulary import Feature, Route, Step, Tail, path_vocabulary
from urbankg.progress import Progress

DISTRICT_METRES, TREES = 3_000, 200
_BOOSTING = {
    "objective": "count:poisson",
    "eta": 0.04,
    "max_depth": 3,
    "subsample": 0.7,
    "colsample_bynode": 0.2,
    "max_delta_step": 0.7,
    "max_bin": 32,
}
AREA = Feature(Route("Region"))
"""It stands for the region's size."""
_INSIDE = {
    kind: Route(kind, steps=(Step("IN_REGION", False, kind),)) for kind in ("Station", "Place")
}
MANUAL = (AREA, Feature(_INSIDE["Station"]), Feature(_INSIDE["Place"], "total"))
"""The paper's, beside the region's function: transit and area popularity."""


def region_vocabulary(graph: Graph) -> list[Feature]:
    """MANUAL first. Regions are bounded by roads, so those are reached along their borders."""
    roads = Route("RoadSegment", steps=(Step("BORDERS", False, "RoadSegment"),))
    classes = [
        Tail("HAS_ROAD_CLASS", "RoadClass", uid) for uid in graph.uid[graph.members("RoadClass")]
    ]
    paths = [
        feature
        for feature in path_vocabulary(graph)
        if feature.measure in ("count", "total", "typical") and not feature.route.alike
        if feature.route.radius in (0, 300, 1000) and feature not in MANUAL
    ]
    along = [Feature(roads, m, tail) for tail in (None, *classes) for m in ("count", "total")]
    return [*MANUAL, *paths, *along * bool(classes)]


class Prior(NamedTuple):
    shares: np.ndarray
    """From the mean of the network's and the trees' logs."""
    network_shares: np.ndarray
    """The same without boosting."""
    contributions: np.ndarray
    """(regions, features and then the network): TreeSHAP, on the log scale."""
    node_weights: np.ndarray
    """(regions, slots), in the s-GGNN."""


@dataclass(frozen=True)
class Regions:
    """The regions' features, in the graph's order."""

    vocabulary: list[Feature]
    table: np.ndarray
    """Scaled."""
    nodes: np.ndarray
    batch: Batch
    shape: Shape
    areas: np.ndarray
    folds: np.ndarray
    neighbours: np.ndarray

    @classmethod
    def of(cls, graph: Graph, areas: np.ndarray) -> "Regions":
        roots, vocabulary, alphabet = (
            graph.roots("Region"),
            region_vocabulary(graph),
            Alphabet.of(graph),
        )
        no_anchors = np.full(graph.size, np.nan)
        raw = PathFeatures(graph, vocabulary, no_anchors)(roots)
        raw[:, 0] = areas
        table = Scale.fit(raw, np.ones(raw.shape[1], bool))(raw)
        function = graph.target("HAS_REGION_TYPE")[roots.region]
        function = (function[:, None] == np.unique(function)).astype(np.float32)
        nodes, *subgraphs = Extractor(graph, alphabet)(roots, no_anchors)
        parts = table, table[:, : len(MANUAL)], function, *subgraphs
        sizes = vocabulary, MANUAL, function.T, alphabet.tokens, alphabet.relations
        adjacent = graph.matrix("HAS_NEIGHBOUR_REGION")[roots.region][:, roots.region]
        return cls(
            vocabulary,
            table,
            nodes,
            Batch(
                *(torch.from_numpy(np.ascontiguousarray(part)).to(best_device()) for part in parts)
            ),
            Shape(*map(len, sizes)),
            areas,
            block_folds(roots.xyz, DISTRICT_METRES),
            np.array(adjacent.nonzero()),
        )

    def prior(
        self,
        counts: np.ndarray,
        seed: int,
        progress: Progress,
        branches: tuple[str, ...] = BRANCHES,
    ) -> Prior:
        """Learn from each region's `counts` of crashes."""
        size = np.sqrt(self.areas)
        margin = np.log(size * counts.sum() / size.sum())
        held_out = [
            held for held in self.folds == np.unique(self.folds)[:, None] if counts[~held].any()
        ]
        network, node_weights = np.zeros(len(counts)), np.zeros(self.nodes.shape, np.float32)
        for number, held in enumerate(held_out):
            progress("Training networks", number, len(held_out))
            fitted = self._network(counts, margin, ~held, seed + number, branches)
            if branches == BRANCHES:
                network[held], _, node_weights[held] = weigh_networks(
                    [fitted], self.batch.where(held)
                )
            else:
                network[held] = run_networks([fitted], self.batch.where(held))
        progress("Training networks", len(held_out), len(held_out))

        read = np.arange(len(self.vocabulary)) < (np.inf if "sfe" in branches else len(MANUAL))
        table = np.column_stack([self.table * read, network])
        logs, contributions = margin.copy(), np.zeros(table.shape, np.float32)
        for held in held_out:
            data = xgboost.DMatrix(table[~held], counts[~held], base_margin=margin[~held])
            # A leaf must hold a few regions' worth of crashes, however long the history.
            brakes = {"min_child_weight": 3 * counts.mean() + 5, "lambda": 3 * counts.mean() + 5}
            trees = grow_trees(_BOOSTING | brakes | {"seed": seed}, data, TREES)
            terms = trees.predict(
                xgboost.DMatrix(table[held], base_margin=margin[held]), pred_contribs=True
            )
            logs[held], contributions[held] = terms.sum(axis=1), terms[:, :-1]
        contributions[:, -1] += network - network.mean()
        contributions /= 2
        contributions[:, 0] += margin - margin.mean()
        blend = _shares((logs + margin + network) / 2)
        return Prior(blend, _shares(margin + network), contributions, node_weights)

    def _network(
        self,
        counts: np.ndarray,
        margin: np.ndarray,
        rows: np.ndarray,
        seed: int,
        branches: tuple[str, ...],
    ) -> UKGNN:
        recipe = Recipe(6, 64, dropout=0.2, learning_rate=3e-3, min_steps=120, branches=branches)
        return fit_network(
            self.batch.where(rows),
            (np.log(counts + 0.5 + 0.05 * np.exp(margin)) - margin)[rows],
            np.ones(rows.sum()),
            shape=self.shape,
            recipe=recipe,
            seed=seed,
            report=lambda _: None,
        )


def _shares(logs: np.ndarray) -> np.ndarray:
    return np.exp(logs) / np.exp(logs).sum()
