"""How a city's crashes are shared among its regions.

A region starts from what the graph predicts for it. Its neighbours' record, its own, and its own
of late each move that as far as their number of crashes warrants. Its hours have their own tilt.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.ndimage import gaussian_filter1d

from urbankg.graphml.crashes.dispersion import overdispersion
from urbankg.graphml.crashes.timeline import Timeline, day_of, faded

LONG_DAYS, SHORT_DAYS = 3_000.0, 120.0
SHORT_PRIOR, TILT_PRIOR = 100.0, 15.0
"""In crashes: the weight of the long record against the recent one, and of the graph's hours
against a region's own."""
NEIGHBOUR_POWER, TILT_HOURS, TILT_RIDGE = 1.0, 1.5, 600.0


@dataclass(frozen=True)
class Where:
    prior: np.ndarray
    """Each region's share by the graph alone, from models that never saw its district."""
    strength: np.ndarray
    """A single number: the prior's weight, in crashes."""
    neighbours: np.ndarray
    """(2, pairs)"""
    prior_tilt: np.ndarray
    """(48 slots, regions): logs, by the graph alone."""
    tilt: np.ndarray
    """The same with the region's own crashes."""

    def terms(self, timeline: Timeline, issue: np.ndarray) -> dict[str, np.ndarray]:
        """(issues, regions) logs. They add up to each region's share, but for a constant."""
        known, strength = np.searchsorted(timeline.days, issue), self.strength.item()
        long, short = (faded(timeline.counts, d)[known] for d in (LONG_DAYS, SHORT_DAYS))
        expected = self.prior * long.sum(axis=1, keepdims=True)
        adjacent = sparse.csr_array(
            (np.ones(self.neighbours.shape[1]), self.neighbours), (len(self.prior),) * 2
        )
        # Each neighbour counts alike, however many its crashes.
        own = np.log((long + strength) / (expected + strength))
        around = NEIGHBOUR_POWER * (own @ adjacent) / adjacent.sum(axis=0).clip(min=1)
        record = np.log((long + strength) / (expected * np.exp(around) + strength))
        share = self.prior * np.exp(around + record)
        lately = share * (short.sum(axis=1) / share.sum(axis=1))[:, None]
        return {
            "graph": np.broadcast_to(np.log(self.prior), long.shape),
            "around": around,
            "record": record,
            "recent": np.log((short + SHORT_PRIOR) / (lately + SHORT_PRIOR)),
        }


def fit_where(
    timeline: Timeline,
    prior: np.ndarray,
    neighbours: np.ndarray,
    table: np.ndarray,
    folds: np.ndarray,
) -> Where:
    """`table` has the regions' scaled features, and `folds` their districts."""
    totals = faded(timeline.counts, LONG_DAYS)[-1].round()
    strength = 1 / np.clip(overdispersion(totals, prior * totals.sum()), 0.02, 5)
    hours = timeline.hours(timeline.days)
    hour, region = timeline.by_hour(hours)
    seen = np.zeros((48, timeline.regions))
    age = (timeline.days[-1] - day_of(hours)[hour]) / LONG_DAYS
    np.add.at(seen, (timeline.slots(hours)[hour], region), np.exp(-age))
    weight = seen.sum(axis=0)
    expected = _smoothed(np.outer(seen.sum(axis=1) + 0.1, weight) / weight.sum())
    seen = _smoothed(seen)

    # The graph's tilt: a ridge regression for each slot, without the region's district.
    excess, prior_tilt = seen / expected.clip(min=1e-9) - 1, np.zeros(seen.shape)
    table = table - np.average(table, axis=0, weights=weight)
    for held in folds == np.unique(folds)[:, None]:
        known, mass = table[~held], weight[~held]
        gram = known.T * mass @ known + TILT_RIDGE * (weight.mean() + 100) * np.eye(table.shape[1])
        slopes = np.linalg.solve(gram, known.T * mass @ excess[:, ~held].T)
        prior_tilt[:, held] = (table[held] @ slopes).T.clip(-0.7, 0.7)
    own = np.log((seen + TILT_PRIOR) / (expected * np.exp(prior_tilt) + TILT_PRIOR))
    return Where(prior, np.array([strength]), neighbours, prior_tilt, prior_tilt + own)


def _smoothed(slots: np.ndarray) -> np.ndarray:
    """Each slot with the hours beside it, and a little of the same hours on other days."""
    days = gaussian_filter1d(slots.reshape(2, 24, -1), TILT_HOURS, axis=1, mode="wrap")
    return (2.5 * TILT_HOURS * (days + 0.25 * days[::-1])).reshape(slots.shape)
