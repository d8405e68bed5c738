"""The report of `crashes evaluate`."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from urbankg.reports.page import BLUE, GREY, ORANGE, render


def crash_report(result: dict[str, Any], metrics: dict[str, str], credits: str) -> str:
    """`result` is a `CrashEvaluation` as a dict, and `metrics` the headings of its scores."""
    figures = {"checks": _checks(result["calibration"], result["capture"]), "curve": _curve}
    return render("crashes.html", **result, **figures, metrics=metrics, credits=credits)


def _checks(calibration: dict[str, list[float]], capture: dict[str, list[float]]) -> Figure:
    figure = Figure((9, 4), layout="constrained")
    left, right = figure.subplots(1, 2)
    limit = max(*calibration["predicted"], *calibration["observed"])
    left.fill_between(
        [0, limit], [0, 0.9 * limit], [0, 1.1 * limit], color=GREY, alpha=0.2, label="within 10%"
    )
    left.plot(
        calibration["observed"],
        calibration["predicted"],
        "o",
        color=ORANGE,
        label="a tenth of the region-hours",
    )
    left.set(title="Calibration", xlabel="Observed to have a crash", ylabel="Predicted to")
    share, *methods = (100 * np.array(shares) for shares in capture.values())
    for name, caught, colour in zip(list(capture)[1:], methods, (ORANGE, BLUE), strict=True):
        right.plot(share, caught, color=colour, label=name)
    right.plot(share, share, ":", color=GREY, label="at random")
    right.set(title="Capture", xlabel="The riskiest region-hours, %", ylabel="Crashes caught, %")
    left.legend()
    right.legend()
    return figure


def _curve(rows: list[dict[str, Any]]) -> Figure:
    figure = Figure((7, 3.6), layout="constrained")
    axes, table = figure.subplots(), pd.DataFrame([row | row["ratio"] for row in rows])
    for (method, part), colour in zip(
        table.groupby("method", sort=False), (ORANGE, BLUE), strict=True
    ):
        axes.plot(part["weeks"], part["value"], "o-", color=colour, label=method)
        axes.fill_between(part["weeks"], part["low"], part["high"], color=colour, alpha=0.12, lw=0)
    axes.set(xscale="log", xlabel="Weeks of history", ylabel="PR-AUC over the reference's")
    axes.set_xticks(part["weeks"], [f"{weeks:g}" for weeks in part["weeks"]])
    axes.minorticks_off()
    axes.legend()
    return figure
