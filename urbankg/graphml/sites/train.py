"""Trains a site model and writes its card: its settings and how well it scores."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from urbankg.device import best_device
from urbankg.errors import InputError, suggest
from urbankg.graphml.cypher import relation_path
from urbankg.graphml.graph import Graph, Roots
from urbankg.graphml.metrics import spearman
from urbankg.graphml.openings.fit import fit_openings
from urbankg.graphml.reasons import largest_first
from urbankg.graphml.sites.features import Featuriser
from urbankg.graphml.sites.fit import Fitted, borrow, fit_sites
from urbankg.graphml.sites.judge import median_error
from urbankg.graphml.sites.lessons import MIN_STORES
from urbankg.graphml.sites.level import TRAITS, Stores
from urbankg.graphml.sites.model import SiteModel
from urbankg.graphml.sites.presets import find_preset
from urbankg.graphml.sites.results import ModelCard
from urbankg.graphml.sites.trained import Trained, region_map
from urbankg.graphml.sites.view import View, find_category
from urbankg.graphml.snapshot import Snapshot
from urbankg.progress import Progress

RULE_METRES = 200
MEANINGS = {
    "visits": "expected visits",
    "sales": "expected sales",
    "openings": "how many times as likely as on an average spot such a store is to open here, "
    "which says nothing of how well it would do",
}
BORROWED = ", on the scale of the city that the model came from"


@dataclass(frozen=True)
class Training:
    """What to train. See `Sites.train`."""

    category: str
    target: str | None = None
    holdout_brand: str | None = None
    preset: str = "default"
    seed: int = 0
    start: str | None = None
    fine_tune: bool = True

    def __post_init__(self) -> None:
        find_preset(self.preset)
        if self.target and self.target not in MEANINGS:
            raise InputError(
                f"There is no target {self.target!r}. {suggest(self.target, MEANINGS)}"
            )
        if not 0 <= self.seed < 2**31:
            raise InputError(f"The seed must be between 0 and {2**31 - 1}.")
        if self.start and self.target == "openings":
            raise InputError("A model of openings cannot start from another. Drop --from.")
        if not self.fine_tune and not self.start:
            raise InputError("Name the model to use as it is, with --from.")

    def target_in(self, snapshot: Snapshot) -> str:
        """The stated one, or else the best that the city's data allows."""
        nodes, edges = snapshot.nodes, snapshot.edges
        category = find_category(nodes, snapshot.schema, self.category)
        stores = edges["start"][(edges["end"] == category) & (edges["relation"] == "IN_CATEGORY")]
        has_visits = nodes["value"][nodes["kind"] == "Place"].notna().any()
        if self.target:
            return self.target
        if nodes["sales"][stores].count() >= (MIN_STORES if has_visits else 1):
            return "sales"
        return "visits" if has_visits or self.start else "openings"

    def open_start(self) -> SiteModel | None:
        if not self.start:
            return None
        model = Trained.open(Path(self.start)).model
        if not isinstance(model, SiteModel):
            raise InputError(f"{self.start} is a model of openings, which suits only its own city.")
        return model


