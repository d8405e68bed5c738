"""A model of visits or sales, set to work on a view of the graph."""

from dataclasses import replace
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np
import pandas as pd

from urbankg.graphml.graph import Roots
from urbankg.graphml.reasons import Term
from urbankg.graphml.sites.explain import Explainer
from urbankg.graphml.sites.features import Featuriser, Inputs
from urbankg.graphml.sites.lessons import MIN_STORES
from urbankg.graphml.sites.level import Stores
from urbankg.graphml.sites.model import SiteModel
from urbankg.graphml.sites.view import View

NETWORK_REASONS, NETWORK_NODES = 3, 5


class Verdicts(NamedTuple):
    """A row per site, on the log scale."""

    logs: np.ndarray
    bounds: np.ndarray
    """(sites, 2): an 80% range, or NaN."""
    baseline: np.ndarray
    network: np.ndarray
    terms: list[list[Term]]
    surroundings: np.ndarray
    """See `Similar`."""


class Judge(Protocol):
    """What a predictor needs of either kind of model. `traits` may have a `size` column."""

    def logs(self, roots: Roots, traits: pd.DataFrame) -> np.ndarray: ...

    def verdicts(self, roots: Roots, traits: pd.DataFrame, reasons: int) -> Verdicts: ...

    def surroundings(self, roots: Roots) -> np.ndarray: ...


def median_error(model: SiteModel, view: View) -> float | None:
    """Of log predictions for the view's stores, or for a few hundred of them."""
    rows = np.flatnonzero(view.is_example)
    if len(rows) < MIN_STORES:
        return None
    rows = rows[:: len(rows) // 500 + 1]
    inputs = Featuriser(view, model.vocabulary)(view.stores(rows))
    return float(np.median(view.labels[rows] - model.predict(inputs, Stores.of(view, rows))))


def following(model: SiteModel, view: View, trained_error: float | None) -> SiteModel:
    """The model on a later graph's scale, as when counts of visits have grown."""
    if trained_error is None or (error := median_error(model, view)) is None:
        return model
    intercept = model.level.intercept + error - trained_error
    return replace(model, level=replace(model.level, intercept=intercept))


class SiteJudge:
    def __init__(self, model: SiteModel, view: View) -> None:
        self._model, self._view = model, view
        self._features = Featuriser(view, model.vocabulary)
        self._importance = np.sqrt(np.abs(model.level.slope * model.effect.linear + model.own))

    def logs(self, roots: Roots, traits: pd.DataFrame) -> np.ndarray:
        stores = Stores.new(self._view, roots.brand, traits)
        return self._model.predict(self._features(roots), stores)

    def verdicts(self, roots: Roots, traits: pd.DataFrame, reasons: int) -> Verdicts:
        inputs, stores = self._features(roots), Stores.new(self._view, roots.brand, traits)
        parts, table = self._model.terms(inputs, stores), inputs.table
        return Verdicts(
            parts.total,
            self._model.range(parts.total, stores),
            parts.baseline,
            parts.network,
            self._explainer.terms(roots.region, table, parts.columns, reasons),
            self._model.scale(table) * self._importance,
        )

    def surroundings(self, roots: Roots) -> np.ndarray:
        return self._model.scale(self._features(roots).table) * self._importance

    def inside_network(self, root: Roots) -> tuple[list[Term], list[tuple[int, float]]]:
        """The topics that moved the network most, and its heaviest nodes with their weights."""
        inputs: Inputs = self._features(root)
        paths, (weights,) = self._model.effect.network_weights(inputs.scaled(self._model.scale))
        (terms,) = self._explainer.terms(root.region, inputs.table, paths, NETWORK_REASONS)
        slots = [slot for slot in np.argsort(-weights, kind="stable") if inputs.nodes[0, slot] >= 0]
        return terms, [(inputs.nodes[0, s], float(weights[s])) for s in slots[:NETWORK_NODES]]

    @cached_property
    def _explainer(self) -> Explainer:
        return Explainer(self._view, self._model.vocabulary.columns)
