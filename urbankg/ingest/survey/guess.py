"""Guesses what a file is, and which of its columns play which role, from names and shapes."""

import re
from pathlib import Path

import geopandas as gpd
import pandas as pd
import shapely

from urbankg.config import Source
from urbankg.ingest.pipeline import ROLES
from urbankg.ingest.readers.geometry import POSITION
from urbankg.ingest.readers.moments import TIME, has_time
from urbankg.ingest.readers.numbers import is_missing, parse_numbers
from urbankg.ingest.readers.table import Table
from urbankg.ingest.survey.draft import Draft
from urbankg.text import key, words

ANY_ROLES = {
    f"{kind} {role}": names for kind, roles in ROLES.items() for role, names in roles.items()
}
ANY_ROLES |= POSITION | TIME
"""Lets a file of unknown kind be read, and asked for any kind's column."""

# Words in a file's path that give its kind away
_PATHS = {
    "crashes": "crash|collision|accident|unfall|unfaelle|siniestr|sinistr",
    "weather": "weather|meteo|wetter|climate",
    "stations": "station|stop|transit|transport|subway|metro|haltestelle|parada|boarding",
    "prices": "price|sale|airbnb|listing|rent|propert|housing",
    "census": "census|tract|population|acs|zensus",
    "boundary": "boundar|border|limit|outline|terme|borough|municipal|grenze",
}
# role: (what its column's name matches, whether it holds numbers)
_COLUMNS = {
    "id": (r"(^| )(id|code|expedient)$", False),
    "name": (r"(^| )(name|nom|nombre|title)($| )", False),
    "category": (r"categor|cuisine|type|kind|filters name", False),
    "visits": (r"visit|users|votes|check ?ins|footfall|customers|reviews|besuch", True),
    "sales": (r"(^| )(sales|revenue|turnover|umsatz|ventas)($| )", True),
    "class": (r"class|type|categor|hierarch", False),
    "entries": (r"entr|rid|board|passeng|trips|flow|count", True),
    "price": (r"price|preis|precio|value|rent|cost", True),
    "population": (r"^pop|resid|inhabit|einwohner|habit", True),
    "temperature": (r"temp", True),
    "precipitation": (r"prec|prcp|rain|nieder", True),
    "wind": (r"wind(?! ?dir| ?gust)|wnd", True),
    "injured": (r"injur|victim|verletzt", True),
    "killed": (r"kill|fatal|mort|death", True),
    "lon": (r"lon|lng|4326 x", True),
    "lat": (r"lat|4326 y", True),
}
# The US unit comes first.
_UNIT_ENDINGS = {
    "temperature": {"f": "F", "fahrenheit": "F", "c": "C", "k": "K"},
    "precipitation": {"in": "in", "inch": "in", "inches": "in", "mm": "mm", "cm": "cm"},
    "wind": {"mph": "mph", "kmh": "km/h", "kph": "km/h", "h": "km/h", "kn": "kn", "ms": "m/s"},
    "visibility": {"mi": "mi", "miles": "mi", "km": "km", "m": "m"},
}


def guess_kind(table: Table, path: str) -> str | None:
    named = [kind for kind, pattern in _PATHS.items() if re.search(pattern, path.lower())]
    dimension = _dimension(table)
    if dimension == 1:
        return "roads"
    if dimension == 2:
        if "census" in named or _column(table, "population"):
            return "census"
        is_outline = re.search(_PATHS["boundary"], Path(path).name.lower()) or len(table.cells) == 1
        return "boundary" if is_outline else "regions"
    located = dimension == 0 or all(
        table.has(role) or _column(table, role) for role in ("lon", "lat")
    )
    if (
        has_time(table)
        and ("weather" in named or _column(table, "precipitation"))
        and "crashes" not in named
    ):
        return "weather"
    if has_time(table) and table.has("visits user"):
        return "visits"
    if not located:
        if has_time(table) and table.has("visits place"):
            return "visits"
        return "flows" if _column(table, "entries") else None
    if "crashes" in named or table.has("crashes injured"):
        return "crashes"
    if "stations" in named or table.has("flows station"):
        return "stations"
    is_priced = "prices" in named or not _column(table, "name")
    return "prices" if is_priced and _column(table, "price") else "places"


