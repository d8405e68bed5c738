"""The paper's eight baselines, with its settings, and the simple ones that it lacks."""

import warnings
from collections.abc import Iterator

import numpy as np
import xgboost
from scipy import sparse
from scipy.stats import entropy, rankdata
from sklearn.ensemble import GradientBoostingRegressor, RandomForestRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import Lasso, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.svm import SVC, SVR

from urbankg.graphml.graph import Roots, links
from urbankg.graphml.sites.evaluation.splits import Split
from urbankg.graphml.sites.features import Inputs, Vocabulary, training_inputs
from urbankg.graphml.sites.fit import Fitted
from urbankg.graphml.sites.folds import spatial_folds
from urbankg.graphml.sites.level import Stores
from urbankg.graphml.sites.train import RULE_METRES, visits_nearby
from urbankg.graphml.sites.view import View
from urbankg.graphml.vocabulary import path_vocabulary
from urbankg.graphml.whatif.huff import Huff

NO_GRAPH = "XGBoost without the graph"
Predictions = Iterator[tuple[str, np.ndarray]]


def paper_baselines(split: Split, paper: Fitted, seed: int) -> Predictions:
    """They read the manual and SFE features, and the output of `paper`'s network, which stands for
    its GCNN and s-GGNN. Huff's model and Geo-Spotting have inputs of their own."""
    view, model, rows = split.view, paper.model, paper.lessons.rows
    inputs, tested = paper.lessons.inputs, split.inputs(model.vocabulary)
    network = model.effect.parts(tested.scaled(model.scale)).network
    train, test = (
        np.column_stack([model.scale(part.table), output, _known(part, stores)])
        for part, output, stores in (
            (inputs, paper.parts.network, Stores.of(view, rows)),
            (tested, network, split.known),
        )
    )
    scaler, labels = MinMaxScaler((-1, 1)).fit(train), view.labels[rows]
    train, test = scaler.transform(train), scaler.transform(test)
    regressors = {
        "Lasso": Lasso(alpha=0.01),
        "Random forest": RandomForestRegressor(10, random_state=seed),
        "Gradient boosting": GradientBoostingRegressor(n_estimators=100, random_state=seed),
        "SVR": SVR(C=1.0, gamma=0.1),
    }
    for name, regressor in regressors.items():
        with warnings.catch_warnings(category=ConvergenceWarning, action="ignore"):
            regressor.fit(train, labels)
        yield name, regressor.predict(test)
    is_high = rankdata(labels, "ordinal") > len(labels) / 2
    yield "SVC", SVC(C=1.5, gamma=0.2).fit(train, is_high).decision_function(test)
    grades = (rankdata(labels, "min") - 1) * 5 // len(labels)
    # Normalised gradients would be too small to pay for any split at the paper's `gamma`.
    ranker = xgboost.XGBRanker(
        n_estimators=100,
        learning_rate=0.1,
        gamma=1.0,
        lambdarank_normalization=False,
        random_state=seed,
    )
    yield "LambdaMART", ranker.fit(train, grades, qid=np.zeros(len(rows))).predict(test)
    yield "Huff", Huff.fit(view).log_visits(split.roots)
    yield "Geo-Spotting", _geo_spotting(view, rows, split.roots)


def simple_baselines(split: Split, seed: int) -> Predictions:
    yield (
        "Random order",
        np.random.default_rng([seed, split.stores.index[0]]).random(len(split.roots)),
    )
    yield f"Visits within {RULE_METRES} m", visits_nearby(split.view.graph, split.roots)
    yield NO_GRAPH, without_graph(split, seed)
    if split.view.target == "visits":
        yield f"{NO_GRAPH}, on all places", without_graph(split, seed, all_places=True)


def without_graph(split: Split, seed: int, *, all_places: bool = False) -> np.ndarray:
    """XGBoost on the manual features, and on counts and totals of things within each radius."""
    view = split.view
    radial = [
        feature
        for feature in path_vocabulary(view.graph)
        if feature.route.radius and not feature.tail and feature.measure in ("count", "total")
    ]
    whole = Vocabulary.of(view)
    vocabulary = Vocabulary(radial, whole.alphabet, whole.functions)
    rows = np.flatnonzero(~np.isnan(view.labels) if all_places else view.is_example)
    inputs, tested = (
        training_inputs(view, vocabulary, rows, spatial_folds(view, rows, 4, seed)),
        split.inputs(vocabulary),
    )
    trees = xgboost.XGBRegressor(
        n_estimators=200,
        learning_rate=0.03,
        max_depth=4,
        subsample=0.7,
        colsample_bytree=0.5,
        random_state=seed,
    )
    trees.fit(
        np.column_stack([inputs.table, _known(inputs, Stores.of(view, rows))]), view.labels[rows]
    )
    return trees.predict(np.column_stack([tested.table, _known(tested, split.known)]))


def _known(inputs: Inputs, stores: Stores) -> np.ndarray:
    """What our model knows of a store beside its site, which the baselines are told too."""
    return np.column_stack([inputs.usual, np.nan_to_num(stores.traits)])


def _geo_spotting(view: View, rows: np.ndarray, sites: Roots) -> np.ndarray:
    """Karamshuk et al. (2013), less the features that need people's moves between places: density,
    entropy, competitiveness, Jensen's quality and area popularity within 200 m, in a ridge."""
    graph, places = view.graph, view.graph.members("Place")
    kinds, kind = np.unique(view.category_of[places], return_inverse=True)
    kind_of = links(places, kind, (graph.size, len(kinds)))

    def around(roots: Roots) -> np.ndarray:
        root, place, _ = graph.near(roots, "Place", RULE_METRES)
        return sparse.csr_array(links(root, place, roots.hidden.shape) @ kind_of).toarray()

    stores = view.stores(rows)
    usual, city = around(stores).mean(axis=0), kind_of.sum(axis=0) / len(places)
    attraction = np.log((usual + 0.01) / (usual.sum() * city + 0.01))

    def features(roots: Roots) -> np.ndarray:
        counts = around(roots)
        density = counts.sum(axis=1)
        columns = [
            np.log1p(density),
            entropy(counts + 1e-9, axis=1) * (density > 0),
            -counts[:, kinds == view.category].sum(axis=1) / density.clip(min=1),
            np.arcsinh((counts - usual) @ attraction),
            np.log1p(visits_nearby(graph, roots)),
        ]
        return np.column_stack(columns)

    model = make_pipeline(StandardScaler(), Ridge()).fit(features(stores), view.labels[rows])
    return model.predict(features(sites))
