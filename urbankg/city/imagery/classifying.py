"""From files to a table of classes, with what its reader should know."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

import geopandas as gpd
import pandas as pd
import shapely

from urbankg.city.imagery.files import Where, open_table, without_settings
from urbankg.errors import InputError
from urbankg.ingest.readers.geometry import POSITION, read_points
from urbankg.vision.answers import Answerer
from urbankg.vision.grid import Grid
from urbankg.vision.tiles import HEAT_MAP, Tiles

NO_GATE = "No inhabited model has been trained, so everything gets a class, fields and water too."


@dataclass(frozen=True)
class Classifying:
    answerer: Answerer
    heat_maps: Path | None = None
    """The folder for a PNG of each classified row."""

    def tiles(self, tiles: Tiles) -> pd.DataFrame:
        table = self._drawing(tiles.names).tiles(tiles)
        if table["problem"].notna().all():
            name, problem = table[["image", "problem"]].iloc[0]
            raise InputError(f"{name} cannot be classified. {problem[0].upper()}{problem[1:]}")
        return self._described(table, table)

    def raster(
        self,
        grid: Grid,
        points: Where | pd.DataFrame | None = None,
        *,
        out_of_fold: bool = False,
        fill_gaps: bool = False,
    ) -> gpd.GeoDataFrame:
        """A grid's cells that are mostly nodata are left out. Every one of `points` has a row."""
        if fill_gaps and not self.answerer.model:
            raise InputError("Filling gaps needs a model of classes. Run `urbankg imagery train`.")
        cells = grid.cells() if points is None else _around(grid, points)
        answerer = self._drawing(cells["cell"].tolist())
        table = answerer.cells(grid, cells, out_of_fold=out_of_fold, fill_gaps=fill_gaps)
        if table["problem"].notna().all():
            raise InputError(
                f"Every cell of {grid.size:g} m is mostly nodata. Choose a smaller --cell, or use "
                "--tiles if each file is one picture."
            )
        if points is not None:
            table["problem"] = cells["problem"].fillna(table["problem"])
            return self._described(table, table)
        kept = table[table["problem"].isna()].drop(columns="problem").reset_index(drop=True)
        kept.attrs["grid"] = [grid.crs.to_string(), grid.size]
        return self._described(kept, table)

    def _drawing(self, names: list[str]) -> Answerer:
        if not (folder := self.heat_maps):
            return self.answerer
        if folder.is_file():
            raise InputError(f"{folder} is a file. Name a folder for the heat maps.")
        folder.mkdir(parents=True, exist_ok=True)
        safe = pd.Series([re.sub(r"[^\w.-]|^\.", "_", name)[:180] for name in names])
        safe = safe.mask(safe.str.casefold().duplicated(), safe + "-" + safe.index.astype("str"))

        def save(row: int, png: bytes) -> None:
            (folder / f"{safe[row]}{HEAT_MAP}").write_bytes(png)

        return replace(self.answerer, heat=save)

    def _described(self, table: pd.DataFrame, every: pd.DataFrame) -> pd.DataFrame:
        model, notes = self.answerer.model, []
        if not self.answerer.inhabited:
            notes.append(NO_GATE)
        if not model:
            notes.append("Only the inhabited model has been trained, so there are no classes.")
        if unusual := int(table["unusual"].sum()):
            notes.append(
                f"{unusual:,} of {len(table):,} are unlike the imagery trained on; see `unusual`."
            )
        table.attrs |= {
            "target": model.card.target if model else "inhabited",
            "cuts": model.card.cuts if model else [],
            "skipped": {str(why): int(n) for why, n in every["problem"].value_counts().items()},
            "notes": notes,
        }
        return table


def _around(grid: Grid, points: Where | pd.DataFrame) -> gpd.GeoDataFrame:
    with without_settings():
        table = open_table(points, POSITION | {"id": "id name"})
        at = read_points(table, grid.mosaic.extent)
    names = table.text("id").fillna(table.cells.index.to_series().astype("str"))
    cells = grid.around(names.tolist(), at["longitude"].to_numpy(), at["latitude"].to_numpy())
    outside = ~cells.intersects(shapely.union_all(grid.mosaic.outlines(grid.crs)))
    table.reject(outside.set_axis(table.cells.index), "outside the rasters")
    return cells.assign(problem=table.reasons.array)