def train_sites(snapshot: Snapshot, training: Training, progress: Progress) -> Trained:
    view = View(snapshot, training.category, training.holdout_brand, training.target_in(snapshot))
    start, preset = training.open_start(), find_preset(training.preset)
    card: dict[str, Any] = asdict(training) | {
        "category": view.graph.names[view.category],
        "target": view.target,
        "meaning": MEANINGS[view.target],
        "holdout_brand": view.holdout.name if view.holdout else None,
        "settings": asdict(preset),
        "snapshot": snapshot.load,
        "regions": snapshot.regions_digest,
        "device": best_device().type,
        "stores": int(view.is_example.sum()),
        "places": 0,
        "elasticities": {},
        "median_error": None,
        "scores": {},
        "path_weights": {},
        "node_weights": {},
    }
    if view.target == "openings":
        model, scores = fit_openings(view, region_map(snapshot), training.seed, progress)
        counts = {"stores": int(view.is_store.sum()), "places": len(view.graph.members("Place"))}
        card |= counts | {"scores": scores, "settings": {}, "device": "cpu"}
        return Trained(model, ModelCard(**card), pd.DataFrame())
    if start and view.target == "visits" and (~np.isnan(view.labels)).sum() < MIN_STORES:
        card["meaning"] += BORROWED
        return Trained(borrow(view, start), ModelCard(**card), pd.DataFrame())
    fitted = fit_sites(
        view, preset, training.seed, progress, start=start, fine_tune=training.fine_tune
    )
    stores, level = store_table(view, fitted), fitted.model.level
    card |= weight_tables(view, fitted) | {
        "places": len(fitted.lessons.rows),
        "median_error": median_error(fitted.model, view),
        "elasticities": {n: e for n, e in zip(TRAITS, level.elasticities, strict=True) if e},
        "scores": _holdout_scores(view, fitted.model),
    }
    if len(stores) >= MIN_STORES:
        card["scores"]["validation_spearman"] = spearman(stores["score"], stores["actual"])
    return Trained(fitted.model, ModelCard(**card), stores)


def store_table(view: View, fitted: Fitted) -> pd.DataFrame:
    """The stores trained on, with what was expected of each, worst for its site first."""
    rows = np.flatnonzero(view.is_example)
    brands, nodes = view.brand_of[rows], view.graph.nodes.iloc[rows]
    low, high = np.expm1(fitted.model.range(fitted.validated, Stores.of(view, rows))).clip(min=0).T
    actual = nodes[view.column]
    table = nodes[["uid", "name"]].assign(
        brand=pd.Series(view.graph.names[brands], rows, "str").where(brands >= 0),
        **nodes[["longitude", "latitude"]],
        **nodes[list(TRAITS)].dropna(axis="columns", how="all"),
        actual=actual,
        score=np.expm1(fitted.validated).clip(min=0),
        low=low,
        high=high,
        ratio=np.exp(view.labels[rows] - fitted.validated),
        below_range=actual < low,
    )
    return table.sort_values("ratio", ignore_index=True)


def visits_nearby(graph: Graph, roots: Roots) -> np.ndarray:
    """The simple rule: the visits of all places near each root, added up."""
    root, place, _ = graph.near(roots, "Place", RULE_METRES)
    return np.bincount(root, np.nan_to_num(graph.value[place]), len(roots))


def weight_tables(view: View, fitted: Fitted) -> dict[str, dict[str, float]]:
    """The paper's two: `path_weights` and `node_weights`."""
    model, rows = fitted.model, fitted.lessons.rows
    chosen = np.flatnonzero(view.is_example[rows] | ~view.is_example.any())[:500]
    inputs = fitted.lessons.inputs.take(chosen)
    names = [c if isinstance(c, str) else relation_path(c) for c in model.vocabulary.columns]
    scaled = inputs.scaled(model.scale)
    network, _, node_weights = model.effect.network_weights(scaled)
    terms = model.terms(scaled, Stores.of(view, rows[chosen]), network)
    by_path = pd.DataFrame([*terms.columns.T, terms.network]).groupby([*names, "network"]).sum()
    present = inputs.nodes >= 0
    gates = pd.Series(node_weights[present])
    by_kind = gates.groupby(view.graph.kind[inputs.nodes[present]]).mean()
    return {
        "path_weights": largest_first(by_path.abs().mean(axis="columns")),
        "node_weights": largest_first(by_kind),
    }


def _holdout_scores(view: View, model: SiteModel) -> dict[str, float | int | None]:
    """The held-out stores, ranked by the model and by the simple rule."""
    if view.holdout is None or (stores := view.holdout.stores.dropna(subset=view.column)).empty:
        return {}
    roots, actual = view.sites(stores), stores[view.column].to_numpy()
    inputs = Featuriser(view, model.vocabulary)(roots)
    predicted = model.predict(inputs, Stores.new(view, roots.brand, stores["size"], stores["age"]))
    return {
        "holdout_stores": len(stores),
        "holdout_spearman": spearman(predicted, actual),
        "holdout_spearman_200m_rule": spearman(visits_nearby(view.graph, roots), actual),
    }
