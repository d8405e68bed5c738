"""Where graduates live, or any other census ratio, from pictures of the ground."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import geopandas as gpd
import pandas as pd

from urbankg.city.imagery.files import (
    CityFiles,
    Paths,
    Where,
    absolute,
    find_paths,
    open_table,
    without_settings,
)
from urbankg.city.imagery.labelling import Data, labelled
from urbankg.city.imagery.results import Classified, Inferred, Result
from urbankg.city.imagery.totals import zone_totals
from urbankg.city.models import ModelShelf
from urbankg.config import CityConfig
from urbankg.errors import InputError, NotReadyError
from urbankg.ingest.readers.geometry import POSITION
from urbankg.ingest.sources import census
from urbankg.ingest.sources.imagery import store_cells
from urbankg.progress import Progress
from urbankg.vision.card import ImageCard, read_card
from urbankg.vision.grid import CELL_METRES, Grid
from urbankg.vision.rasters import Mosaic, Raster, find_rasters
from urbankg.vision.recipe import Recipe
from urbankg.vision.tiles import Tiles, open_tiles
from urbankg.workspace import Workspace

if TYPE_CHECKING:
    from urbankg.city.imagery.classifying import Classifying
    from urbankg.vision.evaluate import ImageEvaluation
    from urbankg.vision.learning import Learner
    from urbankg.vision.model import ImageModel

_RECIPE = ("preset", "backbone", "classes", "views", "epochs", "seed")


class Imagery:
    """`train` and `evaluate` take the options of their commands as keywords: `labels`, `images`,
    `target`, `group`, `residents`, `min_residents`, `cell`, `offset`, `inhabited`, `buildings`,
    `preset`, `backbone`, `classes`, `views`, `epochs` and `seed`."""

    def __init__(
        self,
        folder: Path,
        workspace: Workspace,
        shelf: ModelShelf,
        config: Callable[[], CityConfig],
        build: Callable[..., object],
        progress: Progress,
    ) -> None:
        self._folder, self._workspace, self._config = folder, workspace, config
        self._build, self._progress, self._shelf = build, progress, shelf
        self._ready: dict[Path, ImageModel] = {}
        self._loading = threading.Lock()

    def train(self, **options: Any) -> ImageCard:
        """Train in this process, and make the result the city's model, or its inhabited model."""
        data, recipe = _settings(options)
        with self._learner(data, recipe) as learner:
            from urbankg.vision.model import ImageModel

            model = ImageModel.train(learner, asdict(data))
        self._shelf.add(_kind(data.inhabited), model.save)
        return model.card

    def evaluate(
        self,
        *,
        splits: Sequence[str] = ("grouped", "random", "cities"),
        folds: int = 5,
        **options: Any,
    ) -> "ImageEvaluation":
        """Test on held-out folds, of which the first `folds` are run. The model is left alone.

        Where no files are named, the options not given are those of the last training.
        """
        from urbankg.vision.evaluate import check_plan, evaluate_images

        check_plan(list(splits), folds)
        given = {name: value for name, value in options.items() if value is not None}
        last = self._shelf.only(_kind(given.get("inhabited", False)))
        last = last or self._shelf.only("inhabited")
        if last and given.keys().isdisjoint({"labels", "images", "buildings"}):
            card = read_card(last)
            given = card.data | ({} if "preset" in given else card.recipe) | given
        config = self._config()
        with self._learner(*_settings(given)) as learner:
            return evaluate_images(
                learner, list(splits), folds, config.name, simulated=config.simulated
            )

    def card(self, *, inhabited: bool = False) -> ImageCard:
        """How the model was trained, and how well it scored."""
        if not (folder := self._shelf.only(_kind(inhabited))):
            raise NotReadyError(
                f"There is no {'inhabited' if inhabited else 'image'} model. Run `urbankg imagery "
                f"train{' --inhabited' * inhabited}`."
            )
        return read_card(folder)

    def classify(
        self,
        images: Paths | Tiles,
        *,
        cell: float | None = None,
        offset: tuple[float, float] = (0, 0),
        points: Where | pd.DataFrame | None = None,
        tiles: bool = False,
        fill_gaps: bool = False,
        heat_maps: Where | None = None,
    ) -> pd.DataFrame:
        """A row for each tile, or a GeoDataFrame with one for each cell of the rasters.

        `cell` and `offset` set the grid, in metres; `points` puts a cell around each instead.
        `tiles` takes each GeoTIFF as one picture. `heat_maps` is a folder for a PNG of each row.
        The table's `attrs` has the `target`, its `cuts`, what was `skipped`, and `notes`.
        """
        if isinstance(images, Tiles):
            return self._classifying(heat_maps).tiles(images)
        paths = find_paths(images)
        if rasters := [] if tiles else self.rasters(paths):
            crs, trained = (self.card().grid if fill_gaps else None) or (None, offset)
            grid = self.grid(rasters, cell, offset if any(offset) else trained, crs)
            return self._classifying(heat_maps).raster(grid, points, fill_gaps=fill_gaps)
        if cell or any(offset) or points is not None or fill_gaps:
            raise InputError("Cells, points and gaps are for georeferenced rasters, not for tiles.")
        with open_tiles(paths) as found:
            return self._classifying(heat_maps).tiles(found)

    def rasters(self, paths: list[Path]) -> list[Path]:
        """The files to cut into cells. None if they are tiles, as GeoTIFFs that are no larger than
        the tiles which the model learnt from are."""
        if not (found := find_rasters(paths)):
            return []
        sample, card = (
            [Raster.open(path) for path in found[:: len(found) // 25 + 1]],
            self._cards()[0],
        )
        widest = max(max(raster.shape) * raster.resolution for raster in sample)
        if not card.grid and widest < 1.25 * (card.span or 0):
            return []
        for path in (path for path in paths if not find_rasters([path])):
            raise InputError(
                f"{path.name} holds tiles, and {found[0].name} is a raster. Classify them apart."
            )
        return found

    def grid(
        self,
        rasters: list[Path] | Mosaic,
        cell: float | None,
        offset: tuple[float, float],
        crs: str | None = None,
    ) -> Grid:
        """The grid that `classify` would cut. It refuses unfit rasters without loading a model."""
        mosaic, cards = rasters if isinstance(rasters, Mosaic) else Mosaic(rasters), self._cards()
        size = cell if cell is not None else cards[0].span if cards[0].grid else None
        grid = Grid.over(mosaic, CELL_METRES if size is None else size, offset, crs)
        for card in cards:
            grid.require_fine(card.span, card.pixels)
        return grid

    def classify_into(self, result: str, **options: Any) -> Classified:
        """As `classify`, for a job: the cells are stored, and any upload is deleted."""
        stored = Result(self._workspace, result)
        try:
            if not stored.is_done:
                stored.store(self.classify(**options))
        finally:
            stored.upload.unlink(missing_ok=True)
        return stored.summary()

    def totals(
        self,
        cells: pd.DataFrame,
        areas: Where | pd.DataFrame,
        population: Where | pd.DataFrame | None = None,
    ) -> gpd.GeoDataFrame:
        """Population-weighted totals of classified cells for each of your `areas`.

        `population` has polygons or INSPIRE ids; by default it is the city's census.
        """
        target = cells.attrs.get("target", "")
        own = (
            self._files.census(census.ROLES, {}, "give --population") if population is None else []
        )
        with without_settings():
            people = own or [open_table(population, census.ROLES)]
            return zone_totals(
                cells, open_table(areas, POSITION), people, target.partition(" / ")[2]
            )

    def infer(self, *, fill_gaps: bool = False, build: bool = True) -> Inferred:
        """Classify each of the city's imagery sources, and load the cells into the graph, or with
        `build` off leave that to the next build. A cell that was trained on goes in out of fold."""
        card, mosaics, found = self.card(), self._files.imagery(""), {}
        crs, offset = card.grid or (None, (0, 0))
        for name, mosaic in mosaics.items():
            grid = self.grid(mosaic, None, offset, crs)
            found[name] = self._classifying(None).raster(
                grid, out_of_fold=True, fill_gaps=fill_gaps
            )
        for name, cells in found.items():
            store_cells(cells, self._workspace.folder("imagery"), name)
        if build:
            self._build(only=list(found))
        return Inferred(
            {name: {"cells": len(cells), **cells.attrs} for name, cells in found.items()}
        )

    @property
    def _files(self) -> CityFiles:
        return CityFiles(self._config(), self._folder, self._workspace)

    @contextmanager
    def _learner(self, data: Data, recipe: Recipe) -> Iterator["Learner"]:
        self._progress("Reading labels", 0, 1)
        with labelled(data, self._files) as examples:
            from urbankg.vision.learning import Learner

            yield Learner(examples, recipe, self._workspace.folder("embeddings"), self._progress)

    def _cards(self) -> list[ImageCard]:
        folders = filter(None, (self._shelf.only(_kind(gate)) for gate in (False, True)))
        return [read_card(folder) for folder in folders] or [self.card()]

    def _classifying(self, heat_maps: Where | None) -> "Classifying":
        self._cards()
        from urbankg.city.imagery.classifying import Classifying
        from urbankg.vision.answers import Answerer
        from urbankg.vision.model import ImageModel

        with self._loading:
            folders = [self._shelf.only(_kind(gate)) for gate in (False, True)]
            self._ready = {f: self._ready.get(f) or ImageModel.open(f) for f in folders if f}
            model, gate = (self._ready[folder] if folder else None for folder in folders)
        answerer = Answerer(model, gate, self._workspace.folder("embeddings"), self._progress)
        return Classifying(answerer, Path(heat_maps) if heat_maps else None)


def _settings(options: dict[str, Any]) -> tuple[Data, Recipe]:
    """From the keywords of `train`, where None stands for the default."""
    given = absolute({name: value for name, value in options.items() if value is not None})
    if given.get("inhabited") or "buildings" in given:
        given |= {"inhabited": True, "classes": 2}
    if "buildings" in given and given.get("preset") != "paper":
        given.setdefault("views", 2)  # Its embeddings cannot be shared with the other model.
    recipe = Recipe.of(**{name: given.pop(name) for name in _RECIPE if name in given})
    return Data(**given), recipe


def _kind(inhabited: bool) -> str:
    return "inhabited" if inhabited else "imagery"
