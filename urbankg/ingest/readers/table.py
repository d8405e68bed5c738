"""One file of a source: its columns by role, and the fate of each of its rows."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd

from urbankg.config import Source
from urbankg.errors import InputError, suggest
from urbankg.ingest.readers.delimited import OVERFLOW
from urbankg.ingest.readers.files import IsColumn, file_name, read_file
from urbankg.ingest.readers.numbers import is_missing, parse_numbers
from urbankg.text import key

Roles = dict[str, str]
"""What a source can use, each with the column names that need no mapping, best first."""


class NoRowsError(InputError):
    def __init__(self, file: str) -> None:
        super().__init__(f"{file} has no rows to load. Check that the export finished.")


class Table:
    """Columns come out whole, indexed by line. A row keeps the first reason it is rejected for."""

    def __init__(self, cells: pd.DataFrame, file: str, source: Source, roles: Roles) -> None:
        self.file, self.source = file, source
        self.notes: list[str] = list(cells.attrs.get("notes", ()))
        self._names = _column_names(source, roles)
        self._decimal: str | None = None
        self.credit: str | None = cells.attrs.get("credit")
        self.units: dict[str, str] = cells.attrs.get("units", {})
        if cells.empty:
            raise NoRowsError(file)
        filled = cells.apply(_is_filled).astype(bool)
        self.cells = cells[filled.any(axis="columns").to_numpy()]
        self.reasons = pd.Series(None, self.cells.index, dtype="str")
        if self.cells.empty:
            raise NoRowsError(file)
        if OVERFLOW in self.cells:
            self.reject(filled[OVERFLOW][self.cells.index], "more cells than the header has")
            self.cells = self.cells.drop(columns=OVERFLOW)
        for role in filter(self.has, source.columns):
            self._terms(role)

    @classmethod
    def read(cls, path: Path, source: Source, roles: Roles) -> "Table":
        return cls(
            read_file(path, source, is_column(source, roles)),
            file_name(path, source),
            source,
            roles,
        )

    @property
    def kept(self) -> pd.Series:
        return self.reasons.isna()

    def reject(self, rows: pd.Series, reason: str) -> None:
        self.reasons = self.reasons.mask(rows.astype(bool) & self.kept, reason)

    def reject_lines(self, lines: pd.Index, reason: str) -> None:
        self.reject(self.reasons.index.to_series().isin(lines), reason)

    def require_whole(self) -> None:
        """For a table whose result would be wrong with a row left out."""
        if (line := self.reasons.first_valid_index()) is not None:
            raise InputError(f"{self.file}, line {line}: {self.reasons[line]}. Mend or delete it.")

    def has(self, role: str) -> bool:
        """A role mapped to "" is absent, whatever the columns are called."""
        if role in self.source.columns:
            return bool(self.source.columns[role])
        return self._find(self._names[role]) is not None

    def raw(self, role: str) -> pd.Series:
        return self._require(role, self._names[role])

    def _require(self, role: str, names: list[str]) -> pd.Series:
        column = self._find(names)
        if column is None:
            wanted = names[0]
            setting = "" if self.source.name == "" else f" of source {self.source.name!r}"
            raise InputError(
                f"{self.file} has no column {wanted!r}. Name the right one in `columns = "
                f'{{ {role} = "..." }}`{setting}. {suggest(wanted, map(str, self.cells.columns))}'
            )
        return column

    def text(self, role: str) -> pd.Series:
        """Trimmed text, missing only where empty: `NA` is a name like any other."""
        if not self.has(role):
            return pd.Series(None, self.cells.index, dtype="str")
        cells = self.raw(role)
        if pd.api.types.is_integer_dtype(cells) or pd.api.types.is_datetime64_any_dtype(cells):
            return cells.astype("str")
        if not isinstance(cells.dtype, pd.StringDtype):
            cells = cells.astype(object).map(_as_text, na_action="ignore").astype("str")
        text = cells.str.replace("[\\s\u00a0\ufeff\u200b]+", " ", regex=True).str.strip()
        text = text.mask(text == "")
        # Some programs write a column of whole numbers, ids among them, as 12.0.
        return text.str.removesuffix(".0") if text.dropna().str.fullmatch(r"\d+\.0").all() else text

    def numbers(self, role: str, kind: str) -> pd.Series:
        """Floats; rows that hold something else are rejected. See `parse_numbers` for `kind`."""
        numbers, faulty = self._numbers(role, kind, tolerated=0.5)
        self.reject(faulty, f"{role} is not a usable number")
        return numbers

    def optional_numbers(self, role: str, kind: str) -> pd.Series:
        """As `numbers`, but a row is worth keeping without them."""
        if not self.has(role):
            return pd.Series(np.nan, self.cells.index)
        numbers, faulty = self._numbers(
            role, kind, tolerated=max(0.1, min(3 / len(self.cells), 0.5))
        )
        return self.unknown_where(numbers, faulty, f"{role} is not a usable number")

    def unknown_where(self, values: pd.Series, faulty: pd.Series, fault: str) -> pd.Series:
        """`values` without the faulty ones, which earn a note."""
        if (noted := faulty & self.kept).any():
            self.notes.append(
                f"{fault} in {noted.sum():,} of the rows, first on line {noted.idxmax()}, and "
                "counts as unknown there"
            )
        return values.mask(faulty)

    def _numbers(self, role: str, kind: str, tolerated: float) -> tuple[pd.Series, pd.Series]:
        total, faulty = 0, False
        for cells in self._terms(role):
            with self.about(cells):
                numbers, unreadable, mark = parse_numbers(
                    cells, stated=self.source.decimal, seen=self._decimal, kind=kind
                )
                refuse_if_many(
                    cells, unreadable, tolerated, "a number. Correct them, or map another column"
                )
            self._decimal = self._decimal or mark
            negative = (numbers < 0) & (kind in ("count", "amount"))
            total, faulty = numbers.mask(negative) + total, unreadable | negative | faulty
        return total, faulty

    def row_hashes(self, lines: pd.Series | slice = slice(None)) -> pd.Series:
        """Equal for rows that are equal in every cell."""
        cells = pd.DataFrame(self.cells).loc[lines].astype("str")
        return pd.util.hash_pandas_object(cells, index=False)

    @contextmanager
    def about(self, cells: pd.Series) -> Iterator[None]:
        """Name the file and the column in an error."""
        try:
            yield
        except ValueError as error:
            raise InputError(f"{self.file}, column {cells.name!r}: {error}") from error

    def _terms(self, role: str) -> list[pd.Series]:
        """A role's column, or those of a sum such as "bachelors + masters"."""
        mapped = self._names[role][0]
        if " + " not in mapped or self._find([mapped]) is not None:
            return [self.raw(role)]
        return [self._require(role, [name]) for name in mapped.split(" + ")]

    def _find(self, names: list[str]) -> pd.Series | None:
        # Socrata's own columns, such as ":id", change whenever a data set is published anew.
        headers = [re.sub(r"^:.*", "", str(name)) for name in self.cells.columns]
        for name in names:
            matches = [i for i, header in enumerate(headers) if header == name] or [
                i for i, header in enumerate(headers) if key(header) == key(name) != ""
            ]
            columns = [self.cells.iloc[:, i] for i in matches]
            if any(not column.equals(columns[0]) for column in columns[1:]):
                raise InputError(f"{self.file} has two different columns {name!r}. Rename one.")
            if columns:
                return columns[0]
        return None


