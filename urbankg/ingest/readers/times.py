"""Dates and times as people spell them. Day-first or month-first is decided for a whole column."""

import re

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from urbankg.errors import InputError

_DAY_AND_MONTH = r"^(\d{1,2})[/.\- ](\d{1,2})[/.\- ](\d{4}|\d{2})\b,?(.*)$"
_ZONE = r"\d:\d\d(?::\d\d(?:\.\d+)?)? ?(?:Z|UTC|GMT|[+-]\d\d(?::?\d\d)?)(?: \d{4})?$"
_UNIX = r"(\d{9,10}|\d{12,13})(\.\d+)?"


def parse_times(cells: pd.Series, zone: str, time_format: str | None) -> pd.Series:
    """UTC times; NaT where a cell is no time. A cell without an offset is wall time in `zone`.

    A wall time that a clock change repeats is its first passing. One that is skipped moves on to
    the end of the gap.
    """
    codes, distinct = pd.factorize(cells.astype("str").fillna("").str.strip())
    text = pd.Series(distinct)
    if time_format:
        zoned = pd.Series("%z" in time_format, text.index)
        times = pd.to_datetime(text, format=time_format, errors="coerce", utc=True)
    else:
        zoned = text.str.contains(_ZONE) | text.str.fullmatch(_UNIX)
        times = _parse(_year_first(text))
    wall = times.dt.tz_localize(None).dt.tz_localize(
        zone, ambiguous=np.ones(len(times), bool), nonexistent="shift_forward"
    )
    return times.where(zoned, wall.dt.tz_convert("UTC")).take(codes).set_axis(cells.index)


def _parse(text: pd.Series) -> pd.Series:
    number = pd.to_numeric(text, errors="coerce")
    times = pd.to_datetime(text, format="ISO8601", errors="coerce", utc=True).dt.as_unit("us")
    # A year is required: a bare "12:30" or "May 3" would be completed with today's date.
    rest = times.isna() & number.isna() & text.str.contains(r"\d{4}|\d[- ][A-Za-z]{3,}[- ]\d\d")
    spelled = _spelled_out(text[rest])
    serial = pd.to_datetime(  # Spreadsheets count days.
        number[number.between(20_000, 80_000)], unit="D", origin="1899-12-30", utc=True
    )
    seconds = number.where(number < 1e11, number / 1000)  # Unix time, in seconds or milliseconds
    unix = pd.to_datetime(seconds[seconds.between(3e8, 5e9)], unit="s", utc=True)
    for other in (spelled, serial, unix):
        times[other.index] = other.dt.as_unit("us").dt.round("s")
    return times


def _spelled_out(text: pd.Series) -> pd.Series:
    """Cell by cell is slow, so those that are spelled like the first are read together."""
    form = guess_datetime_format(text.iloc[0]) if len(text) else None
    is_clear = form and re.search("%[bB]|^%Y.%m", form)  # No day can be taken for a month.
    times = pd.to_datetime(text, format=form if is_clear else "mixed", errors="coerce", utc=True)
    others = pd.to_datetime(text[times.isna()], format="mixed", errors="coerce", utc=True)
    return times.dt.as_unit("us").fillna(others.dt.as_unit("us"))


def _year_first(text: pd.Series) -> pd.Series:
    parts = text.str.extract(_DAY_AND_MONTH).dropna()
    if parts.empty:
        return text
    first, second = parts[0].astype(int), parts[1].astype(int)
    day_first, month_first = (first > 12).any(), (second > 12).any()
    if day_first == month_first and (first != second).any():
        example = text[parts.index[first != second][0]]
        raise InputError(
            f"dates such as {example!r} could be day-first or month-first. "
            """Set the source's `time_format`, for example "%d/%m/%Y" or "%m/%d/%Y"."""
        )
    day, month = (parts[0], parts[1]) if day_first else (parts[1], parts[0])
    century = np.where(parts[2].str.len() == 4, "", np.where(parts[2] < "69", "20", "19"))
    dates = century + parts[2] + "-" + month.str.zfill(2) + "-" + day.str.zfill(2) + parts[3]
    return dates.reindex(text.index).fillna(text)
