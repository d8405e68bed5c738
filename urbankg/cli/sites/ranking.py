"""`urbankg sites rank` and `stores`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from urbankg.cli.sites.options import Brand, Category, Size, say_if_blind
from urbankg.cli.terminal import (
    DEFAULT_CITY,
    AsJson,
    CityFile,
    TableFile,
    open_city,
    say,
    show,
    show_json,
    show_table,
)
from urbankg.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from urbankg.city import City

SHOWN, EXPLAINED = 20, 3


def rank(
    category: Category,
    candidates: Annotated[
        Path | None, typer.Option(help="A table with lon and lat. Default: every region.")
    ] = None,
    grid: Annotated[
        float | None, typer.Option(help="Try sites this many metres apart, all over the city.")
    ] = None,
    exclude: Annotated[Path | None, typer.Option(help="A file of zones to keep out of.")] = None,
    margin: Annotated[float, typer.Option(help="Metres to keep from those zones.")] = 0,
    spacing: Annotated[float, typer.Option(help="The least metres between the picks.")] = 0,
    top: Annotated[int | None, typer.Option(help="How many sites to pick.")] = None,
    hour: Annotated[int | None, typer.Option(help="Score this hour of the day, 0 to 23.")] = None,
    brand: Brand = None,
    size: Size = None,
    out: Annotated[Path | None, TableFile] = None,
    city_file: CityFile = DEFAULT_CITY,
    as_json: AsJson = False,
) -> None:
    """Score sites, each with its range, rank, reasons and comparable stores."""
    if out and out.resolve() in [path.resolve() for path in (candidates, exclude) if path]:
        raise InputError(f"{out} is an input itself. Write the ranking to another file.")
    with open_city(city_file) as city:
        if out:
            city.export.check(out)
        ranked = city.sites.rank(
            category,
            candidates,
            brand=brand,
            size=size,
            hour=hour,
            grid=grid,
            exclude=exclude,
            margin=margin,
            spacing=spacing,
            top=top,
        )
        table = _write(city, ranked, out)
        validated = city.sites.card(category).scores.get("validation_spearman")
    say(f"The score is {ranked.attrs['meaning']}.")
    if validated is not None:
        say(f"In validation the model's Spearman was {validated:.2f}; 0 is chance, and 1 perfect.")
    say_if_blind(ranked.attrs["holdout_brand"])
    for note in ranked.attrs["notes"]:
        say(f"Note on {note}.")
    for problem, count in table["problem"].value_counts().items():
        say(f"No score for {count:,} of the {len(table):,} sites: {problem}.")
    if as_json:
        _show_records(table)
    elif not out:
        best = table.sort_values(["pick", "rank"] if "pick" in table else "rank")
        _show_first(best.drop(columns=["reasons", "comparable"]), "best")
        for site in best.dropna(subset="score").head(EXPLAINED).to_dict("records"):
            show(f"\nRank {site['rank']}: {site['reasons']}\n  Comparable: {site['comparable']}")


def stores(
    category: Category,
    brand: Annotated[str | None, typer.Option(help="List only this chain's stores.")] = None,
    out: Annotated[Path | None, TableFile] = None,
    city_file: CityFile = DEFAULT_CITY,
    as_json: AsJson = False,
) -> None:
    """List the existing stores, those that do worst for their location first."""
    with open_city(city_file) as city:
        table = _write(city, city.sites.stores(category, brand=brand), out)
    if as_json:
        _show_records(table)
    elif not out:
        _show_first(table, "worst")


def _write(city: "City", result: "pd.DataFrame", out: Path | None) -> "pd.DataFrame":
    """Returns the result without its shapes, which repeat its coordinates."""
    table = result.drop(columns="geometry")
    if out:
        city.export.table(table if out.suffix.lower() == ".csv" else result, out)
        say(f"Wrote {out}")
    return table


def _show_records(table: "pd.DataFrame") -> None:
    show_json(json.loads(table.to_json(orient="records", date_format="iso")))


def _show_first(table: "pd.DataFrame", which: str) -> None:
    digits = dict.fromkeys(["score", "low", "high", "ratio", "age"], 2)
    first = table.head(SHOWN).dropna(axis="columns", how="all").round(digits)
    show_table(first.columns, json.loads(first.to_json(orient="values", date_format="iso")))
    if len(table) > SHOWN:
        say(f"These are the {which} {SHOWN} of {len(table):,}. For all, use --out or --json.")
