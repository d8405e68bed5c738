"""Commands that build and read the graph."""

import json
import sys
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any

import typer

from urbankg.cli.terminal import (
    DEFAULT_CITY,
    AsJson,
    CityFile,
    open_city,
    say,
    show,
    show_json,
    show_table,
)

if TYPE_CHECKING:
    from urbankg.ingest.report import BuildReport


def build(
    city_file: CityFile = DEFAULT_CITY,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Report, and write nothing.")] = False,
    redraw: Annotated[
        bool, typer.Option("--redraw", help="Draw new regions. Models must then be retrained.")
    ] = False,
    accept_shrink: Annotated[
        bool, typer.Option("--accept-shrink", help="Load a source that lost most of its rows.")
    ] = False,
    source: Annotated[list[str] | None, typer.Option(help="Refresh only this source.")] = None,
    as_json: AsJson = False,
) -> None:
    """Load or refresh the graph, and report the rows read, kept and rejected."""
    with open_city(city_file) as city:
        report = city.build(
            dry_run=dry_run, redraw=redraw, accept_shrink=accept_shrink, only=source
        )
        if not dry_run and any(source.retrain for source in city.config.sources):
            from urbankg.jobs.client import run_job
            from urbankg.jobs.tasks import retraining

            changed = [source.name for source in report.sources if source.changed]
            for task, arguments in retraining(city, changed):
                say(f"Training the {arguments.get('category', 'crash')} model again")
                run_job(city, task, **arguments)
    if as_json:
        show_json(asdict(report))
    else:
        show_report(report, dry_run=dry_run)
    if any(source.rejected for source in report.sources):
        say(f"Rejected rows, with their line numbers, are in {city.workspace.root / 'rejected'}")


def show_report(report: "BuildReport", *, dry_run: bool = False) -> None:
    rows = (
        (
            s.name,
            f"{s.read:,}",
            f"{s.kept:,}",
            "; ".join(f"{n:,} {why}" for why, n in s.rejected.items()),
        )
        for s in report.sources
    )
    show_table(("source", "read", "kept", "rejected"), rows)
    for note in [*(note for source in report.sources for note in source.notes), *report.notes]:
        show(f"Note: {note}")
    changes = ", ".join(
        f"{what.replace('_', ' ')}: {n:,}" for what, n in report.changes.items() if n
    )
    outcome = (
        f"{'A build would give ' if dry_run else 'In the graph, '}{changes}"
        if changes
        else "Nothing changed"
    )
    show(f"{report.city} has {report.regions:,} regions. {outcome}.")


def query(
    cypher: Annotated[str, typer.Argument(help="A query that only reads.")],
    city_file: CityFile = DEFAULT_CITY,
    parameters: Annotated[
        list[str] | None,
        typer.Option(
            "--param", metavar="NAME=VALUE", help="A value for $NAME: JSON, or else text."
        ),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Run Cypher against the graph."""
    # The driver imports these if it can, which takes longer than most queries do.
    sys.modules.update(dict.fromkeys(["numpy", "pandas", "pyarrow"]))  # type: ignore[arg-type]
    values = {name: _value(text) for name, _, text in (p.partition("=") for p in parameters or ())}
    with open_city(city_file) as city:
        columns, rows = city.rows(cypher, values)
        if (state := city.status()["graph"]) != "built":
            say(f"Note: the graph is {state}. `urbankg build` completes it.")
    if as_json:
        show_json([dict(zip(columns, row, strict=True)) for row in rows])
    else:
        show_table(columns, ([_brief(value) for value in row] for row in rows))


def _value(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        return text


def _brief(value: Any) -> Any:
    is_path = isinstance(value, dict) and set(value) == {"text", "nodes", "relationships"}
    return value["text"] if is_path else value


def remove(
    name: Annotated[str, typer.Argument(help="A source that you have deleted from the city file.")],
    city_file: CityFile = DEFAULT_CITY,
) -> None:
    """Erase a source with all its facts, past ones too."""
    with open_city(city_file) as city:
        erased = city.remove_source(name)
    say(f"Erased {erased:,} nodes of {name}.")
