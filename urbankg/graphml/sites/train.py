"""Trains a site model and writes its card: its settings, its ranges and how well it scores."""

import hashlib
from dataclasses import asdict

import numpy as np
import pandas as pd

from urbankg.errors import InputError, suggest
from urbankg.graphml.cypher import relation_path
from urbankg.graphml.metrics import spearman
from urbankg.graphml.sites.features import Featuriser
from urbankg.graphml.sites.fit import Fitted, fit_sites
from urbankg.graphml.sites.model import SiteModel
from urbankg.graphml.sites.presets import PRESETS
from urbankg.graphml.sites.results import ModelCard
from urbankg.graphml.sites.view import View
from urbankg.graphml.snapshot import Snapshot
from urbankg.graphml.training import best_device
from urbankg.progress import Progress

RULE_METRES = 200
MIN_FOR_RANGES = 30
"""With fewer stores than this, the ranges are taken from the errors on all places."""


def train_sites(
    snapshot: Snapshot,
    category: str,
    *,
    holdout_brand: str | None,
    preset: str,
    seed: int,
    progress: Progress,
) -> tuple[SiteModel, ModelCard]:
    if preset not in PRESETS:
        raise InputError(f"There is no preset {preset!r}. {suggest(preset, PRESETS)}")
    if not 0 <= seed < 2**31:
        raise InputError(f"The seed must be between 0 and {2**31 - 1}.")
    view = View(snapshot, category, holdout_brand)
    fitted = fit_sites(view, PRESETS[preset], seed, progress)
    labels, is_store = view.labels[fitted.rows], view.is_store[fitted.rows]
    errors = (labels - fitted.validated)[is_store | (is_store.sum() < MIN_FOR_RANGES)]
    low, high = np.quantile(errors, [0.1, 0.9])
    path_weights, node_weights = _weights(view, fitted)
    card = ModelCard(
        category=view.graph.nodes["name"][view.category],
        holdout_brand=view.holdout.name if view.holdout else None,
        seed=seed,
        preset=preset,
        settings=asdict(PRESETS[preset]),
        snapshot=snapshot.load,
        regions=regions_digest(snapshot),
        device=best_device().type,
        stores=int(is_store.sum()),
        places=len(labels),
        range_offsets=[min(float(low), 0.0), max(float(high), 0.0)],
        scores={
            "validation_spearman": spearman(fitted.validated[is_store], labels[is_store]),
            **_holdout_scores(view, fitted.model),
        },
        path_weights=path_weights,
        node_weights=node_weights,
    )
    return fitted.model, card


def regions_digest(snapshot: Snapshot) -> str:
    shapes = snapshot.nodes["wkt"][snapshot.nodes["kind"] == "Region"]
    return hashlib.sha256("".join(shapes).encode()).hexdigest()


def _holdout_scores(view: View, model: SiteModel) -> dict[str, float | int | None]:
    """The held-out stores, ranked by the model and by the visits of all places near each."""
    if view.holdout is None or (stores := view.holdout.stores.dropna(subset="value")).empty:
        return {}
    roots, visits = view.sites(stores), stores["value"].to_numpy()
    root, place, _ = view.graph.within(roots.xyz, "Place", RULE_METRES)
    nearby = np.bincount(root, np.nan_to_num(view.graph.value[place]), len(roots))
    return {
        "holdout_stores": len(stores),
        "holdout_spearman": spearman(
            model.predict(Featuriser(view, model.vocabulary)(roots)), visits
        ),
        "holdout_spearman_200m_rule": spearman(nearby, visits),
    }


def _weights(view: View, fitted: Fitted) -> tuple[dict[str, float], dict[str, float]]:
    model = fitted.model
    inputs = fitted.inputs.take(np.flatnonzero(view.is_store[fitted.rows])[:500])
    names = [c if isinstance(c, str) else relation_path(c) for c in model.vocabulary.columns]
    by_path = pd.DataFrame(model.contributions(model.table(inputs))[:, :-1].T).groupby(names).sum()
    present = inputs.nodes >= 0
    gates = pd.Series(model.network_weights(inputs)[1][present])
    by_kind = gates.groupby(view.graph.kind[inputs.nodes[present]]).mean()
    paths, nodes = (
        weights.astype(float).sort_values(ascending=False).round(4).to_dict()
        for weights in (by_path.abs().mean(axis="columns"), by_kind)
    )
    return paths, nodes
