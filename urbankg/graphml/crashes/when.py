"""How many crashes the whole city has in an hour.

It is the recent level, times the hour of the week, times a Poisson regression on the conditions.
Each hour has its day of `issue`: nothing from that day on is read, but for the calendar and the
hour's own weather.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter1d

from urbankg.graphml.crashes.timeline import Timeline, day_of, faded

LEVEL_DAYS, RECENT_DAYS = 90.0, 4.0
PROFILE_DAYS, PROFILE_PRIOR = 1_000.0, 200.0
PULL = 400.0
"""How many crashes' worth of weight each coefficient gives its starting value."""
# condition: (topic, starting value)
CONDITIONS = {
    "wet": ("weather", 0.1),
    "rain": ("weather", 0.05),
    "wet_before": ("weather", 0.05),
    "snow": ("weather", 0.1),
    "lying_snow": ("weather", 0.0),
    "frost": ("weather", 0.0),
    "fog": ("weather", 0.0),
    "wind": ("weather", 0.0),
    "holiday": ("holidays", -0.1),
    "like_sunday": ("holidays", 0.6),
    "eve": ("holidays", 0.0),
    "after": ("holidays", -0.05),
    "bridge": ("holidays", -0.1),
    "year_end": ("holidays", -0.15),
    "recent": ("recent crashes", 0.4),
    "season": ("the season", 0.5),
    "same_date": ("the season", 0.3),
    "transit": ("station inflow", 0.2),
    "people": ("human flow", 0.2),
}
_START = np.array([start for _, start in CONDITIONS.values()])


def hour_of_week(hours: pd.DatetimeIndex) -> np.ndarray:
    return (24 * hours.day_of_week + hours.hour).to_numpy()


@dataclass(frozen=True)
class When:
    profile: np.ndarray
    """For each hour of the week, from Monday; its mean is 1."""
    coefficients: np.ndarray
    means: np.ndarray
    """Of the conditions. One that is unknown is taken at its mean."""

    def terms(
        self, timeline: Timeline, hours: pd.DatetimeIndex, issue: np.ndarray, weather: pd.DataFrame
    ) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The logs that add up to each hour's expected crashes, and the conditions behind them."""
        level, conditions = _conditions(timeline, self.profile, hours, issue, weather)
        terms = (conditions - self.means).fillna(0) * self.coefficients
        usual = {"level": np.log(level), "hour": np.log(self.profile[hour_of_week(hours)])}
        return terms.assign(**usual), conditions


def fit_when(timeline: Timeline) -> When:
    hours = timeline.hours(timeline.days)
    counts = np.bincount(timeline.by_hour(hours)[0], minlength=len(hours))
    weight = np.exp((day_of(hours) - timeline.days[-1]) / PROFILE_DAYS)
    profile = _profile(hours, counts, weight * ~np.isin(day_of(hours), timeline.holidays.index))
    later = day_of(hours) >= timeline.days[3]
    hours, counts, weight = hours[later], counts[later], np.sqrt(weight[later])
    level, conditions = _conditions(timeline, profile, hours, day_of(hours), timeline.weather)
    offset = level * profile[hour_of_week(hours)]
    # The level holds the weather and the holidays of the past, so those count from their means.
    centred = [topic in ("weather", "holidays") for topic, _ in CONDITIONS.values()]
    means = conditions.mean().where(centred).fillna(0).to_numpy()
    design, coefficients = (conditions - means).fillna(0).to_numpy(), _START.copy()
    for _ in range(8):  # Newton's method
        expected = offset * np.exp(design @ coefficients)
        slope = design.T @ (weight * (counts - expected)) - PULL * (coefficients - _START)
        curve = design.T * (weight * expected) @ design + PULL * np.eye(len(_START))
        coefficients += np.linalg.solve(curve, slope)
    return When(profile, coefficients, means)


