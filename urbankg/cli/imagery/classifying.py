"""`urbankg imagery classify` and `infer`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from urbankg.cli.imagery.training import Cell, Offset, show_remarks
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

SHOWN = 20
FillGaps = Annotated[
    bool,
    typer.Option(
        "--fill-gaps", help="Keep the census values trained on, and let them help their neighbours."
    ),
]


def classify(
    images: Annotated[
        list[Path], typer.Argument(help="GeoTIFFs, tiles, or folders or zips of them.")
    ],
    out: Annotated[
        Path | None, typer.Option(help="A .csv, .parquet, .geojson, .gpkg or .tif file.")
    ] = None,
    cell: Cell = None,
    offset: Offset = None,
    points: Annotated[
        Path | None, typer.Option(help="Positions to put cells around, in place of a grid.")
    ] = None,
    tiles: Annotated[
        bool, typer.Option("--tiles", help="Take each GeoTIFF as one picture.")
    ] = False,
    fill_gaps: FillGaps = False,
    heat_maps: Annotated[
        Path | None, typer.Option(help="A folder for a PNG of what the model saw in each.")
    ] = None,
    zones: Annotated[
        Path | None, typer.Option(help="Your own polygons, to add the cells up in.")
    ] = None,
    zones_out: Annotated[Path | None, TableFile] = None,
    population: Annotated[
        Path | None, typer.Option(help="Who lives where. Default: the city's census.")
    ] = None,
    city_file: CityFile = DEFAULT_CITY,
    as_json: AsJson = False,
) -> None:
    """Classify tiles at once, or rasters on a worker."""
    from urbankg.city.imagery.files import absolute

    if (zones is None) != (zones_out is None) or (population and not zones):
        raise InputError("--zones and --zones-out go together, and --population goes with them.")
    if out and zones_out and out.resolve() == zones_out.resolve():
        raise InputError("Give --out and --zones-out different files.")
    options = absolute({"images": images, "points": points, "heat_maps": heat_maps})
    options |= {"cell": cell, "offset": offset or (0, 0), "tiles": tiles, "fill_gaps": fill_gaps}
    inputs = [*map(Path, options["images"]), *filter(None, (points, zones, population))]
    with open_city(city_file) as city:
        for file in filter(None, (out, zones_out)):
            city.export.check_imagery(file, inputs)
        table = _classified(city, options)
        if out:
            city.export.imagery(table, out)
            say(f"Wrote {len(table):,} rows to {out}")
        if zones and zones_out:
            city.export.imagery(city.imagery.totals(table, zones, population), zones_out)
            say(f"Wrote the zones' totals to {zones_out}")
    plain = table.drop(columns="geometry", errors="ignore")
    if as_json:
        show_json(table.attrs | {"rows": json.loads(plain.to_json(orient="records"))})
        return
    if not out:
        first = plain.head(SHOWN).filter(
            ["image", "cell", "class", "ratio", "low", "high", "inhabited", "unusual", "problem"]
        )
        first = first.dropna(axis="columns", how="all").round(3)
        show_table(first.columns, json.loads(first.to_json(orient="values")))
        if len(table) > SHOWN:
            show(f"...and {len(table) - SHOWN:,} more. Write them all with --out.")
    show_remarks(table.attrs)


def _classified(city: "City", options: dict[str, Any]) -> "pd.DataFrame":
    from urbankg.city.imagery.results import Result
    from urbankg.jobs.client import run_job

    if options["tiles"] or not (
        rasters := city.imagery.rasters(list(map(Path, options["images"])))
    ):
        return city.imagery.classify(**options)
    city.imagery.grid(rasters, options["cell"], options["offset"])
    result = Result.new(city.workspace)
    try:
        run_job(city, "imagery.classify", result=result.name, **options)
        return result.cells()
    finally:
        result.discard()


def infer(
    fill_gaps: FillGaps = False, city_file: CityFile = DEFAULT_CITY, as_json: AsJson = False
) -> None:
    """Classify the city's imagery, on a worker, and load the cells into the graph."""
    from urbankg.jobs.client import run_job

    with open_city(city_file) as city:
        result = run_job(city, "imagery.infer", fill_gaps=fill_gaps)
    if as_json:
        show_json(result)
        return
    for name, source in result["sources"].items():
        show(f"{name}: {source['cells']:,} cells of inferred {source['target']}.")
        show_remarks(source)
