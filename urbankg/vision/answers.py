"""Classifies tiles or a raster's cells: first whether each is inhabited, and then its class."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd

from urbankg.errors import InputError
from urbankg.progress import Progress
from urbankg.vision.gaps import REACH, GapFiller
from urbankg.vision.grid import COARSEST, Grid
from urbankg.vision.ground import WGS84
from urbankg.vision.heat import heat_map, heat_picture
from urbankg.vision.model import ImageModel
from urbankg.vision.pictures import CHUNK, Pictures
from urbankg.vision.tiles import MIN_PIXELS, Tiles

Look = Callable[[ImageModel, np.ndarray], tuple[Pictures, int]]
"""The pictures that a model needs for some rows, and how many there are for each."""


@dataclass(frozen=True)
class Answerer:
    """Either model may be missing. `heat` is given each classified row and a PNG of its heat."""

    model: ImageModel | None
    inhabited: ImageModel | None
    kept: Path
    progress: Progress
    heat: Callable[[int, bytes], None] | None = None

    def tiles(self, tiles: Tiles) -> pd.DataFrame:
        names = np.array(tiles.names, object)

        def look(model: ImageModel, rows: np.ndarray) -> tuple[Pictures, int]:
            least = max(MIN_PIXELS, round(model.card.pixels / COARSEST))
            return tiles.pictures(names[rows].tolist(), least, model.card.white), 1

        return pd.DataFrame({"image": names}, dtype="str").join(
            self._answer(look, len(names), None)
        )

    def cells(
        self, grid: Grid, cells: gpd.GeoDataFrame, *, out_of_fold: bool, fill_gaps: bool
    ) -> gpd.GeoDataFrame:
        """In WGS 84. With `out_of_fold`, a cell that was trained on gets its held-out answer."""

        def look(model: ImageModel, rows: np.ndarray) -> tuple[Pictures, int]:
            return grid.pictures(cells.iloc[rows], model.card.span, model.card.white)

        middles = cells.centroid.to_crs(WGS84)
        middles = middles.where(np.isfinite(middles.x))
        table = cells[["cell"]].assign(longitude=middles.x.round(7), latitude=middles.y.round(7))
        table = table.join(self._answer(look, len(cells), cells if out_of_fold else None))
        if fill_gaps and self.model:
            table = _filled(table, self.model)
        shapes = cells.geometry.to_crs(WGS84)
        return gpd.GeoDataFrame(table, geometry=shapes.where(np.isfinite(table["longitude"])))

    def _answer(self, look: Look, count: int, trained: gpd.GeoDataFrame | None) -> pd.DataFrame:
        rows = np.arange(count)
        table = pd.DataFrame({"inhabited": pd.NA, "inhabited_chance": np.nan}, rows)
        first = pd.DataFrame(columns=["unusual", "basis", "problem"])
        if self.inhabited:
            first = self._ask(self.inhabited, look, rows, trained, "Finding what is inhabited")
            chance = first["probability_2"]
            table = pd.DataFrame(
                {
                    "inhabited": (chance > 0.5).astype("boolean").mask(chance.isna()),
                    "inhabited_chance": chance,
                }
            )
            rows = rows[chance > 0.5]
        remarks = first[["unusual", "basis", "problem"]].reindex(table.index).astype(object)
        if self.model:
            second = self._ask(self.model, look, rows, trained, "Classifying")
            remarks.loc[rows] = second[remarks.columns]
            table = (
                second.drop(columns=remarks.columns)
                .reindex(table.index)
                .astype({"class": "Int64"})
                .join(table)
            )
        kinds = {"inhabited": "boolean", "unusual": "boolean", "basis": "str", "problem": "str"}
        return table.join(remarks).astype(kinds)

    def _ask(
        self,
        model: ImageModel,
        look: Look,
        rows: np.ndarray,
        trained: gpd.GeoDataFrame | None,
        stage: str,
    ) -> pd.DataFrame:
        """A row with several pictures gets the mean of their outputs, if half are usable."""
        classifier, (pictures, each) = model.classifier, look(model, rows)
        outputs = np.full((len(pictures), classifier.head.weight.shape[1] + 1), np.nan)
        encoder, drawn = classifier.encoder, set[int]()
        for positions, pixels in pictures.batches(encoder.size, max(encoder.batching.size, CHUNK)):
            self.progress(stage, int(positions[0]), len(pictures))
            outputs[positions] = classifier.outputs(pixels, self.kept)
            for row, picture in zip(rows[positions // each], pixels, strict=True):
                if self.heat and model is (self.model or self.inhabited) and row not in drawn:
                    self.heat(row, heat_picture(picture, heat_map(classifier, picture)))
                    drawn.add(row)
        by_row = pd.DataFrame(outputs).groupby(rows.repeat(each))
        means = by_row.mean()[by_row.count()[0] >= each / 2]
        table = classifier.table(means.to_numpy()).set_axis(means.index).assign(basis="pixels")
        if trained is not None:
            held = _by_cell(model.held_out, trained, table.columns.drop(["unusual", "basis"]))
            held = held[held.index.isin(table.index)].assign(basis="pixels, out of fold")
            held["class"] = classifier.scale.classes(held["ratio"].to_numpy())
            table.loc[held.index, held.columns] = held
        problems = pd.Series(
            {rows[at // each]: why for at, why in pictures.problems.items()}, dtype="str"
        )
        return table.reindex(rows).assign(problem=problems.drop(table.index, errors="ignore"))


def _by_cell(examples: pd.DataFrame, cells: gpd.GeoDataFrame, columns: pd.Index) -> pd.DataFrame:
    """For each cell that holds examples, the means of their `columns`."""
    located = examples.dropna(subset=["longitude", "latitude"])
    points = gpd.GeoSeries.from_xy(located["longitude"], located["latitude"], crs=WGS84)
    example, cell = cells.sindex.query(points.to_crs(cells.crs), "intersects")
    return located[columns].iloc[example].groupby(cell).mean()


def _filled(table: pd.DataFrame, model: ImageModel) -> pd.DataFrame:
    """Only the very cells that were trained on have a census value of their own."""
    scale, known = model.classifier.scale, model.held_out.dropna(subset=["longitude", "latitude"])
    census = (
        table["cell"].map(known.set_index("name")["label"]).where(table["problem"].isna()).dropna()
    )
    if known.empty or not (near := (filler := GapFiller(known, scale)).reaches(table)).any():
        raise InputError(
            f"No labelled picture lies within {REACH / 1000:g} km of these cells, so there are no "
            "gaps to fill. Train on this city's census first."
        )
    classes = scale.classes(census.to_numpy())
    measured = pd.DataFrame(dict.fromkeys(["ratio", "low", "high", "mean"], census)).assign(
        **{f"probability_{k}": (classes == k) * 1.0 for k in range(1, len(scale.cuts) + 2)},
        **{"class": classes, "basis": "census", "inhabited": True},
    )
    table = table.copy()
    for part in (
        filler.fill(table[near & table["ratio"].notna()]).assign(basis="pixels and neighbours"),
        measured,
    ):
        for name, column in part.items():
            table.loc[part.index, name] = column
    return table
