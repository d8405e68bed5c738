"""A choice model: boosted trees that pick a hidden place's spot from sampled alternatives.

The loss is a conditional logit's, with McFadden's correction for the chance of each alternative
being drawn, so that exp(score) is in proportion to the chance of an opening.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import xgboost
from scipy.special import softmax

from urbankg.graphml.boosting import grow_trees
from urbankg.graphml.openings.features import Features
from urbankg.graphml.openings.places import Places
from urbankg.graphml.openings.spots import Spots
from urbankg.graphml.sfe import PathFeatures
from urbankg.progress import Progress

FOLDS, ALTERNATIVES, TREES = 8, 24, 150
MAX_ROUNDS, ENOUGH = 4, 20_000
"""The folds are drawn again and again, until they have given enough examples."""
POOL = 2_000
"""A fold's alternatives come from this many draws, which bounds the spots to be described."""
MIN_CHAIN = 3
PER_TARGET, MAX_OPENINGS, MAX_FOCUS = 30, 15_000, 3_000
"""The most examples a round takes: of one brand or category, of them all, and of the focus."""
BOOSTING = {
    "max_depth": 7,
    "eta": 0.06,
    "min_child_weight": 10,
    "reg_lambda": 20,
    "colsample_bynode": 0.2,
    "max_bin": 64,
    "base_score": 0,
}


def fit_choices(
    places: Places,
    context: PathFeatures,
    spots: Spots,
    visible: np.ndarray,
    *,
    seed: int,
    progress: Progress,
    focus: int | None = None,
) -> xgboost.Booster:
    """Hides each fold of the visible places in turn. The category `focus` gets more examples."""
    rng, stage = np.random.default_rng(seed), "Learning where places open"
    folds = list(_folds(places, visible, focus, rng))
    tables, chances, steps = [], [], len(folds) + 1
    for number, (known, batch) in enumerate(folds):
        progress(stage, number, steps)
        # Busy spots are drawn most, because they are the hard ones to tell apart.
        chance = np.bincount(spots.chosen[known], minlength=len(spots.roots)).astype(float)
        chance += max(chance.sum(), 1) / 3 / len(chance)
        pool = rng.choice(len(chance), POOL, p=chance / chance.sum())
        others = rng.choice(pool, (len(batch), ALTERNATIVES - 1))
        offered = np.column_stack([spots.chosen[batch["place"]], others])
        rows, spot = np.unique(offered.ravel(), return_inverse=True)
        brand, category = (batch[c].to_numpy().repeat(ALTERNATIVES) for c in ("brand", "category"))
        features = Features(places, context, known)
        tables.append(features.pairs(spots.roots[rows], spot, brand, category))
        chances.append(chance[offered])
    progress(stage, steps - 1, steps)
    booster = _boost(np.vstack(tables), np.log(np.vstack(chances)), seed)
    progress(stage, steps, steps)
    return booster


def _folds(
    places: Places, visible: np.ndarray, focus: int | None, rng: np.random.Generator
) -> Iterator[tuple[np.ndarray, pd.DataFrame]]:
    """Which nodes stay known, and the openings among those that do not."""
    for rounds in range(1, MAX_ROUNDS + 1):
        openings = _openings(places, visible, focus, rng)
        fold = rng.permutation(len(visible)) % FOLDS
        for number, batch in openings.groupby(fold[openings["place"]]):
            yield visible & (fold != number), batch
        if rounds * len(openings) >= ENOUGH:
            return


def _openings(
    places: Places, visible: np.ndarray, focus: int | None, rng: np.random.Generator
) -> pd.DataFrame:
    """Examples to learn from: a chain's places with their brand, and others with -1."""
    rows = rng.permutation(np.flatnonzero(visible))
    table = pd.DataFrame(
        {"place": rows, "brand": places.brand[rows], "category": places.category[rows]}
    )
    table.loc[table.groupby("brand")["place"].transform("size") < MIN_CHAIN, "brand"] = -1
    target = table["brand"].where(table["brand"] >= 0, table["category"])
    general = table.groupby(target).head(PER_TARGET).head(MAX_OPENINGS)
    if focus is None:
        return general
    is_store = places.graph.matrix("IN_CATEGORY")[:, [focus]].toarray().ravel() > 0
    stores = table[is_store[rows]].head(MAX_FOCUS).assign(category=focus)
    chains = stores[stores["brand"] >= 0].groupby("brand").head(PER_TARGET)
    return pd.concat([general[~is_store[general["place"]]], chains, stores.assign(brand=-1)])


def _boost(table: np.ndarray, log_chance: np.ndarray, seed: int) -> xgboost.Booster:
    """`log_chance` is (openings, alternatives), and the first alternative was the one chosen."""
    chosen = np.arange(ALTERNATIVES) == 0

    def objective(scores: np.ndarray, _: xgboost.DMatrix) -> tuple[np.ndarray, np.ndarray]:
        share = softmax(scores.reshape(log_chance.shape) - log_chance, axis=1)
        return (share - chosen).ravel(), (share * (1 - share)).ravel()

    data = xgboost.QuantileDMatrix(table, max_bin=int(BOOSTING["max_bin"]))
    return grow_trees(BOOSTING | {"seed": seed}, data, TREES, obj=objective)
