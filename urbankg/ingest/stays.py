"""Finds where people stayed, among their location pings."""

import numpy as np
import pandas as pd

MIN_MINUTES = 30
RADIUS = 50.0
"""How far, in metres, a stay's pings may lie from its first, and the stay from its place."""
MAX_GAP_HOURS = 3
"""After a longer silence the person may have left and come back."""


def find_stays(pings: pd.DataFrame) -> np.ndarray:
    """The stay that each ping is part of, or -1.

    `pings` has `user`, `time`, and `x` and `y` in metres, and is sorted by user and time.
    """
    seconds = pings["time"].dt.as_unit("s").astype("int64").to_numpy()
    breaks = (pings["user"] != pings["user"].shift()).to_numpy() | (
        np.diff(seconds, prepend=0) > 3600 * MAX_GAP_HOURS
    )
    points, run = (pings["x"] + 1j * pings["y"]).to_numpy(), np.cumsum(breaks)
    # One rising clock for all, on which a break lasts longer than the shortest stay.
    clock = np.cumsum(np.where(breaks, 61 * MIN_MINUTES, np.diff(seconds, prepend=0)))
    due = np.searchsorted(clock, clock + 60 * MIN_MINUTES, "right")
    later = due.clip(max=len(pings) - 1)
    still_there = (due == later) & (run[later] == run) & (abs(points[later] - points) <= RADIUS)
    ends, stay, taken = np.searchsorted(run, run, "right"), np.full(len(pings), -1), 0
    for first in np.flatnonzero(still_there).tolist():
        if first >= taken and (abs(points[first : due[first]] - points[first]) <= RADIUS).all():
            taken = due[first] + 1
            while taken < ends[first] and abs(points[taken] - points[first]) <= RADIUS:
                taken += 1
            stay[first:taken] = first
    return stay
