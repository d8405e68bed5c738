"""What happened in a city, by its own days and hours. Days are counted from 1970."""

from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property

import numpy as np
import pandas as pd

from urbankg.errors import InputError
from urbankg.graphml.crashes.history import gap_notes, known_days

WEATHER = ("temperature", "precipitation", "wind", "visibility")


def day_of(times: pd.DatetimeIndex | pd.Series) -> np.ndarray:
    return pd.DatetimeIndex(times).tz_localize(None).to_numpy("datetime64[D]").astype(int)


def date_of(day: int) -> str:
    return str(np.datetime64(int(day), "D"))


def day_number(day: date | str | None, otherwise: float) -> float:
    try:
        return (
            otherwise
            if day is None
            else (date.fromisoformat(str(day)[:10]) - date(1970, 1, 1)).days
        )
    except ValueError:
        raise InputError(f"{day!r} is not a date. Write it as 2024-03-31.") from None


def on_the_hour(times: pd.DatetimeIndex) -> pd.DatetimeIndex:
    """By the wall clock, and safe in an hour that a clock change repeats."""
    wall = times.tz_localize(None)
    return times - (wall - wall.floor("h"))


def faded(values: np.ndarray, days: float) -> np.ndarray:
    """Row n is the sum of the first n rows, each faded by a factor of e for every `days` of age."""
    sums, factor = np.zeros((len(values) + 1, *values.shape[1:])), np.exp(-1 / days)
    for row, value in enumerate(values):
        sums[row + 1] = factor * sums[row] + value
    return sums


@dataclass(frozen=True)
class Timeline:
    timezone: str
    regions: int
    crashes: pd.DataFrame
    """`time`, `day` and `region`, a position."""
    weather: pd.DataFrame
    """WEATHER by hour."""
    holidays: pd.Series
    """Names by day."""
    flows: pd.DataFrame
    """By day, the mean count at a station (`transit`) and in a zone (`people`)."""
    untimed: int = 0
    """How many crashes had no time of day, and were given that of another."""

    @classmethod
    def of(cls, tables: dict[str, pd.DataFrame], regions: pd.Series, timezone: str) -> "Timeline":
        """From `store.pull.pull_dated`'s tables, and the regions' uids."""

        def times(table: pd.DataFrame) -> pd.DatetimeIndex:
            seconds = table["seconds"].to_numpy("int64")
            return pd.to_datetime(seconds, unit="s", utc=True).tz_convert(timezone)

        def days(table: pd.DataFrame) -> np.ndarray:
            return table["date"].to_numpy("datetime64[D]").astype(int)

        crashes, weather, holidays, flows = (
            tables[n] for n in ("crashes", "weather", "holidays", "flows")
        )
        region = pd.Index(regions).get_indexer(crashes["region"])
        when, untimed = _with_times_of_day(times(crashes))
        return cls(
            timezone,
            len(regions),
            pd.DataFrame({"time": when, "day": day_of(times(crashes)), "region": region}),
            weather[list(WEATHER)].astype(float).groupby(times(weather)).mean(),
            holidays["name"].groupby(days(holidays)).first(),
            flows[["transit", "people"]].astype(float).groupby(days(flows)).mean(),
            untimed,
        )

    def between(self, first: float, end: float) -> "Timeline":
        """With only the crashes from the day `first` up to, and without, the day `end`."""
        return replace(self, crashes=self.crashes[self.crashes["day"].between(first, end - 1)])

    @cached_property
    def days(self) -> np.ndarray:
        """Those that the feed covers. It may have been cut off in the middle of its last."""
        if self.crashes.empty:
            return np.zeros(0, int)
        days, hour = known_days(self.crashes["day"].to_numpy()), self.crashes["time"].dt.hour
        later = np.sum(hour > hour[self.crashes["day"] == days[-1]].max()) / len(days)
        return days[:-1] if later > 3 else days

    @property
    def notes(self) -> list[str]:
        untimed = f"{self.untimed:,} crashes at 00:00 are taken to have no time of day."
        return gap_notes(self.days, self.crashes["day"].to_numpy()) + [untimed] * bool(self.untimed)

    @cached_property
    def counts(self) -> np.ndarray:
        """(days, regions)"""
        day = pd.Index(self.days).get_indexer(self.crashes["day"])
        return _tally(day, self.crashes["region"].to_numpy(), len(self.days), self.regions)

    def hours(self, days: np.ndarray) -> pd.DatetimeIndex:
        """All the hours of sorted `days`: 23 or 25 where the clock changes."""
        start, end = (pd.Timestamp(date_of(day), tz="UTC") for day in (days[0] - 1, days[-1] + 2))
        hours = on_the_hour(pd.date_range(start, end, freq="h").tz_convert(self.timezone))
        return hours[np.isin(day_of(hours), days)]

    def by_hour(self, hours: pd.DatetimeIndex) -> tuple[np.ndarray, np.ndarray]:
        """For each crash in one of `hours`, that hour's position and its region."""
        hour = hours.get_indexer(on_the_hour(pd.DatetimeIndex(self.crashes["time"])))
        return hour[hour >= 0], self.crashes["region"].to_numpy()[hour >= 0]

    def happened(self, hours: pd.DatetimeIndex) -> np.ndarray:
        """(hours, regions): the number of crashes."""
        return _tally(*self.by_hour(hours), len(hours), self.regions)

    def slots(self, hours: pd.DatetimeIndex) -> np.ndarray:
        """The hour of a working day, 0 to 23, or of a weekend or holiday, 24 to 47."""
        rest = (hours.day_of_week >= 5) | np.isin(day_of(hours), self.holidays.index)
        return 24 * rest + hours.hour.to_numpy()


def _with_times_of_day(times: pd.DatetimeIndex) -> tuple[pd.DatetimeIndex, int]:
    """Where 00:00 is far commoner than any other time, it stands for an unknown one."""
    wall = times.tz_localize(None)
    clock = (wall - wall.normalize()).to_numpy()
    untimed = clock == np.timedelta64(0)
    commonest = np.unique(clock[~untimed], return_counts=True)[1].max(initial=0)
    if untimed.sum() <= max(2 * commonest, 0.03 * len(times), 5):
        return times, 0
    if untimed.mean() > 0.8:
        raise InputError(
            f"{untimed.mean():.0%} of the crashes are at 00:00, so they seem to have no time of "
            f"day, "
            "which an hourly forecast needs. Map its column as `time` or `hour`, and build. "
            "`urbankg crashes screen` needs only dates."
        )
    borrowed = np.random.default_rng(0).choice(clock[~untimed], len(times))
    return times + pd.to_timedelta(borrowed * untimed), int(untimed.sum())


def _tally(row: np.ndarray, column: np.ndarray, rows: int, columns: int) -> np.ndarray:
    cells = (row * columns + column)[row >= 0]
    return np.bincount(cells, minlength=rows * columns).reshape(rows, columns).astype(np.float32)
