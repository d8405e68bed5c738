"""One forecast: its hours, and what was known when it was issued."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime

import numpy as np
import pandas as pd

from urbankg.errors import InputError, suggest
from urbankg.graphml.crashes.timeline import WEATHER, Timeline, date_of, day_of, on_the_hour

MIN_DAYS, MIN_CRASHES, HORIZON_WEEKS = 14, 50, 26
_POSSIBLE = dict(zip(WEATHER, [(-90, 57), (0, 400), (0, 115), (0, 300)], strict=True))
_INPUTS = {
    "wet": "weather",
    "transit": "station inflow",
    "people": "human flow",
    "season": "last year's crashes",
}


@dataclass(frozen=True)
class Outlook:
    hours: pd.DatetimeIndex
    known: Timeline
    """With only the crashes of the days before the first hour's."""
    weather: pd.DataFrame
    """The graph's readings, under those supposed."""

    @classmethod
    def of(
        cls,
        timeline: Timeline,
        start: datetime | str | None,
        count: int,
        supposed: Mapping[str, float],
    ) -> "Outlook":
        if not 1 <= count <= 24 * 7 * HORIZON_WEEKS + 1:
            raise InputError(f"Ask for 1 to {24 * 7 * HORIZON_WEEKS:,} hours.")
        hours = pd.date_range(_first_hour(start, timeline.timezone), periods=count, freq="h")
        known = timeline.between(-np.inf, day_of(hours)[0])
        require_history(known, f" before {hours[0]:%Y-%m-%d}")
        last = known.days[-1]
        limit = last + 7 * HORIZON_WEEKS + 1  # A clock change can push the last hour past midnight.
        if day_of(hours)[-1] > limit:
            raise InputError(
                f"{hours[-1]:%Y-%m-%d %H:%M} is too far ahead. A forecast reaches {HORIZON_WEEKS} "
                f"weeks past the last whole day of crashes before it, {date_of(last)}: up to "
                f"{date_of(limit)}. Name an earlier time, or load later crashes."
            )
        for name, value in supposed.items():
            if name not in WEATHER:
                raise InputError(f"There is no reading {name!r}. {suggest(name, WEATHER)}")
            if not _POSSIBLE[name][0] <= value <= _POSSIBLE[name][1]:
                raise InputError(f"A {name} of {value:g} is impossible. Use °C, mm, m/s and km.")
        weather = timeline.weather.reindex(
            pd.date_range(end=hours[-1], periods=count + 12, freq="h")
        )
        weather.loc[hours, list(supposed)] = list(supposed.values())
        return cls(hours, known, weather)

    @property
    def issue(self) -> np.ndarray:
        return np.full(len(self.hours), day_of(self.hours)[0])


def require_history(timeline: Timeline, when: str = "") -> None:
    if len(timeline.days) < MIN_DAYS or len(timeline.crashes) < MIN_CRASHES:
        raise InputError(
            f"There is too little history{when}: {len(timeline.crashes):,} crashes in "
            f"{len(timeline.days):,} whole days, where {MIN_CRASHES} in {MIN_DAYS} are needed."
        )


def lacking(timeline: Timeline, conditions: pd.DataFrame) -> list[str]:
    """The inputs that were unknown in all the hours of `conditions`, or for weather in any."""
    unknown = conditions[list(_INPUTS)].isna().sum()
    names = [name for column, name in _INPUTS.items() if unknown[column] == len(conditions)]
    if 0 < unknown["wet"] < len(conditions):
        names.append(f"weather for {unknown['wet']:,} of the {len(conditions):,} hours")
    return names + ["holidays"] * timeline.holidays.empty


def _first_hour(start: datetime | str | None, timezone: str) -> pd.Timestamp:
    """A time with no zone is the city's: the first passing of a repeated hour, the end of a gap."""
    if start is None:
        start = pd.Timestamp.now(timezone) + pd.Timedelta(hours=1)
    try:
        time = pd.Timestamp(datetime.fromisoformat(start) if isinstance(start, str) else start)
        if not 1900 < time.year < 2200:
            raise ValueError
    except ValueError:
        raise InputError(f"{start!r} is not a time. Write it as 2024-03-31T18:00.") from None
    if time.tz is None:
        time = time.tz_localize(timezone, ambiguous=True, nonexistent="shift_forward")
    return on_the_hour(pd.DatetimeIndex([time]).tz_convert(timezone)).as_unit("s")[0]
