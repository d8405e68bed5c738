"""Trains a crash model, and chooses its alert threshold on days that it had not seen."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.optimize import brentq

from urbankg.device import best_device
from urbankg.graphml.crashes.forecast import lacking, require_history
from urbankg.graphml.crashes.model import CrashModel
from urbankg.graphml.crashes.regions import Prior, Regions
from urbankg.graphml.crashes.results import CrashCard
from urbankg.graphml.crashes.risk import Risk, smoothed_rate
from urbankg.graphml.crashes.scores import Tally, f1
from urbankg.graphml.crashes.timeline import Timeline, date_of, day_of, faded
from urbankg.graphml.crashes.when import CONDITIONS, fit_when
from urbankg.graphml.crashes.where import LONG_DAYS, fit_where
from urbankg.graphml.cypher import relation_path
from urbankg.graphml.reasons import largest_first
from urbankg.graphml.snapshot import Snapshot
from urbankg.progress import Progress

VALIDATION_DAYS, HEAVY_NODES = 56, 5


def fit_prior(regions: Regions, timeline: Timeline, seed: int, progress: Progress) -> Prior:
    return regions.prior(faded(timeline.counts, LONG_DAYS)[-1], seed, progress)


def fit_risk(timeline: Timeline, regions: Regions, shares: np.ndarray) -> Risk:
    where = fit_where(timeline, shares, regions.neighbours, regions.table, regions.folds)
    return Risk(fit_when(timeline), where)


def last_days(timeline: Timeline) -> tuple[Timeline, pd.DatetimeIndex]:
    """The history without its last quarter or 8 weeks, and the hours of those."""
    held = timeline.days[-min(len(timeline.days) // 4, VALIDATION_DAYS) :]
    return timeline.between(-np.inf, held[0]), timeline.hours(held)


def train_crashes(
    snapshot: Snapshot, regions: Regions, timeline: Timeline, seed: int, progress: Progress
) -> tuple[CrashModel, Prior]:
    require_history(timeline)
    prior = fit_prior(regions, timeline, seed, progress)
    progress("Fitting the hours", 0, 1)
    earlier, hours = last_days(timeline)
    counts, day = timeline.happened(hours), day_of(hours)
    risk = fit_risk(earlier, regions, prior.shares)
    expected = risk.expected(timeline, hours, day, timeline.weather)
    risk = replace(risk, apart=_apart(expected, counts))
    chance, hit = risk.probability(expected), counts > 0
    ours, rate = Tally(chance, hit, day), Tally(smoothed_rate(earlier, hours), hit, day)
    risk = replace(fit_risk(timeline, regions, prior.shares), apart=risk.apart)

    year = timeline.hours(timeline.days[3:][-365:])
    terms, conditions = risk.when.terms(timeline, year, day_of(year), timeline.weather)
    topics = {name: topic for name, (topic, _) in CONDITIONS.items()} | {"hour": "hour of the week"}
    names = ["area", *map(relation_path, regions.vocabulary[1:]), "network"]
    present, uids = regions.nodes >= 0, snapshot.nodes["uid"].to_numpy()
    kinds = snapshot.nodes["kind"].to_numpy()[regions.nodes[present]]
    card = CrashCard(
        first_day=date_of(timeline.days[0]),
        last_day=date_of(timeline.days[-1]),
        days=len(timeline.days),
        crashes=int(timeline.counts.sum()),
        seed=seed,
        snapshot=snapshot.load,
        regions=snapshot.regions_digest,
        device=best_device().type,
        apart=risk.apart,
        threshold=(threshold := ours.best_threshold()),
        scores={
            "days": len(set(day)),
            "pr_auc": float(ours.scores()["pr_auc"]),
            "smoothed_rate_pr_auc": float(rate.scores()["pr_auc"]),
            "f1": f1(chance >= threshold, hit),
            "alerts_an_hour": float((chance >= threshold).sum() / len(hours)),
        },
        lacking=lacking(timeline, conditions),
        notes=timeline.notes,
        path_weights=largest_first(
            pd.DataFrame(prior.contributions.T).groupby(names).sum().abs().mean(axis=1)
        ),
        node_weights=largest_first(pd.Series(prior.node_weights[present]).groupby(kinds).mean()),
        time_weights=largest_first(terms.T.groupby(topics).sum().abs().mean(axis=1)),
    )
    heavy = [
        [
            (uids[nodes[slot]], float(weights[slot]))
            for slot in np.argsort(-weights)
            if nodes[slot] >= 0
        ][:HEAVY_NODES]
        for nodes, weights in zip(regions.nodes, prior.node_weights, strict=True)
    ]
    progress("Fitting the hours", 1, 1)
    return CrashModel(risk, card, regions.vocabulary, prior.contributions, heavy), prior


def _apart(expected: np.ndarray, counts: np.ndarray) -> float:
    """The factor under which as many hours have a crash as did, were the total foreseen."""
    if counts.max() < 2:
        return 1.0
    scaled, hits = expected.ravel() * (counts.sum() / expected.sum()), np.count_nonzero(counts)

    def excess(factor: float) -> float:
        return float(-np.expm1(-factor * scaled).sum(dtype=float) - hits)

    return brentq(excess, 0, 1, xtol=1e-4) if excess(1) > 0 else 1.0
