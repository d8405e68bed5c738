"""Public holidays, from the `holidays` package, for the years of a source of crashes."""

from importlib.resources import files

import holidays
import pandas as pd

from urbankg.config import Source
from urbankg.errors import InputError, suggest
from urbankg.ingest.load import Load


def add_holidays(load: Load, source: Source, times: pd.Series) -> None:
    """To the end of the next year, for forecasts. By default they are the time zone's country's."""
    supported = holidays.list_supported_countries(include_aliases=False)
    code = _country_of(load.timezone) if source.holidays is None else source.holidays.upper()
    country, _, part = code.partition("-")
    known = [*supported, *(f"{country}-{name}" for name in supported.get(country, ()))]
    if code not in known:
        if source.holidays:
            raise InputError(f"Source {source.name!r}: unknown `holidays`. {suggest(code, known)}")
        return
    years = range(times.min().year, times.max().year + 2)
    calendar = holidays.country_holidays(country, part or None, years, language="en_US")
    days = pd.DataFrame(sorted(calendar.items()), columns=["date", "name"])
    uids = f"holiday:{source.name}:" + days["date"].astype("str")
    load.facts.add("Holiday", source.name, days.assign(uid=uids))


def _country_of(timezone: str) -> str:
    table = files("tzdata.zoneinfo").joinpath("zone.tab").read_text(encoding="utf-8")
    rows = (line.split("\t") for line in table.splitlines() if not line.startswith("#"))
    return next((row[0] for row in rows if row[2] == timezone), "")
