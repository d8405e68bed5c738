"""Fits a site model: an effect that all categories teach, then the category's own level."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.optimize import nnls

from urbankg.graphml.network import BRANCHES
from urbankg.graphml.scale import Scale
from urbankg.graphml.sites.effect import Parts, fit_effect, ridge
from urbankg.graphml.sites.features import Featuriser, Vocabulary
from urbankg.graphml.sites.lessons import MIN_STORES, Lessons, require_examples
from urbankg.graphml.sites.level import Level, Stores, fit_level
from urbankg.graphml.sites.model import SiteModel
from urbankg.graphml.sites.presets import Preset
from urbankg.graphml.sites.ranges import Range
from urbankg.graphml.sites.view import View
from urbankg.progress import Progress

OWN_PENALTIES = (np.inf, 3_000.0, 300.0)
"""For what the category's stores teach beyond the shared effect, from nothing to most."""
WORTH = 0.97
"""A lower penalty must cut the out-of-fold error to this share."""
SCALE_PLACES = 4_000
MIN_FOR_RANGES = 20
"""With fewer stores than this, the ranges are taken from the errors on all places."""


class Fitted(NamedTuple):
    model: SiteModel
    lessons: Lessons
    parts: Parts
    """Each place's effect, as learnt without its block of the city."""
    validated: np.ndarray
    """The same for the log visits or sales of the category's stores."""


def fit_sites(
    view: View,
    preset: Preset,
    seed: int,
    progress: Progress,
    *,
    start: SiteModel | None = None,
    fine_tune: bool = True,
) -> Fitted:
    """`start` is another city's model. Unless it is fine-tuned, only its scale and level change."""
    if not start or view.target == "sales":
        require_examples(view)
    start = start and borrow(view, start)
    progress("Computing features", 0, 1)
    vocabulary = start.vocabulary if start else Vocabulary.of(view)
    lessons = Lessons.of(view, vocabulary, preset, seed)
    progress("Computing features", 1, 1)
    readable = vocabulary.readable(view, preset.recipe.branches)
    scale = start.scale if start else Scale.fit(lessons.inputs.table, readable)
    scaled = lessons.inputs.scaled(scale)
    if start and not (fine_tune and len(lessons.rows) >= MIN_STORES):
        effect, parts, share = start.effect, start.effect.parts(scaled), start.linear_share
    else:
        shared = start.effect if start else None
        effect, parts = fit_effect(
            lessons, vocabulary, scale, preset, start=shared, seed=seed, progress=progress
        )
        share = start.linear_share if start else _linear_share(lessons, parts, preset)
    penalties = OWN_PENALTIES if fine_tune and preset.all_categories else OWN_PENALTIES[:1]
    level, own, validated = fit_category(view, lessons, scaled.table, parts.blend(share), penalties)
    ranges = _ranges(view, lessons, level, validated, parts.blend(share))
    model = SiteModel(vocabulary, scale, effect, share, level, own, ranges)
    return Fitted(model, lessons, parts, validated)


def _linear_share(lessons: Lessons, unseen: Parts, preset: Preset) -> float:
    """Less than the preset's where the trees are clearly better, as they are on clean data."""
    parts = np.column_stack([unseen.linear, unseen.boosted])
    (linear, boosted), _ = nnls(parts - lessons.of_kin(parts), lessons.excess)
    earned = float(linear / (linear + boosted)) if boosted else 1.0
    return min(preset.linear_share, 2 * earned)


def borrow(view: View, start: SiteModel) -> SiteModel:
    """Another city's model, scaled to a sample of this city's places. It needs no labels."""
    vocabulary = start.vocabulary.in_city(view)
    rows = np.random.default_rng(0).permutation(view.graph.members("Place"))[:SCALE_PLACES]
    table = Featuriser(view, vocabulary)(view.stores(rows)).table
    model = replace(
        start,
        vocabulary=vocabulary,
        scale=Scale.fit(table, vocabulary.readable(view, BRANCHES)),
        level=replace(start.level, brands={}),
    )
    if view.knows_visits:
        return model
    effect = replace(start.effect, linear=start.effect.blind)
    return replace(model, effect=effect, linear_share=1.0, own=np.zeros_like(start.own))


def fit_category(
    view: View,
    lessons: Lessons,
    table: np.ndarray,
    effect: np.ndarray,
    penalties: tuple[float, ...] = OWN_PENALTIES[:1],
) -> tuple[Level, np.ndarray, np.ndarray]:
    """The level, the category's own weights on `table`, and its stores' out-of-fold predictions."""
    own = view.is_example[lessons.rows]
    rows, folds, table, effects = lessons.rows[own], lessons.folds[own], table[own], effect[own]
    stores, labels = Stores.of(view, rows), view.labels[rows]
    prior = {"slope": lessons.spread, "intercept": view.usual_label}

    def fit(part: np.ndarray, penalty: float) -> tuple[Level, np.ndarray]:
        level = fit_level(stores[part], labels[part], effects[part], **prior)
        if penalty == np.inf or part.sum() < MIN_STORES:
            return level, np.zeros(table.shape[1], np.float32)
        centre, errors = table[part].mean(axis=0), labels[part] - level(stores[part], effects[part])
        weights = ridge(table[part] - centre, errors, np.ones(part.sum()), penalty)
        return fit_level(
            stores[part], (labels - table @ weights)[part], effects[part], **prior
        ), weights

    def validate(penalty: float) -> np.ndarray:
        predicted = np.zeros(len(rows))
        for held in folds == np.unique(folds)[:, None]:
            level, weights = fit(~held, penalty)
            predicted[held] = level(stores[held], effects[held]) + table[held] @ weights
        return predicted

    tried = list(map(validate, penalties))
    best = int(np.argmin([np.abs(labels - p).sum() / WORTH**n for n, p in enumerate(tried)]))
    level, weights = fit(folds >= 0, penalties[best])
    if view.target == "visits":
        others = lessons.rows[~own]
        centred = replace(
            level, intercept=level.intercept + float(np.sum(table @ weights) / max(len(rows), 1))
        )
        chains = centred.with_chains(Stores.of(view, others), view.labels[others], effect[~own])
        level = replace(level, brands=chains.brands)
    return level, weights, tried[best]


def _ranges(
    view: View, lessons: Lessons, level: Level, validated: np.ndarray, effect: np.ndarray
) -> dict[str, Range]:
    """For a known chain's branch, and for any other store."""
    rows = lessons.rows[view.is_example[lessons.rows]]
    labels, chain = view.labels[rows], level.of_brand(Stores.of(view, rows))
    if len(rows) < MIN_FOR_RANGES and view.target == "visits":
        errors = lessons.spread * (lessons.excess - effect + lessons.of_kin(effect))
        newcomer = Range.fit(np.zeros(len(errors)), errors)
    else:
        newcomer = Range.fit(validated - chain, labels)
    enough = (chain != 0).sum() >= MIN_FOR_RANGES
    branch = Range.fit(validated[chain != 0], labels[chain != 0]) if enough else newcomer
    return {"newcomer": newcomer, "branch": branch}
