"""Trains every method on every split and seed, and gathers their scores."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from urbankg.errors import InputError
from urbankg.graphml.metrics import Bootstrap, spearman
from urbankg.graphml.reasons import FindPaths, largest_first
from urbankg.graphml.sites.evaluation.baselines import NO_GRAPH, paper_baselines, simple_baselines
from urbankg.graphml.sites.evaluation.checks import by_hour, deletions
from urbankg.graphml.sites.evaluation.results import Evaluation, Faithfulness, HourScores, Row
from urbankg.graphml.sites.evaluation.splits import Split, brand_split, fold_splits
from urbankg.graphml.sites.evaluation.studies import (
    OURS,
    ablation,
    curve_point,
    curve_shares,
    transfer,
)
from urbankg.graphml.sites.fit import Fitted, fit_sites
from urbankg.graphml.sites.presets import PRESETS
from urbankg.graphml.sites.train import Training, weight_tables
from urbankg.graphml.snapshot import Snapshot
from urbankg.progress import Progress, silent

MAX_FOLDS, MAX_SEEDS = 20, 10
EXPLAINED_SITES = 60
Study = str | float
"""A table's name, or a share of the training stores."""


@dataclass
class _Findings:
    predictions: dict[tuple[Study, str], dict[int, list[np.ndarray]]] = field(
        default_factory=lambda: defaultdict(lambda: defaultdict(list))
    )
    """By study and method, then by seed, an array for each split."""
    covered: list[np.ndarray] = field(default_factory=list)
    stores: list[pd.DataFrame] = field(default_factory=list)
    moves: list[pd.DataFrame] = field(default_factory=list)
    hours: list[pd.DataFrame] = field(default_factory=list)
    weights: list[dict[str, dict[str, float]]] = field(default_factory=list)

    def add(self, study: Study, seed: int, methods: Iterable[tuple[str, np.ndarray]]) -> None:
        for name, predicted in methods:
            self.predictions[study, name][seed].append(predicted)

    def inspect(self, split: Split, fitted: Fitted, find: FindPaths, sites: int) -> None:
        logs = split.predict(fitted.model)
        low, high = np.expm1(fitted.model.range(logs, split.known)).clip(min=0).T
        about = split.stores[["uid", "name", "longitude", "latitude"]]
        score = np.expm1(logs).clip(min=0)
        self.stores.append(about.assign(actual=split.actual, score=score, low=low, high=high))
        self.moves.append(deletions(split, fitted.model, find, sites))
        self.hours.append(by_hour(split, logs))
        self.weights.append(weight_tables(split.view, fitted))