def guess_columns(tables: list[Table], draft: Draft) -> None:
    """Map the roles that no usual name fills. A set of files may need several names for one."""
    roles = ROLES[draft.kind]
    for role in [role for role in roles if role in _COLUMNS]:
        is_position = role in POSITION
        if (is_position and _dimension(tables[0]) is not None) or (
            role == "name" and draft.kind == "roads"
        ):
            continue
        usual = role if is_position else f"{draft.kind} {role}"
        names = [str(t.raw(usual).name) if t.has(usual) else _column(t, role) for t in tables]
        if all(names) and not all(table.has(usual) for table in tables):
            distinct = [str(name) for name in dict.fromkeys(names)]
            draft.columns[role] = distinct[0] if len(distinct) == 1 else distinct
    if draft.columns:
        draft.doubts.append(
            f"the columns for {', '.join(draft.columns)} are guessed from their names."
        )
    if draft.kind == "places" and not (
        tables[0].has("places category") or "category" in draft.columns
    ):
        draft.doubts.append(
            'there is no column of categories. If all are alike, add category = "Hotel".'
        )
    if draft.kind == "weather":
        _guess_units(tables[0], draft)
    if draft.kind in ("weather", "crashes", "visits", "flows") and has_time(tables[0]):
        draft.doubts.append(
            'times with no offset are taken as the city\'s. If not, add timezone = "UTC".'
        )


def _guess_units(table: Table, draft: Draft) -> None:
    """From the ends of the columns' names, or else from temperatures that only Fahrenheit has."""
    units, is_hot = {}, False
    for role, endings in _UNIT_ENDINGS.items():
        usual = f"weather {role}"
        name = draft.columns.get(role) or (table.has(usual) and table.raw(usual).name)
        if isinstance(name, str):
            units[role] = endings.get(words(name)[-1])
            is_hot |= (
                role == "temperature"
                and pd.to_numeric(table.cells[name], errors="coerce").quantile(0.9) > 50
            )
    if is_hot or units.get("temperature") == "F":
        units = {
            role: unit or next(iter(_UNIT_ENDINGS[role].values())) for role, unit in units.items()
        }
    if stated := {role: unit for role, unit in units.items() if unit}:
        draft.keys["units"] = stated
    if not table.units:
        draft.doubts.append("the units are guessed. Any not in `units` are °C, mm, m/s and km.")


def _dimension(table: Table) -> int | None:
    """Of its shapes, if it has any beyond columns of longitude and latitude."""
    if isinstance(table.cells, gpd.GeoDataFrame):
        return int(pd.Series(shapely.get_dimensions(table.cells.geometry)).mode()[0])
    if table.has("geometry") and not table.has("lon"):
        text = table.text("geometry").dropna().head(20).str.upper()
        for dimension, pattern in (
            (2, r"POLYGON|^CRS\d"),
            (1, "LINESTRING"),
            (0, r"\d\.\d+[, ]+-?\d"),
        ):
            if text.str.contains(pattern).any():
                return dimension
    return None


def _column(table: Table, role: str) -> str | None:
    """The column whose name and contents suit the role best."""
    pattern, is_number = _COLUMNS[role]
    found = []
    for position, (name, cells) in enumerate(table.cells.head(2_000).items()):
        match = re.search(pattern, " ".join(words(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", str(name)))))
        if (
            not match
            or cells.dtype.name == "geometry"
            or cells.astype("str").isin(["", None]).mean() > 0.9
        ):
            continue
        numbers = parse_numbers(cells, stated=None, seen=None, kind="count")[0]
        share_distinct = cells.astype("str").nunique() / len(cells)
        if role == "id":
            suits = share_distinct > 0.9
        elif role == "name":
            suits = share_distinct > 0.3
        elif role in ("category", "class"):
            suits = share_distinct * len(cells) < max(len(cells) / 2, 30) and not key(
                str(name)
            ).endswith("id")
        else:
            suits = (numbers.count() > (~is_missing(cells)).sum() / 2) == is_number
        if suits:  # Visitors are better than check-ins or reviews.
            found.append((match[0] not in ("visit", "users"), position, str(name)))
    return min(found)[-1] if found else None


def probe(path: str) -> Source:
    return Source(kind="places", path=path)
