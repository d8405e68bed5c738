"""What a site model learns from: places, their inputs, and how each does for its kind."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from urbankg.errors import InputError
from urbankg.graphml.sites.features import Inputs, Vocabulary, training_inputs
from urbankg.graphml.sites.folds import spatial_folds
from urbankg.graphml.sites.level import Stores, fit_level
from urbankg.graphml.sites.presets import Preset
from urbankg.graphml.sites.usual import BRAND_PRIOR, CATEGORY_PRIOR
from urbankg.graphml.sites.view import View

MIN_STORES, LEAST_SALES = 10, 10
MAX_OTHER_PLACES = 30_000
"""Beyond this many, the other categories' places are sampled."""
EXTREME = 2.0
"""In spreads. Beyond it lie duplicates, new openings and landmarks, which no site explains."""


@dataclass(frozen=True)
class Lessons:
    """A row for each place."""

    rows: np.ndarray
    folds: np.ndarray
    inputs: Inputs
    kin: np.ndarray
    """The place's chain, or else its category."""
    excess: np.ndarray
    """How far it does above its kin, in their spread. So a bakery can teach about cafés."""
    weight: np.ndarray
    spread: float
    """That of the category's own stores, on the log scale."""

    @classmethod
    def of(cls, view: View, vocabulary: Vocabulary, preset: Preset, seed: int) -> "Lessons":
        rows = _training_rows(view, preset, seed)
        folds = spatial_folds(view, rows, preset.folds, seed)
        inputs = training_inputs(view, vocabulary, rows, folds)
        brand, own = view.brand_of[rows], view.is_example[rows]
        kin, excess = np.where(brand >= 0, brand, view.category_of[rows]), view.visits[rows]
        excess = excess - inputs.usual
        if view.target == "sales" and own.any():
            stores = Stores.of(view, rows[own])
            excess[own] = view.labels[rows[own]] - fit_level(stores, view.labels[rows[own]])(stores)
            kin = kin + own * view.graph.size
        squares = pd.Series(excess**2).groupby(kin)
        prior = CATEGORY_PRIOR * max(np.mean(excess**2), 1e-6)
        spread = np.sqrt(
            (squares.transform("sum") + prior) / (squares.transform("size") + CATEGORY_PRIOR)
        ).to_numpy()
        # Each level of the hierarchy that a place shares with the category adds to its weight.
        members, lineage = view.graph.matrix("IN_CATEGORY"), view.lineage
        weight = 1 + preset.kin_weight * members[rows][:, lineage].sum(axis=1)
        weight *= np.where(brand >= 0, preset.chain_weight, 1.0)
        return cls(
            rows,
            folds,
            inputs,
            kin,
            (excess / spread).clip(-EXTREME, EXTREME),
            weight / weight.mean(),
            float(np.std(excess[own | (own.sum() < MIN_STORES)])),
        )

    def of_kin(self, values: np.ndarray) -> np.ndarray:
        """For each place, the mean of `values` over its kin, drawn towards zero if they are few."""
        groups = pd.DataFrame(values).groupby(self.kin)
        sizes = groups[0].transform("size").to_numpy(values.dtype)[:, None]
        return (groups.transform("sum").to_numpy() / (sizes + BRAND_PRIOR)).reshape(values.shape)


def require_examples(view: View) -> None:
    stores, what = np.flatnonzero(view.is_example), view.target
    if np.isnan(view.labels).all():
        raise InputError(
            f"No place has {what} to learn from. Map a column with `columns = "
            f'{{ {what} = "..." }}` '
            "in the source of places, and build again."
        )
    if len(np.unique(view.graph.xyz[stores].round(-1), axis=0)) < MIN_STORES:
        names = view.graph.nodes["name"][view.lineage].tolist()
        wider = [
            name for name in names[1:] if name != view.graph.schema.classes["OtherPlace"].plural
        ]
        advice = f"a wider category such as {wider[0]!r}" if wider else "another category"
        if view.target == "visits":
            advice += ", start from another city's model (--from), or use --target openings"
        raise InputError(
            f"{names[0]!r} has too few stores with {what} to learn from: {len(stores)}"
            f"{f' without {view.holdout.name}' if view.holdout else ''}, where at least "
            f"{MIN_STORES} at different addresses are needed. Add stores, or train on {advice}."
        )
    if what == "sales" and (typical := np.expm1(np.median(view.labels[stores]))) < LEAST_SALES:
        raise InputError(
            f"A typical store has sales of {typical:.3g}, which is too small a number for the "
            "model's log(1 + sales). If they are millions or thousands, write them out in full."
        )
    if np.ptp(view.labels[stores]) == 0:
        raise InputError(
            f"All these stores have the same {what}, so there is nothing to learn. Check that "
            "column."
        )


def _training_rows(view: View, preset: Preset, seed: int) -> np.ndarray:
    others = np.flatnonzero(~np.isnan(view.visits) & ~view.is_example)
    others = np.random.default_rng(seed).permutation(others)
    others = others[: MAX_OTHER_PLACES * preset.all_categories]
    return np.union1d(np.flatnonzero(view.is_example), others)
