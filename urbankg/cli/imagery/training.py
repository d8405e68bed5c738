"""`urbankg imagery train` and `evaluate`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from urbankg.cli.terminal import (
    DEFAULT_CITY,
    AsJson,
    CityFile,
    ReportFile,
    open_city,
    say,
    show,
    show_json,
    show_table,
)

Labels = Annotated[
    Path | None,
    typer.Option(
        help="A table with an `image` column, or census areas. Default: the city's census."
    ),
]
Images = Annotated[
    list[Path] | None,
    typer.Option(
        help="Tiles in a folder or zip, or GeoTIFFs; repeatable. Default: the city's imagery."
    ),
]
Target = Annotated[
    str | None,
    typer.Option(help='A column, or a ratio such as "ba + ma / adults". Default: graduates.'),
]
Group = Annotated[
    str | None, typer.Option(help="The column whose values stay in one fold, such as a tract.")
]
Residents = Annotated[str | None, typer.Option(help="The column of residents.")]
MinResidents = Annotated[
    float | None, typer.Option(min=0, help="Fewer is uninhabited. Default: 20.")
]
Cell = Annotated[
    float | None, typer.Option(min=10, max=10_000, help="Metres across a cell or tile.")
]
Offset = Annotated[
    tuple[float, float] | None,
    typer.Option(metavar="EAST NORTH", help="Shift the grid, in metres."),
]
Inhabited = Annotated[
    bool, typer.Option("--inhabited", help="The inhabited model, from counts of residents.")
]
Buildings = Annotated[
    Path | None, typer.Option(help="The inhabited model, from building footprints.")
]
Preset = Annotated[str | None, typer.Option(help="default, or paper for VGG-16 as published.")]
Backbone = Annotated[str | None, typer.Option(help="A timm model's name, or its folder.")]
Classes = Annotated[int | None, typer.Option(help="2 to 5. Default: 5.")]
Views = Annotated[
    int | None, typer.Option(help="Turned copies to average: 1, 2, 4 or 8. Default: 4.")
]
Epochs = Annotated[
    int | None, typer.Option(help="Of fine-tuning. Default: 0, or 50 for the paper.")
]
Seed = Annotated[int | None, typer.Option(min=0, max=2**30)]


def train(
    context: typer.Context,
    labels: Labels = None,
    images: Images = None,
    target: Target = None,
    group: Group = None,
    residents: Residents = None,
    min_residents: MinResidents = None,
    cell: Cell = None,
    offset: Offset = None,
    inhabited: Inhabited = False,
    buildings: Buildings = None,
    preset: Preset = None,
    backbone: Backbone = None,
    classes: Classes = None,
    views: Views = None,
    epochs: Epochs = None,
    seed: Seed = None,
    city_file: CityFile = DEFAULT_CITY,
    as_json: AsJson = False,
) -> None:
    """Train the city's image model, or its inhabited model, on a worker."""
    from urbankg.jobs.client import run_job

    with open_city(city_file) as city:
        card = run_job(city, "imagery.train", **_for_worker(context))
    (show_json if as_json else show_image_card)(card)


def evaluate(
    context: typer.Context,
    labels: Labels = None,
    images: Images = None,
    target: Target = None,
    group: Group = None,
    residents: Residents = None,
    min_residents: MinResidents = None,
    cell: Cell = None,
    offset: Offset = None,
    inhabited: Inhabited = False,
    buildings: Buildings = None,
    preset: Preset = None,
    backbone: Backbone = None,
    classes: Classes = None,
    views: Views = None,
    epochs: Epochs = None,
    seed: Seed = None,
    splits: Annotated[
        list[str] | None,
        typer.Option("--split", help="grouped, random or cities; repeatable. Default: all."),
    ] = None,
    folds: Annotated[int, typer.Option(min=1, max=5, help="How many of the five to run.")] = 5,
    out: ReportFile = Path("imagery-evaluation.html"),
    city_file: CityFile = DEFAULT_CITY,
    as_json: AsJson = False,
) -> None:
    """Test on held-out folds, on a worker, and write a report. With no files named, it repeats
    the last training's options."""
    from urbankg.jobs.client import run_job

    with open_city(city_file) as city:
        city.export.report_files(out)
        result = run_job(city, "imagery.evaluate", **_for_worker(context))
        written = city.export.imagery_report(result, out)
    say(f"Wrote {' and '.join(map(str, written))}")
    if as_json:
        show_json(result)
        return
    rows = [(f"{row['name']} folds", row) for row in result["splits"]]
    rows += [(f"{row['name']} left out", row) for row in result["transfer"]]
    show(
        f"{result['target']}, in {result['pictures']:,} "
        f"{'SIMULATED ' * result['simulated']}pictures:"
    )
    metrics = ("accuracy", "within_one", "kappa", "spearman")
    show_table(
        ["From pixels alone", "Accuracy", "Within one class", "Weighted kappa", "Spearman"],
        ([name, *(_figure(row["scores"][metric]) for metric in metrics)] for name, row in rows),
    )
    show_remarks(result)


def show_image_card(card: dict[str, Any]) -> None:
    scores, recipe = card["scores"], card["recipe"]
    show(
        f"Learnt {card['target']} from {card['pictures']:,} pictures in {card['groups']:,} groups, "
        f"with {Path(recipe['backbone']).name} ({card['device']})."
    )
    figures = f"accuracy {_figure(scores['accuracy'])}"
    if not card["data"]["inhabited"]:
        show(f"The classes are cut at {', '.join(f'{cut:.3g}' for cut in card['cuts'])}.")
        figures += f", within one class {_figure(scores['within_one'])}"
        figures += f", Spearman {_figure(scores['spearman'])}"
    show(f"On held-out groups{', before fine-tuning' * bool(recipe['epochs'])}: {figures}.")
    show_remarks(card)


def show_remarks(result: dict[str, Any]) -> None:
    for why, count in result["skipped"].items():
        show(f"Skipped {count:,}: {why}")
    for note in result["notes"]:
        show(f"Note: {note}")


def _figure(score: float | None) -> str:
    return "undefined" if score is None else f"{score:.3f}"


def _for_worker(context: typer.Context) -> dict[str, Any]:
    """The options that were given. A worker has a folder of its own, so paths are absolute."""
    from urbankg.city.imagery.files import absolute

    own = ("city_file", "as_json", "out")
    given = {n: v for n, v in context.params.items() if n not in own and v not in (None, (), [])}
    return absolute(given)