def is_column(source: Source, roles: Roles) -> IsColumn:
    wanted = {key(name) for names in _column_names(source, roles).values() for name in names}
    return lambda cell: len(cell) < 200 and key(cell) in wanted


def _column_names(source: Source, roles: Roles) -> dict[str, list[str]]:
    for role in set(source.columns) - set(roles):
        raise InputError(
            f"Source {source.name!r}: unknown key {role!r} in `columns`. {suggest(role, roles)}"
        )
    mapped = {r: [n] if isinstance(n, str) else n for r, n in source.columns.items() if n}
    return {role: usual.split() for role, usual in roles.items()} | mapped


def _is_filled(cells: pd.Series) -> pd.Series:
    if isinstance(cells.dtype, pd.StringDtype):
        return cells.fillna("").str.strip() != ""
    if cells.dtype == object:
        return cells.notna() & cells.map(lambda c: not isinstance(c, str) or bool(c.strip()))
    return cells.notna()


def _as_text(cell: object) -> str:
    if pd.api.types.is_list_like(cell):
        return ";".join(map(str, cell))  # type: ignore[call-overload]
    # A column of whole numbers turns to floats when it has a gap.
    return re.sub(r"\.0$", "", str(cell)) if isinstance(cell, float) else str(cell)


def refuse_if_many(cells: pd.Series, unreadable: pd.Series, tolerated: float, advice: str) -> None:
    if unreadable.any() and unreadable.sum() > tolerated * (~is_missing(cells)).sum():
        line = unreadable.idxmax()
        raise InputError(
            f"{unreadable.sum():,} values, such as {cells[line]!r} on line {line}, are not "
            f"{advice}."
        )
