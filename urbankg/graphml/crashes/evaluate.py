"""Tests the crash model on the last weeks, in every region and hour, beside other methods."""

from collections.abc import Iterator
from dataclasses import asdict, replace
from functools import partial

import numpy as np
import pandas as pd

from urbankg.errors import InputError
from urbankg.graphml.crashes.baselines import Chances, baselines
from urbankg.graphml.crashes.forecast import MIN_CRASHES, MIN_DAYS
from urbankg.graphml.crashes.regions import Prior, Regions
from urbankg.graphml.crashes.results import CrashEvaluation, CrashRow
from urbankg.graphml.crashes.risk import Risk, smoothed_rate
from urbankg.graphml.crashes.scores import Tally, estimates, f1
from urbankg.graphml.crashes.timeline import Timeline, date_of, day_of
from urbankg.graphml.crashes.train import fit_prior, fit_risk, last_days, train_crashes
from urbankg.graphml.graph import Graph
from urbankg.graphml.snapshot import Snapshot
from urbankg.progress import Progress, silent

OURS, RATE = "urbankg", "Smoothed rate"
TEST_DAYS, CURVE_WEEKS, PAPER_HOURS = 56, (2, 4, 8, 26), (9, 10, 18, 19)
SHARES = np.linspace(0, 1, 51)


class _Test:
    """Scores chances for the tested hours. The validation hours before them set the threshold."""

    def __init__(self, timeline: Timeline, days: np.ndarray, validation: pd.DatetimeIndex) -> None:
        self.hours, self._validation = timeline.hours(days), validation
        self.hit, self._earlier = (timeline.happened(h) > 0 for h in (self.hours, validation))
        self.tallies: dict[str, Tally] = {}

    def row(
        self, name: str, chances: Chances, reference: str, threshold: float | None = None
    ) -> CrashRow:
        chance = chances(self.hours)
        tally = self.tallies[name] = Tally(chance, self.hit, day_of(self.hours))
        draws, scores = tally.draws, {}
        ratio = draws[["pr_auc"]] / self.tallies[reference].draws[["pr_auc"]].clip(lower=1e-12)
        if threshold is not None:
            parts = {"all": self.hours.hour >= 0} | {
                f"{h}:00": self.hours.hour == h for h in PAPER_HOURS
            }
            scores = {
                at: f1(chance[part] >= threshold, self.hit[part]) for at, part in parts.items()
            }
        return CrashRow(name, estimates(draws), estimates(ratio)["pr_auc"], scores)

    def threshold(self, chances: Chances) -> float:
        hours = self._validation
        return Tally(chances(hours), self._earlier, day_of(hours)).best_threshold()


def evaluate_crashes(
    snapshot: Snapshot,
    regions: Regions,
    timeline: Timeline,
    *,
    seed: int,
    quick: bool,
    city: str,
    simulated: bool,
    progress: Progress,
) -> CrashEvaluation:
    """`quick` leaves out the ablation and the learning curve."""
    if len(timeline.days) < 2 * MIN_DAYS:
        raise InputError(
            f"There is too little history: an evaluation needs {2 * MIN_DAYS} whole days of "
            f"crashes, "
            f"and there are {len(timeline.days)}."
        )
    tested = timeline.days[-min(len(timeline.days) // 3, TEST_DAYS) :]
    history = timeline.between(-np.inf, tested[0])
    model, prior = train_crashes(snapshot, regions, history, seed, progress)
    risk, threshold = model.risk, model.card.threshold
    test = _Test(timeline, tested, last_days(history)[1])

    def ours(fitted: Risk, known: Timeline, weather: pd.DataFrame, alone: bool = False) -> Chances:
        """Each day is forecast at its midnight, from the crashes that `known` has by then."""

        def chances(hours: pd.DatetimeIndex) -> np.ndarray:
            issue = day_of(hours).clip(max=known.days[-1] + 1)
            return fitted.probability(
                fitted.expected(known, hours, issue, weather, by_graph_alone=alone)
            )

        return chances

    progress("Scoring the baselines", 0, 1)
    rate, none = partial(smoothed_rate, history), timeline.weather[:0]
    comparison = [
        test.row(RATE, rate, RATE, test.threshold(rate)),
        test.row(OURS, ours(risk, timeline, timeline.weather), RATE, threshold),
        test.row(f"{OURS} without weather", ours(risk, timeline, none), RATE, threshold),
        test.row(
            f"{OURS} without weather, issued once", ours(risk, history, none), RATE, threshold
        ),
    ]
    for name, chances in baselines(
        Graph.of(snapshot), regions, prior.network_shares, history, seed
    ):
        comparison.append(test.row(name, chances, RATE, test.threshold(chances)))

    ablation: list[CrashRow] = []
    for name, shares in _priors(regions, history, prior, seed, quick):
        progress("Ablation", len(ablation), 7)
        variant = replace(risk, where=replace(risk.where, prior=shares))
        ablation.append(test.row(name, ours(variant, timeline, timeline.weather, alone=True), OURS))

    curve: list[CrashRow] = []
    total = len(history.days) / 7
    lesser = {w: history.between(tested[0] - 7 * w, tested[0]) for w in CURVE_WEEKS if w < total}
    lesser = {
        w: part
        for w, part in lesser.items()
        if len(part.crashes) >= MIN_CRASHES and len(part.days) >= MIN_DAYS
    }
    test.row("reference", partial(smoothed_rate, lesser.get(8, history)), RATE)
    for weeks, part in () if quick else [*lesser.items(), (total, history)]:
        progress("Learning curve", len(curve) // 2, len(lesser) + 1)
        shares = prior.shares if part is history else fit_prior(regions, part, seed, silent).shares
        fitted = replace(fit_risk(part, regions, shares), apart=risk.apart)
        for name, chances in (
            (OURS, ours(fitted, part, timeline.weather)),
            (RATE, partial(smoothed_rate, part)),
        ):
            row = test.row(f"{name}, {weeks}", chances, "reference")
            curve.append(replace(row, method=name, weeks=round(weeks, 1)))
    progress("Learning curve", 1, 1)

    observed, predicted = (np.diff(sums).tolist() for sums in test.tallies[OURS].along(SHARES[::5]))
    caught = {
        name: test.tallies[name].along(SHARES)[0] / max(test.hit.sum(), 1) for name in (OURS, RATE)
    }
    return CrashEvaluation(
        city=city,
        simulated=simulated,
        first_day=date_of(tested[0]),
        last_day=date_of(tested[-1]),
        training_days=len(history.days),
        regions=timeline.regions,
        base_rate=float(test.hit.mean()),
        comparison=comparison,
        ablation=ablation,
        learning_curve=curve,
        calibration={"predicted": predicted, "observed": observed},
        capture={name: shares.tolist() for name, shares in {"share": SHARES, **caught}.items()},
        card=asdict(model.card),
    )


def _priors(
    regions: Regions, history: Timeline, whole: Prior, seed: int, quick: bool
) -> Iterator[tuple[str, np.ndarray]]:
    lesser = {"FC": (), "GCNN + FC": ("gcnn",), "GCNN + SFE + FC": ("gcnn", "sfe")}
    for name, branches in () if quick else lesser.items():
        prior = regions.prior(history.counts.sum(axis=0), seed, silent, branches)
        yield name, prior.network_shares
        if not branches:
            yield "FC + Boost", prior.shares
    yield "GCNN + SFE + s-GGNN + FC", whole.network_shares
    yield "GCNN + SFE + s-GGNN + FC + Boost", whole.shares
