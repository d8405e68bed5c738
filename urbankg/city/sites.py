"""`City.sites`: where a store will do well, and why."""

import threading
from collections.abc import Callable
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import geopandas as gpd
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from urbankg.city.candidates import MAX_CANDIDATES, Rows
from urbankg.city.models import ModelShelf, find_start
from urbankg.city.ranking import Search, rank_sites
from urbankg.city.snapshots import Snapshots
from urbankg.config import CityConfig
from urbankg.errors import InputError, NotReadyError
from urbankg.graphml.sites.points import Points
from urbankg.graphml.sites.predictor import Predictor, Store
from urbankg.graphml.sites.results import Explanation, ModelCard
from urbankg.graphml.sites.scored import Scored
from urbankg.graphml.sites.train import Training, train_sites
from urbankg.graphml.sites.trained import Trained
from urbankg.graphml.sites.view import find_category
from urbankg.graphml.whatif.opening import DEFAULT_MINUTES
from urbankg.graphml.whatif.results import Opening
from urbankg.progress import Progress

if TYPE_CHECKING:
    from urbankg.graphml.sites.evaluation.results import Evaluation


class Sites:
    """Wherever a method takes them, `brand` is the chain that the new store would belong to, and
    `size` its size, for a model that allows for it."""

    def __init__(
        self,
        snapshots: Snapshots,
        shelf: ModelShelf,
        config: Callable[[], CityConfig],
        progress: Progress,
    ) -> None:
        self._snapshots, self._config = snapshots, config
        self._shelf, self._progress = shelf, progress
        self._ready: dict[Path, Predictor] = {}
        self._loading = threading.Lock()

    def train(
        self,
        category: str,
        *,
        target: str | None = None,
        holdout_brand: str | None = None,
        preset: str = "default",
        seed: int = 0,
        start: str | PathLike[str] | None = None,
        fine_tune: bool = True,
    ) -> ModelCard:
        """Train in this process, and make the result the category's model.

        `target` is sales, visits or openings; by default, the first of them that the city has.
        `start` is another city's file, workspace or model, used as it is unless `fine_tune`.
        """
        folder = str(find_start(start, category)) if start else None
        training = Training(category, target, holdout_brand, preset, seed, folder, fine_tune)
        trained = train_sites(self._snapshots.current(self._progress), training, self._progress)
        self._shelf.add("sites", trained.save)
        return trained.card

    def evaluate(
        self,
        category: str,
        *,
        target: str | None = None,
        holdout_brand: str | None = None,
        folds: int = 5,
        preset: str = "default",
        seed: int = 0,
        seeds: int = 1,
        start: str | PathLike[str] | None = None,
        quick: bool = False,
    ) -> "Evaluation":
        """Test on a held-out brand or else on spatial folds. The category's model is left alone.

        `quick` leaves out the ablation and the learning curve. `start` adds a table on the use of
        another city's model.
        """
        from urbankg.graphml.sites.evaluation.run import evaluate_sites

        folder = str(find_start(start, category)) if start else None
        training = Training(category, target, holdout_brand, preset, seed, folder)
        snapshot = self._snapshots.current(self._progress)

        def find(cypher: str) -> list[dict[str, Any]]:
            with self._snapshots.path_finder(snapshot) as paths:
                return paths(cypher)

        return evaluate_sites(
            snapshot,
            training,
            folds=folds,
            seeds=seeds,
            quick=quick,
            city=self._config().name,
            simulated=self._config().simulated,
            find=find,
            progress=self._progress,
        )

    def rank(
        self,
        category: str,
        candidates: Rows | None = None,
        *,
        brand: str | None = None,
        size: float | None = None,
        hour: int | None = None,
        grid: float | None = None,
        exclude: Rows | None = None,
        margin: float = 0,
        spacing: float = 0,
        top: int | None = None,
        most: int = MAX_CANDIDATES,
    ) -> gpd.GeoDataFrame:
        """Each site's `score`, 80% range, `rank`, `reasons`, `comparable` stores, and if `unusual`.

        `candidates` is a table or a file, and keeps its order and its own columns. A row without
        a score says why in `problem`. With none, the middle of each region is scored, or a `grid`
        of so many metres, best first. Sites within `margin` metres of the shapes in `exclude` are
        left out. `spacing` in metres and `top` pick among the rest. With an `hour`, the score is
        for that hour of the day. More than `most` sites are refused.
        """
        sizes = [s.columns["size"] for s in self._config().sources if "size" in s.columns]
        search = Search(
            candidates, grid, exclude, margin, spacing, top, np.hstack([*sizes, []]).tolist(), most
        )
        predictor = self._predictor(category)
        return rank_sites(predictor, search, Store(brand, size), hour, self._progress)

    def score(
        self,
        category: str,
        points: pd.DataFrame,
        *,
        brand: str | None = None,
        size: float | None = None,
        hour: int | None = None,
    ) -> pd.DataFrame:
        """The columns that `rank` adds, for clean `longitude` and `latitude` columns."""
        return self._predictor(category).score(points, Store(brand, size), hour, self._progress)

    def scored(
        self,
        category: str,
        longitudes: ArrayLike,
        latitudes: ArrayLike,
        *,
        brand: str | None = None,
        size: float | None = None,
        hour: int | None = None,
    ) -> tuple[list[Scored], dict[str, Any]]:
        """As `score`, but its rows and its `attrs`. For a few sites that is much quicker."""
        predictor, points = self._predictor(category), Points.at(longitudes, latitudes)
        return predictor.scored(points, Store(brand, size), hour, self._progress), predictor.about(
            hour
        )

    def region_scores(self, category: str) -> pd.Series:
        """By region id, the score of the point that stands for it."""
        return self._predictor(category).region_scores.copy()

    def card(self, category: str) -> ModelCard:
        """How the category's model was trained, and how well it scored."""
        return self._predictor(category).card

    def stores(self, category: str, *, brand: str | None = None) -> gpd.GeoDataFrame:
        """The stores trained on, worst for their site first, by the `ratio` of `actual` to
        `score`."""
        stores = self._predictor(category).stores(brand)
        shapes = gpd.GeoSeries.from_xy(stores["longitude"], stores["latitude"], crs=4326)
        return gpd.GeoDataFrame(stores, geometry=shapes)

    def explain(
        self,
        category: str,
        longitude: float,
        latitude: float,
        *,
        brand: str | None = None,
        size: float | None = None,
        reasons: int = 6,
    ) -> Explanation:
        """The prediction for one site, with its largest `reasons` and their paths in the graph."""
        if reasons < 1:
            raise InputError("Ask for at least one reason.")
        point, store = Points.at(longitude, latitude), Store(brand, size)

        def explain() -> Explanation:
            predictor = self._predictor(category)
            with self._snapshots.path_finder(predictor.snapshot) as find:
                return predictor.explain(point, store, reasons, find, self._config().simulated)

        return self._snapshots.between_loads(explain)

    def what_if(
        self,
        category: str,
        longitude: float,
        latitude: float,
        *,
        brand: str | None = None,
        size: float | None = None,
        minutes: float = DEFAULT_MINUTES,
    ) -> Opening:
        """Who can walk to a new store in `minutes`, and whose custom it would take."""
        predictor = self._predictor(category)
        return predictor.what_if(Points.at(longitude, latitude), Store(brand, size), minutes)

    def warm_up(self) -> None:
        """Load every trained model, so that no later call waits for one."""
        for category in self._shelf.trained():
            predictor = self._predictor(category)
            predictor.explain(Points.of(predictor.regions[:1]), Store(), 1, lambda _: [], False)

    def _predictor(self, category: str) -> Predictor:
        """The category's latest model on the latest load."""
        with self._loading:
            snapshot, folder = self._snapshots.current(self._progress), self._shelf.find(category)
            if folder is None:
                name = snapshot.nodes["name"][
                    find_category(snapshot.nodes, snapshot.schema, category)
                ]
                folder = self._shelf.trained().get(name)
            if folder is None:
                raise NotReadyError(
                    f"There is no model for {name!r}. Run `urbankg sites train --category "
                    f'"{name}"`.'
                )
            if folder not in self._ready or self._ready[folder].snapshot.load != snapshot.load:
                latest = self._shelf.trained().values()
                self._ready = {path: ready for path, ready in self._ready.items() if path in latest}
                self._ready[folder] = Predictor(Trained.open(folder), snapshot)
            return self._ready[folder]
