"""The chance of a crash in each region and hour: the city's crashes then, times the region's
share."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from urbankg.graphml.crashes.timeline import Timeline
from urbankg.graphml.crashes.when import When, hour_of_week
from urbankg.graphml.crashes.where import Where


@dataclass(frozen=True)
class Risk:
    when: When
    where: Where
    apart: float = 1.0
    """Under 1 where crashes come in clusters, so that fewer hours have one."""

    def expected(
        self,
        timeline: Timeline,
        hours: pd.DatetimeIndex,
        issue: np.ndarray,
        weather: pd.DataFrame,
        *,
        by_graph_alone: bool = False,
    ) -> np.ndarray:
        """(hours, regions) crashes. `by_graph_alone` reads no region's record."""
        city = np.exp(self.when.terms(timeline, hours, issue, weather)[0].sum(axis="columns"))
        issues, which = np.unique(issue, return_inverse=True)
        terms, tilt = self.where.terms(timeline, issues), self.where.tilt
        if by_graph_alone:
            terms, tilt = {"graph": terms["graph"]}, self.where.prior_tilt
        shares = np.exp(np.sum(list(terms.values()), axis=0)).astype(np.float32)[which]
        shares *= np.exp(tilt).astype(np.float32)[timeline.slots(hours)]
        return shares * (city.to_numpy() / shares.sum(axis=1)).astype(np.float32)[:, None]

    def probability(self, expected: np.ndarray) -> np.ndarray:
        return -np.expm1(-self.apart * expected)


def smoothed_rate(timeline: Timeline, hours: pd.DatetimeIndex) -> np.ndarray:
    """The baseline: each region's count, times the city's hour-of-week profile, as
    probabilities."""
    past = timeline.hours(timeline.days)
    slot, slots = hour_of_week(past), hour_of_week(hours)
    crashes = np.bincount(slot[timeline.by_hour(past)[0]], minlength=168)
    profile = (crashes + 1) / (np.bincount(slot, minlength=168) + len(past) / max(crashes.sum(), 1))
    counts = timeline.counts.sum(axis=0) + 0.5
    return -np.expm1(-np.outer(profile[slots], counts / counts.sum())).astype(np.float32)