def _profile(hours: pd.DatetimeIndex, counts: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """From coarse to fine: the hour of the day, then at weekends, then of each day of the week."""
    slot = hour_of_week(hours)
    seen, time = (np.bincount(slot, w, 168) for w in (weight * counts, weight))
    profile, week = np.full(168, (seen.sum() + 1) / (time.sum() + 1)), np.arange(168)
    daily, resting = week % 24, week % 24 + 24 * (week >= 120)
    steps = [
        (daily, 1.5, 3),
        (daily, 0.1, 30),
        (resting, 1.5, 10),
        (week, 2.5, 60),
        (week, 0.1, PROFILE_PRIOR),
    ]
    for group, width, prior in steps:
        sums = (np.bincount(group, values)[group] for values in (seen, time * profile))
        actual, expected = (
            gaussian_filter1d(s, width, mode="wrap") * max(width * 2.5, 1) for s in sums
        )
        profile = profile * (actual + prior) / (expected + prior)
    return profile / profile.mean()


def _conditions(
    timeline: Timeline,
    profile: np.ndarray,
    hours: pd.DatetimeIndex,
    issue: np.ndarray,
    weather: pd.DataFrame,
) -> tuple[np.ndarray, pd.DataFrame]:
    """The mean crashes an hour as known at issue, and each of CONDITIONS, or NaN."""
    days, day, known = timeline.days, day_of(hours), np.searchsorted(timeline.days, issue)
    totals = timeline.counts.sum(axis=1, dtype=float)
    usual = profile.reshape(7, 24).sum(axis=1)[(days + 3) % 7]
    levels = (faded(totals, LEVEL_DAYS) + 0.5) / (faded(usual, LEVEL_DAYS) + 1e-9)
    lately = faded(totals, RECENT_DAYS)[known], faded(usual, RECENT_DAYS)[known] * levels[known]
    fading = np.exp(-(day - days[known - 1] - 1) / (2 * RECENT_DAYS))

    def ratio(first: np.ndarray, last: np.ndarray, level: np.ndarray) -> np.ndarray:
        """The log of the crashes from day `first` to `last` over those at `level`."""
        span = np.searchsorted(days, [first, last + 1]).clip(max=known)
        seen, time = (np.diff(np.append(0, np.cumsum(v))[span], axis=0)[0] for v in (totals, usual))
        return np.where(time > 0, np.log((seen + 20) / (time * level + 20)), np.nan)

    then = np.searchsorted(days, issue - 364)
    season = np.where(then >= 28, ratio(day - 369, day - 359, levels[then]), np.nan)
    year_ago = day_of(hours.tz_localize(None) - pd.DateOffset(years=1))
    same_date = ratio(year_ago, year_ago, levels[then] * np.exp(season))
    moving = np.isin(year_ago, timeline.holidays.index) != np.isin(day, timeline.holidays.index)
    columns = {
        **_weather(weather, hours),
        **_calendar(timeline, profile, hours),
        "recent": fading * np.log((lately[0] + 30) / (lately[1] + 30)),
        "season": season,
        "same_date": np.where(moving, np.nan, same_date),
        **{
            name: _flow(timeline.flows[name], issue) * np.exp((issue - day) / 30)
            for name in timeline.flows
        },
    }
    return levels[known], pd.DataFrame(columns)[list(CONDITIONS)]


def _weather(weather: pd.DataFrame, hours: pd.DatetimeIndex) -> dict[str, np.ndarray]:
    now, *before = (weather.reindex(hours - pd.Timedelta(hours=lag)) for lag in range(13))
    rain, warmth = now["precipitation"].to_numpy(), now["temperature"].to_numpy()
    fell = np.nan_to_num([past["precipitation"] for past in before])
    frozen = np.array([past["temperature"] <= 1 for past in before])
    unknown = 0 * rain
    return {
        "wet": (rain >= 0.1) + unknown,
        "rain": np.log1p(rain),
        "wet_before": (fell[:3] >= 0.1).mean(axis=0) + unknown,
        "snow": np.log1p(3 * rain) * (warmth <= 1),
        "lying_snow": np.log1p((fell * frozen).sum(axis=0)) + unknown,
        "frost": (-warmth / 10).clip(min=0),
        "fog": (1 - now["visibility"].to_numpy() / 5).clip(min=0),
        "wind": now["wind"].to_numpy() / 10,
    }


def _calendar(
    timeline: Timeline, profile: np.ndarray, hours: pd.DatetimeIndex
) -> dict[str, np.ndarray]:
    day, holidays = day_of(hours), timeline.holidays.index
    today, eve, after = (np.isin(day + shift, holidays) for shift in (0, 1, -1))
    sunday = np.log(profile[144 + hours.hour] / profile[hour_of_week(hours)])
    dates = pd.to_datetime(holidays, unit="D")
    has_christmas = ((dates.month == 12) & (dates.day == 25)).any()
    return {
        "holiday": 1.0 * today,
        "like_sunday": today * sunday,
        "eve": 1.0 * (eve & ~today),
        "after": 1.0 * (after & ~today),
        "bridge": 1.0
        * (~today & ((after & (hours.day_of_week == 4)) | (eve & (hours.day_of_week == 0)))),
        "year_end": 1.0 * has_christmas * ((hours.month == 12) & (hours.day >= 24)),
    }


def _flow(daily: pd.Series, issue: np.ndarray) -> np.ndarray:
    """The log of the week before issue over the eight weeks before it."""
    span = np.arange(issue.min() - 56, issue.max())
    counts = daily.where(daily > 0).reindex(span)
    week, usual = (counts.rolling(n, min_periods=n * 5 // 7).mean() for n in (7, 56))
    return np.log(week / usual).to_numpy()[issue - 1 - span[0]]
