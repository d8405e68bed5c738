"""A table's times, whether they stand in one column or are spread over several."""

import pandas as pd

from urbankg.errors import InputError
from urbankg.ingest.readers.numbers import is_missing
from urbankg.ingest.readers.table import Roles, Table, refuse_if_many
from urbankg.ingest.readers.times import parse_times

TIME: Roles = {
    "time": "time datetime timestamp crash_datetime crash_time utc_time checkin_time time_hour",
    "date": "date crash_date service_date fecha datum",
    "year": "year yr any nk_any",
    "month": "month mo mes_any mes",
    "day": "day dy dia_mes dia",
    "hour": "hour hr crash_hour hora_dia hora",
    "minute": "minute",
}
_CLOCK = r"\d{1,2}:\d\d(:\d\d(\.\d+)?)? ?([AaPp]\.?[Mm]\.?)?"


def has_time(table: Table) -> bool:
    return any(map(table.has, ("time", "date"))) or all(map(table.has, ("year", "month", "day")))


def read_times(table: Table, city_zone: str) -> pd.Series:
    """Times on the city's clock; rows without one are rejected."""
    cells = _joined(table)
    with table.about(cells):
        times = parse_times(cells, table.source.timezone or city_zone, table.source.time_format)
        unreadable = times.isna() & ~is_missing(cells)
        refuse_if_many(cells, unreadable, 0.5, "a date. Set the source's `time_format`")
    table.reject(times.isna(), "no readable time")
    return times.dt.tz_convert(city_zone).dt.as_unit("us")


def optional_dates(table: Table, role: str) -> pd.Series:
    """Dates that a row is worth keeping without. A bare year is its first day."""
    cells = table.text(role)
    with table.about(cells):
        times = parse_times(cells, "UTC", table.source.time_format)
        unreadable = times.isna() & ~is_missing(cells)
        refuse_if_many(cells, unreadable, 0.2, "a date. Set the source's `time_format`")
    return times.dt.date.where(times.notna(), None)


def _joined(table: Table) -> pd.Series:
    clock, mapped = table.text("time"), table.source.columns
    is_clock = clock.dropna().str.fullmatch(_CLOCK + r"|\d{1,4}").mean() > 0.5
    if (
        table.has("time")
        and not is_clock
        and ("time" in mapped or not {"date", "year"} & set(mapped))
    ):
        dates = clock
    elif table.has("date") and "year" not in mapped:
        dates = table.text("date")
    elif all(map(table.has, ("year", "month", "day"))):
        month, day = (table.text(role).str.zfill(2) for role in ("month", "day"))
        dates = (table.text("year") + "-" + month + "-" + day).rename("year, month and day")
    else:
        raise InputError(
            f"{table.file} has no column of dates. Name it in `columns` as `time` or `date`, or "
            f"name `year`, `month` and `day`. It has: {', '.join(map(str, table.cells.columns))}."
        )
    days = dates.str.replace(r"[T ]00:00(:00(\.0+)?)?$", "", regex=True)
    if days.str.contains(":").any():
        return dates
    if days.dropna().str.fullmatch(r"\d{5}").all():  # A spreadsheet's day numbers
        days = parse_times(days, "UTC", None).dt.strftime("%Y-%m-%d").astype("str")
    if is_clock:  # Without a colon, 5 is five o'clock unless the column has such as 1730.
        digits = clock.where(clock.str.fullmatch(r"\d+"))
        packed = digits.str.zfill(4) if (digits.str.len() > 2).any() else digits.str.zfill(2) + "00"
        return (days + " " + (packed.str[:2] + ":" + packed.str[2:]).fillna(clock)).rename(
            dates.name
        )
    if table.has("hour"):
        hour, minute = table.text("hour"), table.text("minute").fillna("0").str.zfill(2)
        clock = hour.where(hour.str.contains(":"), hour.str.zfill(2) + ":" + minute)
        return (days + " " + clock).rename(dates.name)
    return dates
