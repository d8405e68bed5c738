"""What a site does for a store of any kind, in spreads of that kind's log visits.

It is the sum of two parts. One is the paper's model: a UKG-NN for each fold, then XGBoost on their
out-of-fold outputs. The other is a ridge regression on the same features, which is steadier where
visits are noisy.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import xgboost

from urbankg.device import best_device
from urbankg.graphml.boosting import grow_trees
from urbankg.graphml.network import UKGNN
from urbankg.graphml.scale import Scale
from urbankg.graphml.sites.features import Inputs, Vocabulary
from urbankg.graphml.sites.lessons import Lessons
from urbankg.graphml.sites.presets import Preset
from urbankg.graphml.training import fit_network, run_networks, weigh_networks
from urbankg.graphml.vocabulary import Feature
from urbankg.progress import Progress

RIDGE = 1_000.0
"""The penalty is this plus the number of places."""


class Parts(NamedTuple):
    """Three estimates of the effect."""

    network: np.ndarray
    boosted: np.ndarray
    linear: np.ndarray

    def blend(self, linear_share: float) -> np.ndarray:
        return linear_share * self.linear + (1 - linear_share) * self.boosted


@dataclass(frozen=True)
class Effect:
    networks: list[UKGNN]
    """One for each fold. Their mean stands in for the out-of-fold output that XGBoost learnt on."""
    booster: xgboost.Booster
    linear: np.ndarray
    blind: np.ndarray
    """The ridge again without the neighbours' visits, for use in a city that lacks them."""

    def network(self, scaled: Inputs) -> np.ndarray:
        return run_networks(self.networks, scaled.batch(best_device()))

    def parts(self, scaled: Inputs) -> Parts:
        network = self.network(scaled)
        boosted = self.booster.inplace_predict(np.column_stack([scaled.table, network]))
        return Parts(network, boosted, scaled.table @ self.linear)

    def contributions(self, scaled: Inputs, network: np.ndarray, linear_share: float) -> np.ndarray:
        """For each column, the network's output, and the bias. They add up to the blend."""
        table = xgboost.DMatrix(np.column_stack([scaled.table, network]))
        terms = (1 - linear_share) * self.booster.predict(table, pred_contribs=True)
        terms[:, :-2] += linear_share * scaled.table * self.linear
        return terms

    def network_weights(self, scaled: Inputs) -> list[np.ndarray]:
        """The networks' mean output, and their weights on paths and nodes. See `UKGNN.weights`."""
        return weigh_networks(self.networks, scaled.batch(best_device()))


def ridge(table: np.ndarray, target: np.ndarray, weight: np.ndarray, penalty: float) -> np.ndarray:
    weighted = (table.T * weight).astype(table.dtype)
    gram = (weighted @ table).astype(float) + penalty * np.eye(table.shape[1])
    return np.linalg.solve(gram, weighted @ target.astype(table.dtype)).astype(np.float32)


def fit_effect(
    lessons: Lessons,
    vocabulary: Vocabulary,
    scale: Scale,
    preset: Preset,
    *,
    start: Effect | None,
    seed: int,
    progress: Progress,
) -> tuple[Effect, Parts]:
    """The effect, and each place's parts as learnt without its fold. `start` is fine-tuned."""
    scaled, folds, weight = lessons.inputs.scaled(scale), lessons.folds, lessons.weight
    # Kin are compared among themselves, so that a chain's being all downtown is not held against
    # downtown.
    within, everything = scaled.table - lessons.of_kin(scaled.table), folds >= 0
    prior = start.linear if start else np.zeros(within.shape[1], np.float32)

    def linear(part: np.ndarray) -> np.ndarray:
        rest = lessons.excess[part] - within[part] @ prior
        return prior + ridge(within[part], rest, weight[part], RIDGE + part.sum())

    coefficients = linear(everything)
    target = lessons.excess + lessons.of_kin(scaled.table @ coefficients)
    networks, network = _fit_networks(
        scaled, target, lessons, vocabulary, preset, start, seed, progress
    )

    table = np.column_stack([scaled.table, network])
    settings = {**preset.boosting, "seed": seed}
    for brake in ("min_child_weight", "lambda"):  # In a small town they would stop every split.
        full = float(preset.boosting.get(brake, 1))
        settings[brake] = full if start else min(full, len(folds) / 20)
    settings["monotone_constraints"] = str((*map(_direction, vocabulary.columns), 1))

    def boost(part: np.ndarray) -> xgboost.Booster:
        data = xgboost.QuantileDMatrix(table[part], target[part], weight=weight[part], max_bin=64)
        trees = preset.trees // 4 if start else preset.trees
        return grow_trees(settings, data, trees, xgb_model=start.booster if start else None)

    unseen = Parts(network, np.zeros(len(folds)), np.zeros(len(folds)))
    for fold in np.unique(folds):
        progress("Boosting", int(fold), preset.folds + 1)
        held = folds == fold
        unseen.boosted[held] = boost(~held).inplace_predict(table[held])
        unseen.linear[held] = scaled.table[held] @ linear(~held)
    booster = boost(everything)
    progress("Boosting", preset.folds + 1, preset.folds + 1)
    blind = ridge(within * ~vocabulary.reads_visits, lessons.excess, weight, RIDGE + len(folds))
    return Effect(networks, booster, coefficients, blind), unseen


def _fit_networks(
    scaled: Inputs,
    target: np.ndarray,
    lessons: Lessons,
    vocabulary: Vocabulary,
    preset: Preset,
    start: Effect | None,
    seed: int,
    progress: Progress,
) -> tuple[list[UKGNN], np.ndarray]:
    batch, networks = scaled.batch(best_device()), []
    out_of_fold = np.zeros(len(target), np.float32)
    for fold in np.unique(lessons.folds).tolist():

        def report(share: float, fold: int = fold) -> None:
            progress("Training networks", round(100 * (fold + share)), 100 * preset.folds)

        held = lessons.folds == fold
        network = fit_network(
            batch.where(~held),
            target[~held],
            lessons.weight[~held],
            shape=vocabulary.shape,
            recipe=preset.recipe,
            start=start.networks[fold % len(start.networks)] if start else None,
            seed=seed + fold,
            report=report,
        )
        out_of_fold[held] = run_networks([network], batch.where(held))
        networks.append(network)
    return networks, out_of_fold


def _direction(column: Feature | str) -> int:
    """Busier neighbours may only raise the trees' prediction.

    Next-door stores differ mainly in that each lacks its own visits from its sums. Left free, trees
    read a store's visits back from that gap, and learn nothing that holds for a new site.
    """
    if isinstance(column, str):
        return int(column in ("category_popularity", "area_popularity"))
    if column.route.kind != "Place" or column.measure == "count":
        return 0
    return -1 if column.measure == "weak" else 1