def evaluate_sites(
    snapshot: Snapshot,
    training: Training,
    *,
    folds: int,
    seeds: int,
    quick: bool,
    city: str,
    simulated: bool,
    find: FindPaths,
    progress: Progress,
) -> Evaluation:
    """`quick` leaves out the ablation and the learning curve."""
    if not (2 <= folds <= MAX_FOLDS and 1 <= seeds <= MAX_SEEDS):
        raise InputError(f"Ask for 2 to {MAX_FOLDS} folds, and 1 to {MAX_SEEDS} seeds.")
    splits, found = _splits(snapshot, training, folds), _Findings()
    preset, start = PRESETS[training.preset], training.open_start()
    shares = [] if quick else curve_shares(splits)
    runs = [
        (seed, split) for seed in range(training.seed, training.seed + seeds) for split in splits
    ]
    for number, (seed, split) in enumerate(runs):

        def report(share: float, number: int = number) -> None:
            progress("Evaluating", round(100 * (number + share)), 100 * len(runs))

        report(0)
        fitted = fit_sites(split.view, preset, seed, silent)
        logs = split.predict(fitted.model)
        low, high = fitted.model.range(logs, split.known).T
        found.covered.append((low <= np.log1p(split.actual)) & (np.log1p(split.actual) <= high))
        if seed == training.seed:
            found.inspect(split, fitted, find, EXPLAINED_SITES // len(splits))
        paper = fit_sites(split.view, PRESETS["paper"], seed, silent)
        steps: list[tuple[Study, Iterable[tuple[str, np.ndarray]]]] = [
            (
                "comparison",
                [(OURS, logs), ("UKG-NN, the paper's settings", split.predict(paper.model))],
            ),
            ("comparison", paper_baselines(split, paper, seed)),
            ("comparison", simple_baselines(split, seed)),
            ("ablation", () if quick else ablation(split, fitted, preset, seed)),
            *((share, curve_point(split, share, preset, seed)) for share in shares),
            ("transfer", transfer(split, start, preset, seed) if start else ()),
        ]
        for step, (study, methods) in enumerate(steps, 1):
            report(step / (len(steps) + 1))
            found.add(study, seed, methods)
    progress("Evaluating", 1, 1)

    stores, view = pd.concat(found.stores), splits[0].view
    table = _scorer(found, stores["actual"].to_numpy())
    curve = [row for share in [*shares, 1.0] for row in table(share)] if shares else []
    behind = [r.share for r in curve if r.method == OURS and r.difference["spearman"].value < 0]
    return Evaluation(
        city=city,
        simulated=simulated,
        category=view.graph.names[view.category],
        target=view.target,
        holdout_brand=view.holdout.name if view.holdout and training.holdout_brand else None,
        folds=None if training.holdout_brand else folds,
        preset=training.preset,
        seeds=list(dict(runs)),
        training_stores=round(np.mean([split.view.is_example.sum() for split in splits])),
        comparison=table("comparison"),
        ablation=table("ablation"),
        learning_curve=curve,
        share_to_match=next(
            (r.share for r in curve if all((r.share or 0) > (b or 0) for b in behind)), None
        ),
        transfer=table("transfer"),
        coverage=float(np.concatenate(found.covered).mean()),
        faithfulness=_faithfulness(pd.concat(found.moves)),
        hours=_hour_scores(pd.concat(found.hours)),
        **{name: _mean([w[name] for w in found.weights]) for name in found.weights[0]},
        stores=stores.astype(object).where(stores.notna(), None).to_dict("records"),
    )


def _splits(snapshot: Snapshot, training: Training, folds: int) -> list[Split]:
    target = training.target_in(snapshot)
    if target == "openings":
        raise InputError(
            "An evaluation needs visits or sales. For a model of where stores open, "
            "`urbankg sites train` reports how well it finds hidden stores."
        )
    if training.holdout_brand:
        return [brand_split(snapshot, training.category, training.holdout_brand, target)]
    return fold_splits(snapshot, training.category, folds, target, training.seed)


def _scorer(found: _Findings, actual: np.ndarray) -> Callable[[Study], list[Row]]:
    bootstrap = Bootstrap(actual)
    pooled = {
        key: [np.concatenate(parts) for parts in by_seed.values()]
        for key, by_seed in found.predictions.items()
    }
    pooled |= {(1.0, name): pooled["comparison", name] for name in (OURS, NO_GRAPH)}
    draws = {key: bootstrap.draws(predictions) for key, predictions in pooled.items()}

    def row(study: Study, name: str) -> Row:
        share = None if isinstance(study, str) else study
        own, reference = draws[study, name], draws["comparison", NO_GRAPH if share else OURS]
        error = float(np.abs(pooled[study, name] - np.log1p(actual)).mean()) if share else None
        return Row(
            name, bootstrap.estimates(own), bootstrap.estimates(own - reference), error, share
        )

    return lambda study: [row(*key) for key in pooled if key[0] == study]


def _faithfulness(moves: pd.DataFrame) -> Faithfulness:
    more = float((moves["top"] > moves["random"]).mean())
    return Faithfulness(sites=len(moves), top_moves_more=more, **moves.mean().to_dict())


def _hour_scores(stores: pd.DataFrame) -> HourScores | None:
    if stores.empty:
        return None
    losses = stores[["loss", "category_loss"]].sum() / stores["visits"].sum()
    evening = [
        spearman(stores[n].to_numpy(), stores["evening"].to_numpy()) for n in ("by_hour", "all_day")
    ]
    return HourScores(len(stores), *losses.tolist(), *evening)


def _mean(tables: list[dict[str, float]]) -> dict[str, float]:
    return largest_first(pd.DataFrame(tables).mean())
