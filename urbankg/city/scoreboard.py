"""Forecasts as they were issued, and how they fared once their crashes arrived."""

from datetime import UTC, datetime

import numpy as np
import pandas as pd

from urbankg.graphml.crashes.scores import Tally
from urbankg.graphml.crashes.timeline import Timeline, date_of, day_of
from urbankg.workspace import Workspace, replacing, require_format

FORMAT = 1
_COLUMNS = [
    "day",
    "hours",
    "predicted",
    "observed",
    "alerts",
    "alerts_right",
    "pr_auc",
    "log_loss",
    "top_tenth",
]


class Scoreboard:
    """A file for each day. A later forecast for an hour replaces the earlier one."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    def add(self, forecast: pd.DataFrame, regions: str) -> None:
        issued = forecast.assign(issued=datetime.now(UTC)).astype({"probability": "float32"})
        for day, table in issued.groupby(day_of(forecast["time"])):
            path = self._workspace.folder("forecasts") / f"{date_of(day)}-{regions[:8]}.parquet"
            if path.exists():
                earlier = pd.read_parquet(path)
                table = pd.concat([earlier[earlier["time"] < table["time"].min()], table])
            table.attrs = {"format": FORMAT}
            with replacing(path) as draft:
                table.to_parquet(draft, index=False)

    def scores(self, timeline: Timeline, regions: str) -> pd.DataFrame:
        """`predicted` and `observed` count the region-hours with a crash."""
        rows, arrived = [], set(map(date_of, timeline.days))
        for path in sorted(self._workspace.folder("forecasts").glob(f"2*-{regions[:8]}.parquet")):
            if path.name[:10] in arrived:
                table = pd.read_parquet(path)
                require_format(f"The forecast {path}", table.attrs["format"], FORMAT)
                hours = pd.DatetimeIndex(table["time"].unique())
                chance, alert = (
                    table[n].to_numpy().reshape(len(hours), -1) for n in ("probability", "alert")
                )
                day = day_of(hours)[0]
                hit = timeline.between(day, day + 1).happened(hours) > 0
                counts = (
                    len(hours),
                    chance.sum(dtype=float),
                    hit.sum(),
                    alert.sum(),
                    np.sum(alert & hit),
                )
                scores = Tally(chance, hit, day_of(hours)).scores()
                rows.append([path.name[:10], *counts, *scores[_COLUMNS[-3:]]])
        return pd.DataFrame(rows, columns=_COLUMNS)
