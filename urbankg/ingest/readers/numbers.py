"""Numbers as spreadsheets spell them. The decimal mark is decided for a whole column."""

import numpy as np
import pandas as pd

from urbankg.errors import InputError

MISSING = [
    *("", "-", "--", "\u2013", "\u2014", "?", ".", "..", "none", "null", "nil", "nan", "na", "n/a"),
    *("#n/a", "n.a.", "nd", "n/d", "s/d", "(s/d)", "(x)", "\\n", "unknown", "missing", "nat"),
]
SENTINELS = [-666666666, -888888888, -999999999, -222222222, -99999, -9999, -999]
_DECORATION = "[\\s\u00a0\u202f\u2009'\u2019$\u20ac\u00a3\u00a5\u20b9\u00b0]"
_SPELLED = {
    ".": r"[-+]?((\d+|[1-9]\d{0,2}(,\d{2,3})*,\d{3})(\.\d*)?|\.\d+)(e[-+]?\d+)?",
    ",": r"[-+]?((\d+|[1-9]\d{0,2}(\.\d{3})+)(,\d*)?|,\d+)(e[-+]?\d+)?",
}
_OTHER = {".": ",", ",": "."}


def is_missing(cells: pd.Series) -> pd.Series:
    return cells.isna() | cells.astype("str").str.strip().str.lower().isin(MISSING)


def parse_numbers(
    cells: pd.Series, *, stated: str | None, seen: str | None, kind: str
) -> tuple[pd.Series, pd.Series, str | None]:
    """The numbers, which cells are neither a number nor missing, and the decimal mark found.

    `stated` is the user's decimal mark and `seen` that of the file's other columns. Where every
    cell reads both ways, as 1.234 does, `kind` decides: a "count" has no decimals, a "coordinate"
    or other "reading" no thousands, and an "amount" or a "signed" one may have either.
    """
    if pd.api.types.is_numeric_dtype(cells):
        numbers, unreadable, mark = cells.astype("float64"), pd.Series(False, cells.index), None
    else:
        codes, distinct = pd.factorize(cells, use_na_sentinel=False)
        values = pd.Series(distinct, dtype=cells.dtype)
        numbers, mark = _from_text(values, stated, seen, kind)
        unreadable = numbers.isna() & ~is_missing(values)
        numbers, unreadable = (
            part.take(codes).set_axis(cells.index) for part in (numbers, unreadable)
        )
    return numbers.mask(numbers.isin(SENTINELS) | np.isinf(numbers)), unreadable, mark


def _from_text(
    cells: pd.Series, stated: str | None, seen: str | None, kind: str
) -> tuple[pd.Series, str | None]:
    typed = pd.Series(False, cells.index)
    if cells.dtype == object:  # A spreadsheet or JSON column can mix real numbers with text.
        typed = cells.map(lambda cell: isinstance(cell, int | float)).astype(bool)
    text = cells.mask(typed).astype("str").fillna("").str.normalize("NFKC").str.lower()
    text = text.str.replace("\u2212", "-").str.replace(_DECORATION, "", regex=True)
    text = text.str.replace(r"^\((.+)\)$|^(.+)-$", r"-\1\2", regex=True)  # Accountants' negatives
    text = text.mask((text == "t") & (kind == "reading"), "0")  # A trace of precipitation
    fits = {mark: text.str.fullmatch(pattern) for mark, pattern in _SPELLED.items()}
    only = {mark: int((fits[mark] & ~fits[_OTHER[mark]]).sum()) for mark in fits}
    found = max(only, key=only.__getitem__) if any(only.values()) else None
    either = text[fits["."] & fits[","] & text.str.contains("[.,]")]
    mark = stated or found or (_settle(either, seen, kind) if len(either) else ".")
    # A cell that can only be read the other way is read that way.
    comma = fits[","] & ((mark == ",") | ~fits["."])
    plain = text.str.replace(",", "").mask(comma, text.str.replace(".", "").str.replace(",", "."))
    numbers = plain.where(fits["."] | fits[","]).astype("float64")
    return numbers.mask(typed, cells.where(typed).astype("float64")), found


def _settle(either: pd.Series, seen: str | None, kind: str) -> str:
    written = "." if "." in either.iloc[0] else ","
    if kind in ("coordinate", "reading"):
        return written
    if kind == "count" or seen == _OTHER[written]:
        return _OTHER[written]
    raise InputError(
        f"{either.iloc[0]!r} could have thousands or decimals. "
        """Set the source's `decimal` to "." or ",", whichever is its decimal mark."""
    )
