"""The report of `sites evaluate`."""

from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from urbankg.reports.page import BLUE, GREY, ORANGE, render

Rows = list[dict[str, Any]]


def site_report(
    result: dict[str, Any], metrics: dict[str, str], regions: gpd.GeoDataFrame, credits: str
) -> str:
    """`result` is an `Evaluation` as a dict, and `metrics` the headings of its scores."""
    stores = pd.DataFrame(result["stores"])
    stores["error"] = np.log1p(stores["actual"]) - np.log1p(stores["score"])
    ours, *others = result["comparison"]
    return render(
        "sites.html",
        **result,
        metrics=metrics,
        credits=credits,
        ours=ours,
        rival=max(others[1:], key=lambda row: row["scores"]["spearman"]["value"]),
        misses=stores.loc[stores["error"].abs().nlargest(10).index].to_dict("records"),
        intervals=_intervals,
        curve=_curve,
        ranges=_ranges(stores, result["target"]),
        map=_map(stores, regions),
    )


def _spearman(rows: Rows) -> pd.DataFrame:
    return pd.DataFrame([row | row["scores"]["spearman"] for row in rows])


def _intervals(rows: Rows) -> Figure:
    table = _spearman(rows)
    figure = Figure((8, 0.8 + 0.3 * len(table)), layout="constrained")
    axes = figure.subplots()
    colours = [ORANGE if method == "urbankg" else BLUE for method in table["method"]]
    axes.hlines(table["method"], table["low"], table["high"], colours)
    axes.scatter(table["value"], table["method"], c=colours)
    axes.set(xlabel="Spearman, with its 95% interval", ylim=(len(table) - 0.5, -0.5))
    axes.grid(axis="x", alpha=0.3)
    return figure


def _curve(rows: Rows, stores: int) -> Figure:
    figure = Figure((8, 3.4), layout="constrained")
    ranking, error = figure.subplots(1, 2, sharex=True)
    methods = _spearman(rows).groupby("method", sort=False)
    for (method, table), colour in zip(methods, (ORANGE, BLUE), strict=True):
        count = table["share"] * stores
        ranking.plot(count, table["value"], "o-", color=colour, label=method)
        ranking.fill_between(count, table["low"], table["high"], color=colour, alpha=0.12, lw=0)
        error.plot(count, table["log_error"], "o-", color=colour)
    ranking.set(xlabel="Training stores", ylabel="Spearman", xlim=(0, None))
    error.set(xlabel="Training stores", ylabel="Mean absolute log error")
    ranking.legend(loc="lower right", fontsize="small")
    return figure


def _ranges(stores: pd.DataFrame, target: str) -> Figure:
    figure = Figure((8, 4), layout="constrained")
    axes, table = figure.subplots(), stores.sort_values("score", ascending=False)
    rank, inside = (
        np.arange(1, len(table) + 1),
        table["actual"].between(table["low"], table["high"]),
    )
    axes.vlines(rank, table["low"], table["high"], BLUE, alpha=0.2, label="80% range")
    axes.plot(rank, table["score"], color=BLUE, label="predicted")
    axes.scatter(rank[inside], table["actual"][inside], 10, GREY, label="actual, inside")
    axes.scatter(
        rank[~inside], table["actual"][~inside], 16, ORANGE, marker="x", label="actual, outside"
    )
    axes.set_yscale("symlog", linthresh=1)
    axes.set(xlabel="Predicted rank", ylabel=target.capitalize())
    figure.legend(loc="outside upper center", ncols=4, fontsize="small", frameon=False)
    return figure


def _map(stores: pd.DataFrame, regions: gpd.GeoDataFrame) -> Figure:
    figure = Figure((10, 4.6), layout="constrained")
    ranks = stores[["score", "actual"]].rank(pct=True)
    limit = stores["error"].abs().quantile(0.95) or 1
    panels = {
        "Predicted, as a percentile": (100 * ranks["score"], "viridis", 0, 100),
        "Actual, as a percentile": (100 * ranks["actual"], "viridis", 0, 100),
        "Actual over predicted, log": (stores["error"], "PuOr", -limit, limit),
    }
    aspect = 1 / np.cos(np.radians(stores["latitude"].mean()))
    for axes, (title, (values, colours, low, high)) in zip(
        figure.subplots(1, 3), panels.items(), strict=True
    ):
        regions.plot(ax=axes, color="#f2f2f2", edgecolor="#cccccc", linewidth=0.3, aspect=aspect)
        dots = axes.scatter(
            stores["longitude"], stores["latitude"], 16, values,
            cmap=colours, vmin=low, vmax=high, edgecolors="#333333", linewidths=0.3,
        )  # fmt: skip
        figure.colorbar(dots, ax=axes, location="bottom", shrink=0.8, pad=0.01, label=title)
        axes.set_axis_off()
    return figure
