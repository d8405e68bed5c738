"""`urbankg crashes train` and `evaluate`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from urbankg.cli.terminal import (
    DEFAULT_CITY,
    AsJson,
    CityFile,
    Quick,
    ReportFile,
    open_city,
    say,
    show,
    show_json,
    show_table,
)

Until = Annotated[str | None, typer.Option(help="The first day to leave out, as 2024-03-31.")]
Seed = Annotated[int, typer.Option(min=0, max=2**30)]


def train(
    until: Until = None, seed: Seed = 0, city_file: CityFile = DEFAULT_CITY, as_json: AsJson = False
) -> None:
    """Train the city's crash model, on a worker."""
    from urbankg.jobs.client import run_job

    with open_city(city_file) as city:
        card = run_job(city, "crashes.train", until=until, seed=seed)
    (show_json if as_json else show_crash_card)(card)


def show_crash_card(card: dict[str, Any]) -> None:
    scores = card["scores"]
    show(
        f"Trained on {card['crashes']:,} crashes in {card['days']:,} days, {card['first_day']} to "
        f"{card['last_day']} ({card['device']})."
    )
    show(
        f"PR-AUC on the last {scores['days']} days: {scores['pr_auc']:.4f} (each region's smoothed "
        f"rate: {scores['smoothed_rate_pr_auc']:.4f})."
    )
    show(
        f"Alerts start at a probability of {card['threshold']:.3f}, which gave "
        f"{scores['alerts_an_hour']:,.1f} an hour, with an F1 of {scores['f1']:.3f}."
    )
    if card["lacking"]:
        show(f"It lacked {', '.join(card['lacking'])}.")
    for note in card["notes"]:
        show(f"Note: {note}")


def evaluate(
    until: Until = None,
    seed: Seed = 0,
    quick: Quick = False,
    out: ReportFile = Path("crashes-evaluation.html"),
    city_file: CityFile = DEFAULT_CITY,
    as_json: AsJson = False,
) -> None:
    """Test the model on the last 8 weeks beside its baselines, on a worker, and write a report."""
    from urbankg.jobs.client import run_job

    with open_city(city_file) as city:
        city.export.report_files(out)
        result = run_job(city, "crashes.evaluate", until=until, seed=seed, quick=quick)
        written = city.export.crash_report(result, out)
    say(f"Wrote {' and '.join(map(str, written))}")
    if as_json:
        show_json(result)
        return
    simulated = "SIMULATED " * result["simulated"]
    show(f"Tested on the {simulated}days from {result['first_day']} to {result['last_day']}:")
    show_table(
        ["Method", "PR-AUC", "Over the smoothed rate", "Log loss"],
        [
            [
                row["method"],
                f"{row['scores']['pr_auc']['value']:.4f}",
                "{value:.3f} ({low:.3f} to {high:.3f})".format(**row["ratio"]),
                f"{row['scores']['log_loss']['value']:.5f}",
            ]
            for row in result["comparison"]
        ],
    )
