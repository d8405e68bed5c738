"""Stores to test on, and the graph without them."""

from dataclasses import replace

import numpy as np
import pandas as pd

from urbankg.errors import InputError
from urbankg.graphml.sites.features import Featuriser, Inputs, Vocabulary
from urbankg.graphml.sites.folds import spatial_folds
from urbankg.graphml.sites.lessons import MIN_STORES, require_examples
from urbankg.graphml.sites.level import Stores
from urbankg.graphml.sites.model import SiteModel
from urbankg.graphml.sites.view import Holdout, View
from urbankg.graphml.snapshot import Snapshot

MIN_TESTED = 5


class Split:
    def __init__(self, snapshot: Snapshot, category: str, holdout: Holdout, target: str) -> None:
        self._snapshot, self._category, self._holdout = snapshot, category, holdout
        self.view = view = View(snapshot, category, holdout, target)
        self.stores = holdout.stores.dropna(subset=view.column)
        self.actual = self.stores[view.column].to_numpy()
        # A held-out brand is a newcomer. In a fold, a store's chain is known before it opens.
        brands = self.stores.get("brand", [None] * len(self.stores))
        brand = np.array([view.graph.row.get(uid, -1) for uid in brands], int)
        self.roots = replace(view.sites(self.stores), brand=brand)
        self.known = Stores.new(view, brand, self.stores["size"], self.stores["age"])

    def inputs(self, vocabulary: Vocabulary) -> Inputs:
        return Featuriser(self.view, vocabulary)(self.roots)

    def predict(self, model: SiteModel) -> np.ndarray:
        return model.predict(self.inputs(model.vocabulary), self.known)

    def with_stores(self, count: int, seed: int, *, others: bool = True) -> "Split":
        """As if only `count` training stores had labels and, without `others`, no other place.

        With one seed, a smaller count keeps a subset of a larger one's stores.
        """
        view = self.view
        kept = np.random.default_rng(seed).permutation(np.flatnonzero(view.is_example))[:count]
        unknown = view.is_example.copy() if others else view.graph.kind == "Place"
        unknown[kept] = False
        rows = self._snapshot.nodes["uid"].isin(view.graph.uid[unknown]).to_numpy()
        snapshot = self._snapshot.without_sales(rows)
        if view.target == "visits" or not others:
            snapshot = snapshot.without_visits(rows)
        return Split(snapshot, self._category, self._holdout, view.target)


def brand_split(snapshot: Snapshot, category: str, brand: str, target: str) -> Split:
    split = Split(snapshot, category, Holdout.find(snapshot, brand), target)
    if len(split.stores) < MIN_TESTED:
        raise InputError(
            f"{brand!r} has {len(split.stores)} stores with {target}, and a test needs "
            f"{MIN_TESTED}. Hold out a larger brand, or none to test on spatial folds."
        )
    return split


def fold_splits(
    snapshot: Snapshot, category: str, count: int, target: str, seed: int
) -> list[Split]:
    """Each lacks the category's stores in its blocks, with their duplicates and inner venues."""
    view = View(snapshot, category, None, target)
    require_examples(view)
    rows = np.flatnonzero(view.is_example)
    folds = spatial_folds(view, rows, count, seed)
    if len(rows) - np.bincount(folds).max() < MIN_STORES or len(set(folds)) < count:
        raise InputError(
            f"{category!r} has {len(rows)} stores with {target}: too few for {count} folds that "
            f"each leave {MIN_STORES} to train on. Try a wider category."
        )
    splits = []
    for fold in range(count):
        held = rows[folds == fold]
        stores = snapshot.nodes.iloc[held].assign(
            region=view.graph.uid[view.region_of[held]],
            brand=pd.Series(view.graph.uid[view.brand_of[held]], held).where(
                view.brand_of[held] >= 0
            ),
        )
        absent = snapshot.nodes.iloc[np.unique(view.stores(held).hidden.indices)]
        splits.append(Split(snapshot, category, Holdout(None, "a fold", stores, absent), target))
    return splits
