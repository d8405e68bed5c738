"""The paper's baselines for crashes, and XGBoost without the graph.

They read a region's features and an hour's state: its time of day, whether it is a day of rest, and
whether it is wet. The states are few, so each is predicted once. They learn from as many hours with
a crash as without, and their odds are then set back to the true ones.
"""

from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd
import xgboost
from scipy.spatial.distance import cdist
from scipy.special import expit
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import MinMaxScaler
from sklearn.svm import SVC

from urbankg.graphml.crashes.regions import MANUAL, Regions
from urbankg.graphml.crashes.timeline import Timeline
from urbankg.graphml.graph import Graph

SAMPLE, SVC_SAMPLE, COMPONENTS, HUFF_METRES = 60_000, 2_000, 12, 500.0
Chances = Callable[[pd.DatetimeIndex], np.ndarray]


def baselines(
    graph: Graph, regions: Regions, network: np.ndarray, history: Timeline, seed: int
) -> Iterator[tuple[str, Chances]]:
    """`network` is the UKG-NN's share for each region, which stands for its GCNN and s-GGNN."""
    rng, count = np.random.default_rng(seed), history.regions

    def states(hours: pd.DatetimeIndex) -> np.ndarray:
        wet = history.weather["precipitation"].reindex(hours).to_numpy() >= 0.1
        return history.slots(hours) + 48 * wet

    hours = history.hours(history.days[-730:])
    hits = np.unique(np.dot(np.column_stack(history.by_hour(hours)), [count, 1]))
    misses = np.setdiff1d(rng.integers(len(hours) * count, size=min(len(hits), SAMPLE)), hits)
    cells = np.concatenate([rng.permutation(hits)[: len(misses)], misses])
    order = rng.permutation(len(cells))
    label, (hour, region) = order < len(cells) - len(misses), np.divmod(cells[order], count)
    state, odds = states(hours)[hour], np.log(len(hits) / (len(hours) * count - len(hits)))

    angle = np.arange(96) % 24 * np.pi / 12
    times = np.column_stack(
        [
            np.sin(angle),
            np.cos(angle),
            np.sin(2 * angle),
            np.cos(2 * angle),
            np.arange(96) // 24 % 2,
            np.arange(96) // 48,
        ]
    )

    def chances(
        by_region: np.ndarray, score: Callable[[np.ndarray, np.ndarray], np.ndarray]
    ) -> Chances:
        """`score` gets the rows to learn from and all rows, and gives the log odds of all."""
        scaled = MinMaxScaler((-1, 1)).fit_transform(by_region)
        rows = np.column_stack([np.tile(scaled, (96, 1)), times.repeat(count, axis=0)])
        table = expit(score(rows[state * count + region], rows) + odds).reshape(96, count)
        return lambda asked: table.astype(np.float32)[states(asked)]

    def logistic(train: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return LogisticRegression().fit(train, label[: len(train)]).decision_function(rows)

    def forest(train: np.ndarray, rows: np.ndarray) -> np.ndarray:
        votes = RandomForestClassifier(10, random_state=seed).fit(train, label).predict_proba(rows)
        return np.log((votes[:, 1] + 0.1) / (votes[:, 0] + 0.1))

    def svc(train: np.ndarray, rows: np.ndarray) -> np.ndarray:
        fitted = SVC(C=1.5, gamma=0.2).fit(train[:SVC_SAMPLE], label[:SVC_SAMPLE])
        margins = fitted.decision_function(rows)[:, None]
        return logistic(margins[state * count + region], margins)

    def boosted(train: np.ndarray, rows: np.ndarray) -> np.ndarray:
        trees = xgboost.XGBClassifier(
            n_estimators=200,
            learning_rate=0.05,
            max_depth=4,
            min_child_weight=20,
            random_state=seed,
        )
        return trees.fit(train, label).predict(rows, output_margin=True)

    manual = regions.table[:, : len(MANUAL)]
    paths = PCA(min(COMPONENTS, *regions.table.shape), random_state=seed).fit_transform(
        regions.table
    )
    by_graph = np.column_stack([manual, paths, np.log(network)])
    yield "Random forest", chances(by_graph, forest)
    yield "SVC", chances(by_graph, svc)
    activity, variety = _activity(graph)
    xyz = graph.xyz[graph.members("Region")]
    gravity = np.log1p(np.exp(-cdist(xyz, xyz) / HUFF_METRES) @ activity)
    yield "Huff", chances(np.column_stack([manual[:, 0], gravity]), logistic)
    yield "Geo-Spotting", chances(np.column_stack([manual, np.log1p(activity), variety]), logistic)
    record = np.log1p(history.counts.sum(axis=0))
    yield "XGBoost without the graph", chances(np.column_stack([manual, record]), boosted)


def _activity(graph: Graph) -> tuple[np.ndarray, np.ndarray]:
    """For each region: its places, stations and junctions, and the entropy of its categories."""
    inside = graph.matrix("IN_REGION").T.tocsr()[graph.members("Region")]
    counts = (inside @ graph.matrix("HAS_CATEGORY"))[:, graph.members("Category")].toarray()
    shares = counts / counts.sum(axis=1, keepdims=True).clip(min=1)
    things = inside @ np.isin(graph.kind, ["Place", "Station", "Junction"]).astype(float)
    return things, -(shares * np.log(shares.clip(min=1e-9))).sum(axis=1)
