"""`urbankg crashes screen`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from urbankg.cli.terminal import (
    DEFAULT_CITY,
    AsJson,
    CityFile,
    named_numbers,
    open_city,
    say,
    show,
    show_json,
    show_table,
)

if TYPE_CHECKING:
    from urbankg.city.screening import Screening

SHOWN, LISTED = 10, 100


def screen(
    since: Annotated[str | None, typer.Option(help="The first day to read, as 2024-03-31.")] = None,
    until: Annotated[
        str | None, typer.Option(help="The first day to leave out. Later crashes test the ranking.")
    ] = None,
    mode: Annotated[str, typer.Option(help="all, pedestrian, cyclist or motor.")] = "all",
    weight: Annotated[
        list[str] | None, typer.Option(help="A severity's cost, as fatal=30. Give one for each.")
    ] = None,
    by: Annotated[str, typer.Option(help="Rank by expected or by excess cost.")] = "expected",
    percent: Annotated[float, typer.Option(help="The network's share of the road length.")] = 10,
    out: Annotated[
        Path | None,
        typer.Option(help="A .gpkg for all layers; .csv, .parquet or .geojson for the segments."),
    ] = None,
    report: Annotated[Path | None, typer.Option(help="A printable .html report.")] = None,
    city_file: CityFile = DEFAULT_CITY,
    as_json: AsJson = False,
) -> None:
    """Rank road segments and junctions by their expected crashes, and find the network to fix."""
    weights = named_numbers(weight)
    with open_city(city_file) as city:
        if out:
            city.export.check(out)
        if report:
            city.export.check(report, (".html",))
        found = city.crashes.screen(
            since=since, until=until, mode=mode, weights=weights, by=by, percent=percent
        )
        if out:
            city.export.screening(found, out)
            say(f"Wrote {out}")
        if report:
            city.export.screening_report(found, report)
            say(f"Wrote {report}")
    for note in found.summary["notes"]:
        say(f"Note: {note}")
    if as_json:
        leading = {
            name: json.loads(table.drop(columns="geometry")[:LISTED].to_json(orient="records"))
            for name, table in found.layers.items()
        }
        show_json({"summary": found.summary, **leading})
    else:
        show_screening(found)


def show_screening(found: "Screening", rows: int = SHOWN) -> None:
    summary, network = found.summary, found.summary["network"]
    show(
        f"From {summary['crashes']:,} {'simulated ' * summary['simulated']}crashes, "
        f"{summary['first_day']} to {summary['last_day']}: the high-injury network is "
        f"{network['km']:,.1f} km, {network['share_of_metres']:.0%} of the roads, with "
        f"{network['share_of_expected_cost']:.0%} of the expected cost."
    )
    if later := summary["later"]:
        show(
            f"The top tenth of the roads by expected crashes holds "
            f"{later['top_tenth']['expected']:.1%} "
            f"of the {later['crashes']:,} later ones (by past crashes: "
            f"{later['top_tenth']['past']:.1%})."
        )
    cost = f"{summary['by']}_cost"
    for what, table in (("Stretch", found.network), ("Junction", found.junctions)):
        if len(table):
            show()
            show_table(
                [
                    what,
                    "Near",
                    "Observed",
                    "Expected a year",
                    "Excess a year",
                    f"{cost.replace('_', ' ').capitalize()} a year",
                ],
                [
                    [
                        site.name if isinstance(site.name, str) else "(no name)",
                        f"{site.geometry.centroid.x:.4f}, {site.geometry.centroid.y:.4f}",
                        f"{site.observed:,}",
                        *(f"{n:z,.1f}" for n in (site.expected, site.excess, getattr(site, cost))),
                    ]
                    for site in table[:rows].itertuples()
                ],
            )
