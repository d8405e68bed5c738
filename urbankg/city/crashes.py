"""`City.crashes`: where and when crashes are likely, and the streets to fix first.

Methods import what they need, so that a forecast does not wait for torch.
"""

import threading
from collections.abc import Callable, Mapping
from copy import deepcopy
from dataclasses import dataclass
from datetime import date, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from urbankg.city.models import ModelShelf
from urbankg.city.scoreboard import Scoreboard
from urbankg.city.snapshots import Snapshots
from urbankg.config import CityConfig
from urbankg.errors import InputError, NotReadyError, suggest
from urbankg.graphml.crashes.forecast import Outlook, lacking
from urbankg.graphml.crashes.model import CrashModel
from urbankg.graphml.crashes.results import CrashCard, CrashEvaluation, CrashExplanation
from urbankg.graphml.crashes.timeline import Timeline, date_of, day_number, day_of
from urbankg.graphml.graph import Graph
from urbankg.graphml.snapshot import Snapshot
from urbankg.progress import Progress
from urbankg.store.pull import pull_crashes, pull_dated
from urbankg.workspace import Workspace

if TYPE_CHECKING:
    from urbankg.city.screening import Screening
    from urbankg.graphml.crashes.regions import Regions

Time = datetime | str | None
Day = date | str | None


@dataclass(frozen=True)
class _Load:
    snapshot: Snapshot
    timeline: Timeline

    @property
    def graph(self) -> Graph:
        return Graph.of(self.snapshot)

    def regions(self) -> "Regions":
        from urbankg.graphml.crashes.regions import Regions
        from urbankg.regions import RegionMap

        shapes = self.snapshot.regions
        return Regions.of(self.graph, RegionMap(shapes["name"], shapes["wkt"], 0).areas)


