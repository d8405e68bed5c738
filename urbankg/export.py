"""Writes a result in the format that its file name asks for."""

import os
from pathlib import Path

import pandas as pd

from urbankg.errors import InputError
from urbankg.workspace import replacing

FORMATS = (".csv", ".parquet", ".geojson", ".gpkg")


def check_output(path: Path, formats: tuple[str, ...] = FORMATS) -> None:
    """Refuse a file that cannot be written, before any work is spent on its content."""
    if path.suffix.lower() not in formats:
        raise InputError(
            f"Cannot write {path.name}. End its name with one of {', '.join(formats)}."
        )
    if path.is_dir() or not os.access(path.parent, os.W_OK):
        raise InputError(f"Cannot write {path}. Name a file in a folder that exists.")


def write_table(table: pd.DataFrame, path: Path, credits: str = "") -> None:
    """A CSV gets shapes as WKT, no cell that is a formula, and its credits in a file beside it."""
    check_output(path)
    with replacing(path) as draft:
        if draft.suffix == ".csv":
            as_csv(table).to_csv(draft, index=False)
            if credits:
                path.with_suffix(".credits.txt").write_text(f"{credits}\n", encoding="utf-8")
        elif draft.suffix == ".parquet":
            credited = table.copy(deep=False)
            credited.attrs = {"credits": credits}
            credited.to_parquet(draft, index=False)
        elif hasattr(table, "to_file"):
            # A GeoPackage keeps these two names for itself, unless it is given others.
            taken = {str(name).lower() for name in table.columns} if draft.suffix == ".gpkg" else ()
            own = {"FID": "fid", "GEOMETRY_NAME": "geom"}
            renamed = {option: f"gpkg_{name}" for option, name in own.items() if name in taken}
            table.to_file(draft, layer=path.stem, DESCRIPTION=credits, **renamed)
        else:
            raise InputError(
                f"This result has no geometry for {path.name}. Write .csv or .parquet."
            )


def iso_times(times: pd.Series) -> pd.Series:
    """As 2024-03-31T18:00:00+02:00."""
    codes, distinct = pd.factorize(times)
    return pd.Series(
        pd.array([time.isoformat() for time in distinct], "str").take(codes), times.index
    )


def as_csv(table: pd.DataFrame) -> pd.DataFrame:
    plain = pd.DataFrame(table.to_wkt(rounding_precision=-1) if hasattr(table, "to_wkt") else table)
    return plain.apply(_defused).set_axis(
        _defused(plain.columns.to_series().astype("str")), axis="columns"
    )


def _defused(cells: pd.Series) -> pd.Series:
    """Spreadsheets run text that starts like a formula, unless an apostrophe comes first."""
    if pd.api.types.is_numeric_dtype(cells):
        return cells
    text = cells.astype("str")
    risky = text.str.contains(r"^[=+\-@\t\r]") & ~text.str.fullmatch(r"[-+][\d.,]*(e[-+]?\d+)?")
    return text.mask(risky, "'" + text)
