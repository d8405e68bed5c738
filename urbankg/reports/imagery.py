"""The report of `imagery evaluate`."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.figure import Figure

from urbankg.reports.page import render

MAX_MAPS = 8


def imagery_report(result: dict[str, Any], metrics: dict[str, str], credits: str) -> str:
    """`result` is an `ImageEvaluation` as a dict, and `metrics` the headings of its scores."""
    table = pd.DataFrame(result["predictions"]).dropna(subset=["longitude", "latitude"])
    cities = sorted(table.groupby(table["city"].fillna("")), key=lambda city: -len(city[1]))
    maps = {
        name: _maps(part, len(result["cuts"]) + 1, result["span"])
        for name, part in cities[:MAX_MAPS]
    }
    return render("imagery.html", **result, maps=maps, metrics=metrics, credits=credits)


def _maps(table: pd.DataFrame, classes: int, span: float | None) -> Figure:
    """Pictures of one spot, as from several years, are shown by their mean."""
    table = table.assign(deviation=table["class"] - table["truth"])
    spots = table.groupby(["longitude", "latitude"], as_index=False)[
        ["truth", "class", "deviation"]
    ].mean()
    north = 111.32 * (spots["latitude"] - spots["latitude"].min())
    east = (
        111.32
        * (spots["longitude"] - spots["longitude"].min())
        * np.cos(np.radians(spots["latitude"].mean()))
    )
    cell = (span or 250) / 1000
    reach = max(east.max(), north.max()) + 2 * cell
    limits = np.add.outer([east.max(), north.max()], [-reach, reach]) / 2
    points = max(205 * cell / reach, 6 if len(spots) < 500 else 1)
    figure = Figure((11, 4.1), layout="constrained")
    panels = (
        ("truth", "Census", "viridis_r", 1, classes),
        ("class", "Predicted", "viridis_r", 1, classes),
        ("deviation", "Predicted less census", "PuOr_r", 1 - classes, classes - 1),
    )
    for axes, (column, title, colours, low, high) in zip(
        figure.subplots(1, 3), panels, strict=True
    ):
        scale = {
            "cmap": colormaps[colours].resampled(high - low + 1),
            "vmin": low - 0.5,
            "vmax": high + 0.5,
        }
        dots = axes.scatter(east, north, points**2, spots[column], marker="s", lw=0, **scale)
        axes.set(
            title=title, xlabel="km", xlim=limits[0], ylim=limits[1], aspect=1, facecolor="#d0d0d0"
        )
        figure.colorbar(dots, ticks=range(low, high + 1), location="bottom", shrink=0.7)
    return figure