class Crashes:
    """A time with no zone is the city's. `weather` supposes readings for all the hours asked for:
    `temperature` in °C, `precipitation` in mm, `wind` in m/s and `visibility` in km."""

    def __init__(
        self,
        snapshots: Snapshots,
        workspace: Workspace,
        shelf: ModelShelf,
        config: Callable[[], CityConfig],
        progress: Progress,
    ) -> None:
        self._snapshots, self._config, self._progress = snapshots, config, progress
        self._shelf, self._scoreboard = shelf, Scoreboard(workspace)
        self._latest: _Load | None = None
        self._models: dict[Path, CrashModel] = {}
        self._screened: tuple[object, Screening] | None = None
        self._loading = threading.Lock()

    def train(self, *, until: Day = None, seed: int = 0) -> CrashCard:
        """Train in this process, on the crashes before the day `until`."""
        from urbankg.graphml.crashes.train import train_crashes

        load = self._load()
        history = load.timeline.between(-np.inf, day_number(until, np.inf))
        model, _ = train_crashes(load.snapshot, load.regions(), history, seed, self._progress)
        self._shelf.add("crashes", model.save)
        return model.card

    def evaluate(self, *, until: Day = None, seed: int = 0, quick: bool = False) -> CrashEvaluation:
        """Test on the last 8 weeks before `until`. The city's model is left alone."""
        from urbankg.graphml.crashes.evaluate import evaluate_crashes

        load, config = self._load(), self._config()
        return evaluate_crashes(
            load.snapshot,
            load.regions(),
            load.timeline.between(-np.inf, day_number(until, np.inf)),
            seed=seed,
            quick=quick,
            city=config.name,
            simulated=config.simulated,
            progress=self._progress,
        )

    def forecast(
        self,
        start: Time = None,
        hours: int = 24,
        *,
        weather: Mapping[str, float] | None = None,
        budget: int | None = None,
    ) -> pd.DataFrame:
        """`region_id`, `time`, `probability` and `alert`, from `start` or else the next hour.

        It reads only the crashes of the days before. An alert is one of an hour's `budget` riskiest
        regions, or without a budget one past the model's threshold. `attrs["notes"]` says which
        inputs were lacking.
        """
        if budget is not None and budget < 1:
            raise InputError("A budget is a number of regions, from 1 up.")
        load, model = self._ready()
        outlook = Outlook.of(load.timeline, start, hours, weather or {})
        known = outlook.known, outlook.hours, outlook.issue, outlook.weather
        chance, ids = (
            model.risk.probability(model.risk.expected(*known)),
            load.snapshot.regions["name"],
        )
        alert = chance >= model.card.threshold
        if budget:
            alert = np.argsort(-chance, axis=1, kind="stable").argsort(axis=1) < budget
        table = pd.DataFrame(
            {
                "region_id": ids.array.take(np.tile(np.arange(len(ids)), hours)),
                "time": outlook.hours.repeat(len(ids)),
                "probability": chance.ravel().astype(float),
                "alert": alert.ravel(),
            }
        )
        absent = lacking(outlook.known, model.risk.when.terms(*known)[1])
        notes = [f"The forecast lacked {', '.join(absent)}."] if absent else []
        if outlook.known.crashes["day"].max() > outlook.known.days[-1] + 1:
            notes += outlook.known.notes[:1]
        for name in weather or ():
            if load.timeline.weather[name].isna().all():
                notes.append(
                    f"The graph has no readings of {name}, so its effect was not learnt: it is a "
                    f"small guess, or none."
                )
        if date_of(day_of(outlook.hours)[0]) <= model.card.last_day:
            notes.append(
                "The model was trained on these days, so this is no test of it. See --until."
            )
        table.attrs = {"lacking": absent, "notes": notes}
        return table

    def explain(
        self, region: str, time: Time = None, *, weather: Mapping[str, float] | None = None
    ) -> CrashExplanation:
        """Why here and why now, for a region's id and an hour, with the paths in the graph."""
        from urbankg.graphml.crashes.explain import explain_forecast

        def explain() -> CrashExplanation:
            load, model = self._ready()
            ids = load.snapshot.regions["name"].tolist()
            if region not in ids:
                raise InputError(f"There is no region {region!r}. {suggest(region, ids)}")
            outlook = Outlook.of(load.timeline, time, 1, weather or {})
            with self._snapshots.path_finder(load.snapshot) as find:
                return explain_forecast(
                    model,
                    load.graph,
                    outlook,
                    ids.index(region),
                    find,
                    simulated=self._config().simulated,
                )

        return self._snapshots.between_loads(explain)

    def card(self) -> CrashCard:
        """How the model was trained, how well it scored, and what it weighs most."""
        return self._ready()[1].card

    def issue(self) -> None:
        """Keep the next 24 hours' forecast, for `scores`. A worker does so after each ingestion."""
        self._scoreboard.add(self.forecast(), self.card().regions)

    def scores(self) -> pd.DataFrame:
        """A row for each day of kept forecasts whose crashes have arrived."""
        load = self._load()
        return self._scoreboard.scores(load.timeline, load.snapshot.regions_digest)

    def screen(self, **options: Any) -> "Screening":
        """The high-injury network. See `screening.screen_city` for the options."""
        from urbankg.city.screening import screen_city

        snapshot, tables = self._snapshots.with_tables(
            "screening", lambda database: {"crashes": pull_crashes(database)}, self._progress
        )
        _require_crashes(tables["crashes"])
        asked, config = deepcopy((snapshot.load, options)), self._config()
        if not (last := self._screened) or last[0] != asked:
            found = screen_city(
                Graph.of(snapshot), tables["crashes"], config, self._progress, **options
            )
            last = self._screened = asked, found
        return deepcopy(last[1])

    def _load(self) -> _Load:
        with self._loading:
            if not self._latest or self._latest.snapshot is not self._snapshots.current(
                self._progress
            ):
                snapshot, tables = self._snapshots.with_tables("dated", pull_dated, self._progress)
                _require_crashes(tables["crashes"])
                timeline = Timeline.of(tables, snapshot.regions["uid"], self._config().timezone)
                self._latest = _Load(snapshot, timeline)
            return self._latest

    def _ready(self) -> tuple[_Load, CrashModel]:
        load, folder = self._load(), self._shelf.only("crashes")
        if folder is None:
            raise NotReadyError("There is no crash model. Run `urbankg crashes train`.")
        model = self._models.get(folder) or CrashModel.open(folder)
        self._models = {folder: model}
        if model.card.regions != load.snapshot.regions_digest:
            raise NotReadyError(
                "The regions were redrawn after the crash model was trained. Train it again with "
                "`urbankg crashes train`."
            )
        return load, model


def _require_crashes(crashes: pd.DataFrame) -> None:
    if crashes.empty:
        raise InputError('The city has no crashes. Add a source with kind = "crashes", and build.')
