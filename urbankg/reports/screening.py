"""The report of `crashes screen`."""

from typing import Any

import geopandas as gpd
import numpy as np
import shapely
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from urbankg.reports.page import BLUE, GREY, ORANGE, render

LISTED = 25


def screening_report(
    summary: dict[str, Any], layers: dict[str, gpd.GeoDataFrame], credits: str
) -> str:
    leading = {name: layers[name][:LISTED] for name in ("network", "junctions")}
    return render(
        "screening.html",
        **summary,
        credits=credits,
        leading={name: table.to_dict("records") for name, table in leading.items()},
        map=_map(layers["segments"], leading["network"]),
        curves=_curves,
    )


def _map(segments: gpd.GeoDataFrame, leading: gpd.GeoDataFrame) -> Figure:
    figure = Figure((9, 9), layout="constrained")
    axes = figure.subplots()
    styles = [
        (segments, "#cfcfcf", 0.3),
        (segments[segments["in_network"]], BLUE, 0.9),
        (leading, ORANGE, 2),
    ]
    labels = "Roads", "High-injury network", f"Its first {len(leading)} stretches"
    for (table, colour, width), label in zip(styles, labels, strict=True):
        points, line = shapely.get_coordinates(shapely.get_parts(table.geometry), return_index=True)
        lines = np.split(points, np.flatnonzero(np.diff(line)) + 1)
        axes.add_collection(LineCollection(lines, colors=colour, linewidths=width, label=label))
    for site in leading.itertuples():
        box = {
            "boxstyle": "round,pad=0.15",
            "facecolor": "white",
            "edgecolor": "none",
            "alpha": 0.8,
        }
        middle = site.geometry.representative_point()
        axes.text(middle.x, middle.y, str(site.rank), fontsize=8, bbox=box)
    axes.autoscale()
    axes.set_aspect(1 / np.cos(np.radians(segments.total_bounds[1])))
    axes.set_axis_off()
    figure.legend(loc="outside lower center", ncols=3, frameon=False)
    return figure


def _curves(curves: dict[str, list[float]]) -> Figure:
    figure = Figure((6, 3.6), layout="constrained")
    axes, length = figure.subplots(), 100 * np.array(curves["length"])
    for name, colour in (("expected", ORANGE), ("past", BLUE)):
        axes.plot(length, 100 * np.array(curves[name]), color=colour, label=f"by {name} crashes")
    axes.plot(length, length, ":", color=GREY, label="at random")
    axes.set(xlabel="Road length, %", ylabel="Later crashes on it, %")
    axes.legend()
    return figure
