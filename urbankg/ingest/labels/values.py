"""The columns that labels of tiles and census areas have in common."""

from dataclasses import dataclass

import pandas as pd

from urbankg.errors import InputError, suggest
from urbankg.ingest.readers.table import Roles, Table
from urbankg.ingest.sources import census

LABEL_ROLES: Roles = census.ROLES | {
    "image": "image image_name filename file_name file tile",
    "target": "graduate_share graduate_ratio ratio share target",
    "base": "base",
    "group": "group tract_geoid tract geoid",
    "site": "site",
    "city": "city",
    "metres_per_pixel": "metres_per_pixel meters_per_pixel",
}
GRADUATES = "graduate share"


@dataclass(frozen=True)
class Columns:
    """The names that the user gave. `target` is a column, or a ratio such as "a + b / c"."""

    target: str | None = None
    group: str | None = None
    residents: str | None = None

    def mapped(self) -> dict[str, str | list[str]]:
        above, _, below = (self.target or "").partition(" / ")
        named = {"target": above, "base": below, "group": self.group, "population": self.residents}
        return {role: name.strip() for role, name in named.items() if name}


def read_values(table: Table, *, inhabited: bool) -> tuple[pd.DataFrame, str]:
    """Each row's `value` and `residents`, and the value's name. A ratio of counts has a `base`."""
    rows = pd.DataFrame({"residents": table.optional_numbers("population", "count")})
    stated = table.source.columns.get("target")
    if inhabited:
        _require(table, bool(stated) or table.has("population"), "residents", "--residents")
        rows["residents"] = table.numbers("target", "count") if stated else rows["residents"]
        return rows.assign(value=rows["residents"]), "inhabited"
    if "base" in table.source.columns:
        above, below, name = "target", "base", f"{stated} / {table.source.columns['base']}"
    elif table.has("target"):
        return rows.assign(value=_ratios(table)), str(stated or table.raw("target").name).strip()
    else:
        above, below, name = (
            "graduates",
            "adults" if table.has("adults") else "population",
            GRADUATES,
        )
        _require(table, table.has(above) and table.has(below), "graduate_share", "--target")
    base = table.numbers(below, "count")
    value = table.numbers(above, "count") / base.where(base > 0)
    if name == GRADUATES:
        table.reject(value > 1, f"more graduates than {below}")
        rows["residents"] = rows["residents"].fillna(base)
    return rows.assign(value=value, base=base), name


def _ratios(table: Table) -> pd.Series:
    """A spreadsheet may have written 0.45 as 45%."""
    cells = table.raw("target") if " + " not in str(table.source.columns.get("target")) else None
    if cells is None or not (percent := cells.astype("str").str.contains("%")).any():
        return table.numbers("target", "signed")
    table.cells = table.cells.copy()
    table.cells[cells.name] = cells.astype("str").str.replace("%", "")
    numbers = table.numbers("target", "signed")
    if (bare := ~percent & (numbers > 1)).any():
        raise InputError(
            f"{table.file}, line {bare.idxmax()}: {cells.name} has no % here, and has elsewhere. "
            f"Write all alike."
        )
    return numbers.mask(percent, (numbers / 100).round(12))


def _require(table: Table, found: bool, column: str, option: str) -> None:
    if not found:
        raise InputError(
            f"{table.file} has no column {column!r}. Name the right one with {option}. "
            f"{suggest(column, map(str, table.cells.columns))}"
        )
