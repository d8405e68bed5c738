"""Commands on a city's jobs, models and backups."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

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
    from urbankg.city.backup import Contents
    from urbankg.city.models import Model

jobs = typer.Typer(help="The work that workers do.", no_args_is_help=True)
models = typer.Typer(help="The trained models, and which are live.", no_args_is_help=True)


@jobs.command("list")
def list_jobs(
    limit: Annotated[int, typer.Option(min=1)] = 20,
    city_file: CityFile = DEFAULT_CITY,
    as_json: AsJson = False,
) -> None:
    """The latest jobs, newest first."""
    from urbankg.jobs.records import Jobs

    with open_city(city_file) as city:
        records = Jobs(city.workspace)
        latest = [records.get(job_id) for job_id in records.ids()[::-1][:limit]]
    if as_json:
        show_json(list(map(asdict, latest)))
        return
    stages = (
        "{} {}/{}".format(*job.progress) if job.progress and not job.finished else ""
        for job in latest
    )
    rows = (
        (job.id, job.task, job.state, job.error or stage)
        for job, stage in zip(latest, stages, strict=True)
    )
    show_table(("job", "task", "state", ""), rows)


@jobs.command()
def cancel(job: str, city_file: CityFile = DEFAULT_CITY, as_json: AsJson = False) -> None:
    """Stop a job that is waiting or running."""
    from urbankg.jobs.records import Jobs

    with open_city(city_file) as city:
        cancelled = Jobs(city.workspace).cancel(job)
    show_json(asdict(cancelled)) if as_json else show(f"Cancelled {cancelled.task}.")


@models.command("list")
def list_models(city_file: CityFile = DEFAULT_CITY, as_json: AsJson = False) -> None:
    """Every model with its scores, newest first."""
    with open_city(city_file) as city:
        _show_models(city.models.all(), as_json)


@models.command()
def use(model: str, city_file: CityFile = DEFAULT_CITY, as_json: AsJson = False) -> None:
    """Make a model the live one of its kind. A running server needs no restart."""
    with open_city(city_file) as city:
        _show_models([city.models.use(model)], as_json)


@models.command()
def rollback(model: str, city_file: CityFile = DEFAULT_CITY, as_json: AsJson = False) -> None:
    """Go from this live model to the one of its kind that was trained before it."""
    with open_city(city_file) as city:
        _show_models([city.models.rollback(model)], as_json)


def _show_models(found: list["Model"], as_json: bool) -> None:
    if as_json:
        show_json(list(map(asdict, found)))
        return
    rows = []
    for model in found:
        scores = [
            f"{name} {score:.3g}"
            for name, score in model.scores.items()
            if isinstance(score, float)
        ]
        rows.append((model.name, model.category, "live" * model.live, ", ".join(scores[:3])))
    show_table(("model", "category", "", "scores"), rows)


def backup(
    file: Annotated[
        Path | None, typer.Argument(help="A .zip file. Default: one named after the time.")
    ] = None,
    out: Annotated[Path | None, typer.Option(help="The same as FILE.")] = None,
    city_file: CityFile = DEFAULT_CITY,
    as_json: AsJson = False,
) -> None:
    """Write the graph, the models and the jobs to one file. A server can keep running."""
    from datetime import datetime

    path = file or out or Path(f"urbankg-backup-{datetime.now():%Y%m%dT%H%M%S}.zip")
    with open_city(city_file) as city:
        _show_contents(f"Wrote {path}:", city.backup(path), as_json)


def restore(
    file: Path,
    replace: Annotated[
        bool, typer.Option("--replace", help="Erase all that Neo4j holds now.")
    ] = False,
    city_file: CityFile = DEFAULT_CITY,
    as_json: AsJson = False,
) -> None:
    """Bring back a backup's graph, models and jobs."""
    from urbankg.jobs.records import Jobs

    with open_city(city_file) as city:
        _show_contents("Restored", city.restore(file, replace=replace), as_json)
        say("The models that were live then are live again.")
        if waiting := len(Jobs(city.workspace).unfinished()):
            say(f"Unfinished jobs: {waiting}. The next worker runs them; see `urbankg jobs list`.")


def _show_contents(verb: str, contents: "Contents", as_json: bool) -> None:
    counts = (
        f"{count:,} {name}" for name, count in asdict(contents).items() if isinstance(count, int)
    )
    show_json(asdict(contents)) if as_json else show(
        f"{verb} {', '.join(counts)}, as of {contents.made}."
    )
