"""Fits the openings model for one category, and checks it on stores that it never saw."""

import numpy as np

from urbankg.errors import InputError
from urbankg.graphml.openings.choice import fit_choices
from urbankg.graphml.openings.columns import context_features
from urbankg.graphml.openings.features import Features
from urbankg.graphml.openings.model import OpeningsModel, context_values
from urbankg.graphml.openings.places import Places
from urbankg.graphml.openings.spots import Spots
from urbankg.graphml.sites.view import View
from urbankg.progress import Progress
from urbankg.regions import RegionMap

MIN_STORES, HIDDEN_SHARE, SIMPLE_METRES = 10, 0.2, 300
TOP_SHARES = {"top_tenth": 0.1, "top_hundredth": 0.01}


def fit_openings(
    view: View, regions: RegionMap, seed: int, progress: Progress
) -> tuple[OpeningsModel, dict[str, float | int | None]]:
    """The scores are the shares of the hidden stores that lie on the best tenth and hundredth of
    the land, by the model and by the `simple` rule of most places within 300 m."""
    graph, stores = view.graph, np.flatnonzero(view.is_store)
    if len(stores) < MIN_STORES:
        raise InputError(
            f"The city has only {len(stores)} of the {MIN_STORES} places needed to learn where "
            f"{graph.nodes['name'][view.category]!r} opens. Choose a wider category, or add places."
        )
    places, spots, context = Places(graph), Spots.grid(view, regions), context_features(graph)
    hidden = np.random.default_rng(seed).permutation(stores)[: round(HIDDEN_SHARE * len(stores))]
    visible, values = places.mask.copy(), context_values(graph, context)
    visible[hidden] = False
    booster = fit_choices(
        places, values, spots, visible, seed=seed, progress=progress, focus=view.category
    )
    model = OpeningsModel(context, booster)

    cell, place, _ = graph.near(spots.roots, "Place", SIMPLE_METRES)
    rules = {
        "": model.utilities(Features(places, values, visible), spots.roots),
        "simple_": np.bincount(cell[visible[place]], minlength=len(spots.roots)),
    }
    scores: dict[str, float | int | None] = {"hidden_stores": len(hidden)}
    for name, share in TOP_SHARES.items():
        for rule, by_cell in rules.items():
            scores[rule + name] = share_on_top(by_cell, spots.chosen[hidden], share)
    return model, scores


def share_on_top(scores: np.ndarray, cells: np.ndarray, share: float) -> float:
    """How many of `cells` are in the best `share` of all, were ties broken at random."""
    order = np.sort(-scores)
    above, through = (np.searchsorted(order, -scores[cells], side) for side in ("left", "right"))
    return float(((share * len(scores) - above) / (through - above)).clip(0, 1).mean())
