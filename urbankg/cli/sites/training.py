"""`urbankg sites train` and `evaluate`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from urbankg.cli.sites.options import Category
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

Target = Annotated[
    str | None,
    typer.Option(help="sales, visits or openings. Default: the first that the city has."),
]
Holdout = Annotated[str | None, typer.Option(help="Leave this brand out, and score on it.")]
Preset = Annotated[str, typer.Option(help="default, or paper for the paper's settings.")]
Start = Annotated[
    Path | None,
    typer.Option("--from", help="Another city's city.toml, workspace or model, to start from."),
]


def train(
    category: Category,
    target: Target = None,
    holdout_brand: Holdout = None,
    preset: Preset = "default",
    seed: int = 0,
    start: Start = None,
    fine_tune: Annotated[
        bool, typer.Option("--fine-tune/--as-is", help="How to use the model of --from.")
    ] = True,
    city_file: CityFile = DEFAULT_CITY,
    as_json: AsJson = False,
) -> None:
    """Train a category's model, on a worker."""
    from urbankg.jobs.client import run_job

    with open_city(city_file) as city:
        card = run_job(
            city,
            "sites.train",
            category=category,
            target=target,
            holdout_brand=holdout_brand,
            preset=preset,
            seed=seed,
            start=start and str(start.resolve()),
            fine_tune=fine_tune,
        )
    (show_json if as_json else show_card)(card)


def show_card(card: dict[str, Any]) -> None:
    scores = {name: "undefined" if v is None else f"{v:.2f}" for name, v in card["scores"].items()}
    if card["start"]:
        how = "Fine-tuned" if card["fine_tune"] and card["places"] else "Took as it is"
        show(f"{how} the model in {card['start']}.")
    if card["places"]:
        show(
            f"Trained {card['category']} on {card['stores']:,} stores among {card['places']:,} "
            f"places ({card['device']})."
        )
    show(f"Its score is {card['meaning']}.")
    for trait, elasticity in card["elasticities"].items():
        show(f"Twice the {trait} goes with {2**elasticity - 1:+.0%} in {card['target']}.")
    if "validation_spearman" in scores:
        show(
            "Spearman on its stores, each predicted without its part of town: "
            f"{scores['validation_spearman']}"
        )
        if (card["scores"]["validation_spearman"] or 0) < 0.1:
            show("That is no better than chance: do not rely on this model's rankings.")
    if "top_tenth" in scores:
        found = card["scores"]
        show(
            f"Of {found['hidden_stores']:,} stores hidden from it, {found['top_tenth']:.0%} lie on "
            f"its best tenth of the land (on the tenth with most places: "
            f"{found['simple_top_tenth']:.0%})."
        )
    if "holdout_spearman" in scores:
        show(
            f"Spearman on {card['scores']['holdout_stores']:,} held-out {card['holdout_brand']} "
            f"stores: {scores['holdout_spearman']} (visits within 200 m: "
            f"{scores['holdout_spearman_200m_rule']})"
        )


def evaluate(
    category: Category,
    target: Target = None,
    holdout_brand: Holdout = None,
    folds: Annotated[int, typer.Option(help="Spatial folds, when no brand is held out.")] = 5,
    preset: Preset = "default",
    seed: Annotated[int, typer.Option(help="The first seed.")] = 0,
    seeds: Annotated[int, typer.Option(help="How many seeds to take the mean of.")] = 1,
    start: Start = None,
    quick: Quick = False,
    out: ReportFile = Path("sites-evaluation.html"),
    city_file: CityFile = DEFAULT_CITY,
    as_json: AsJson = False,
) -> None:
    """Test the model beside its baselines, on a worker, and write a report."""
    from urbankg.jobs.client import run_job

    with open_city(city_file) as city:
        city.export.report_files(out)
        result = run_job(
            city,
            "sites.evaluate",
            category=category,
            target=target,
            holdout_brand=holdout_brand,
            folds=folds,
            preset=preset,
            seed=seed,
            seeds=seeds,
            start=start and str(start.resolve()),
            quick=quick,
        )
        written = city.export.site_report(result, out)
    say(f"Wrote {' and '.join(map(str, written))}")
    (show_json if as_json else _show_evaluation)(result)


def _show_evaluation(result: dict[str, Any]) -> None:
    def interval(estimate: dict[str, float], sign: str = "") -> str:
        return "{value:{0}.2f} ({low:{0}.2f} to {high:{0}.2f})".format(sign, **estimate)

    simulated = "SIMULATED " * result["simulated"]
    show(f"{len(result['stores']):,} {simulated}stores tested, with 95% intervals:")
    show_table(
        ["Method", "Spearman", "Against urbankg", "nDCG@10"],
        [
            [
                row["method"],
                interval(row["scores"]["spearman"]),
                interval(row["difference"]["spearman"], "+") if number else "",
                f"{row['scores']['ndcg_rank']['value']:.2f}",
            ]
            for number, row in enumerate(result["comparison"])
        ],
    )
    moves = result["faithfulness"]
    show(f"The 80% ranges hold {result['coverage']:.0%} of the stores.")
    show(
        f"Deleting an explanation's top paths moves the log prediction by {moves['top']:.3f}, and "
        f"random paths by {moves['random']:.3f}."
    )
