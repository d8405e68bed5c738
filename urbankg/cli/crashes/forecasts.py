"""`urbankg crashes forecast`, `explain` and `scores`."""

import json
import math
from dataclasses import asdict
from pathlib import Path
from textwrap import indent
from typing import TYPE_CHECKING, Annotated

import typer

from urbankg.cli.reasons import factor, reason_lines, show_cypher
from urbankg.cli.terminal import (
    DEFAULT_CITY,
    AsJson,
    CityFile,
    TableFile,
    named_numbers,
    open_city,
    say,
    show,
    show_json,
    show_table,
)
from urbankg.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from urbankg.graphml.crashes.results import CrashExplanation

Weather = Annotated[
    list[str] | None,
    typer.Option(help="Suppose a reading: precipitation=3 (mm), temperature, wind or visibility."),
]
SHOWN = 20


def forecast(
    start: Annotated[
        str | None, typer.Option(help="As 2024-03-31T18:00. Default: the next hour.")
    ] = None,
    hours: int = 24,
    weather: Weather = None,
    budget: Annotated[
        int | None, typer.Option(help="Alert on this many regions each hour, not by the threshold.")
    ] = None,
    out: Annotated[Path | None, TableFile] = None,
    city_file: CityFile = DEFAULT_CITY,
    as_json: AsJson = False,
) -> None:
    """The probability of a crash in every region and hour."""
    with open_city(city_file) as city:
        if out:
            city.export.check(out)
        table = city.crashes.forecast(start, hours, weather=named_numbers(weather), budget=budget)
        if out:
            city.export.forecast(table, out)
            say(f"Wrote {out}")
    for note in table.attrs["notes"]:
        say(f"Note: {note}")
    if as_json:
        show_json(_with_zones(table).to_dict("records"))
    elif not out:
        riskiest = _with_zones(table.nlargest(SHOWN, "probability")).round({"probability": 4})
        show_table(riskiest.columns, riskiest.astype(object).to_numpy())
        say(
            f"These are the riskiest {len(riskiest)} of {len(table):,}. For all, use --out or "
            f"--json."
        )


def _with_zones(table: "pd.DataFrame") -> "pd.DataFrame":
    from urbankg.export import iso_times

    return table.assign(time=iso_times(table["time"]))


def explain(
    region: Annotated[
        str | None, typer.Option(help="A region's id. Default: explain the whole model.")
    ] = None,
    time: Annotated[
        str | None, typer.Option(help="As 2024-03-31T18:00. Default: the next hour.")
    ] = None,
    weather: Weather = None,
    city_file: CityFile = DEFAULT_CITY,
    as_json: AsJson = False,
) -> None:
    """Why here and why now, with the Cypher behind each reason."""
    if region is None and (time or weather):
        raise InputError("Name the region to explain at that time, with --region.")
    with open_city(city_file) as city:
        if region is None:
            _show_weights(asdict(city.crashes.card()), as_json)
            return
        found = city.crashes.explain(region, time, weather=named_numbers(weather))
    if as_json:
        show_json(asdict(found))
    else:
        show_crash_explanation(found, cypher=True)


def _show_weights(card: dict[str, dict[str, float]], as_json: bool) -> None:
    headings = {
        "path_weights": "Relation path",
        "node_weights": "Node type",
        "time_weights": "Why now",
    }
    if as_json:
        show_json({name: card[name] for name in headings})
        return
    for name, heading in headings.items():
        show_table([heading, "Mean weight"], list(card[name].items())[:10])
        show()


def show_crash_explanation(found: "CrashExplanation", *, cypher: bool) -> None:
    show(
        f"Region {found.region_id} at {found.time}: a {found.probability:.2%} chance of a "
        f"{'simulated ' * found.simulated}crash{', an alert' * found.alert}."
    )
    show(f"  An average region and hour expects {math.exp(found.baseline):.4f} crashes.")
    lines = reason_lines([*found.here, *found.now], cypher=cypher)
    show("  Why here:\n" + indent("".join(lines[: len(found.here)]), "    "), end="")
    show("  Why now:\n" + indent("".join(lines[len(found.here) :]), "    "), end="")
    show(f"  {factor(found.other)} all else together")
    if found.lacking:
        show(f"  It lacked {', '.join(found.lacking)}.")
    if cypher:
        show_cypher([*found.here, *found.now])


def scores(city_file: CityFile = DEFAULT_CITY, as_json: AsJson = False) -> None:
    """How the scheduled forecasts fared, for each day whose crashes have arrived."""
    with open_city(city_file) as city:
        table = city.crashes.scores()
    if as_json:
        show_json(json.loads(table.to_json(orient="records")))
    elif table.empty:
        say("No scheduled forecast is for a day whose crashes have arrived.")
    else:
        show_table(table.columns, json.loads(table.round(4).to_json(orient="values")))
