"""A model of visits or sales, set to work on a view of the graph."""

from dataclasses import replace
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike

from urbankg.graphml.graph import Roots
from urbankg.graphml.reasons import Term
from urbankg.graphml.sites.explain import Explainer
from urbankg.graphml.sites.features import Featuriser, Inputs
from urbankg.graphml.sites.lessons import MIN_STORES
from urbankg.graphml.sites.level import Stores
from urbankg.graphml.sites.model import SiteModel
from urbankg.graphml.sites.threads import threads_for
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


class Inside(NamedTuple):
    """Of the network, for one site."""

    terms: list[Term]
    """The topics that moved it most."""
    nodes: list[tuple[int, float]]
    """Its heaviest, with their weights."""


class Judge(Protocol):
    """What a predictor needs of either kind of model. A `size` may be NaN."""

    def logs(self, roots: Roots, size: ArrayLike) -> np.ndarray: ...

    def verdicts(self, roots: Roots, size: ArrayLike, reasons: int) -> Verdicts: ...

    def explained(
        self, root: Roots, size: ArrayLike, reasons: int
    ) -> tuple[Verdicts, Inside | None]: ...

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

    def logs(self, roots: Roots, size: ArrayLike = np.nan) -> np.ndarray:
        return self._model.predict(self._features(roots), Stores.new(self._view, roots.brand, size))

    def verdicts(self, roots: Roots, size: ArrayLike, reasons: int) -> Verdicts:
        inputs = self._features(roots)
        scaled = inputs.scaled(self._model.scale)
        with threads_for(len(roots)):
            network = self._model.effect.network(scaled)
            return self._verdicts(roots, size, reasons, inputs, scaled, network)

    def explained(self, root: Roots, size: ArrayLike, reasons: int) -> tuple[Verdicts, Inside]:
        inputs = self._features(root)
        scaled = inputs.scaled(self._model.scale)
        with threads_for(len(root)):
            network, paths, (weights,) = self._model.effect.network_weights(scaled)
            verdict = self._verdicts(root, size, reasons, inputs, scaled, network)
        (terms,) = self._explainer.terms(root.region, inputs.table, paths, NETWORK_REASONS)
        slots = [slot for slot in np.argsort(-weights, kind="stable") if inputs.nodes[0, slot] >= 0]
        nodes = [(inputs.nodes[0, slot], float(weights[slot])) for slot in slots[:NETWORK_NODES]]
        return verdict, Inside(terms, nodes)

    def surroundings(self, roots: Roots) -> np.ndarray:
        return self._model.scale(self._features(roots).table) * self._importance

    def _verdicts(
        self,
        roots: Roots,
        size: ArrayLike,
        reasons: int,
        inputs: Inputs,
        scaled: Inputs,
        network: np.ndarray,
    ) -> Verdicts:
        stores = Stores.new(self._view, roots.brand, size)
        parts = self._model.terms(scaled, stores, network)
        logs = parts.total
        return Verdicts(
            logs,
            self._model.range(logs, stores),
            parts.baseline,
            parts.network,
            self._explainer.terms(roots.region, inputs.table, parts.columns, reasons),
            scaled.table * self._importance,
        )

    @cached_property
    def _explainer(self) -> Explainer:
        return Explainer(self._view, self._model.vocabulary.columns)
