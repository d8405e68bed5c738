"""`urbankg demo`: the main job, on a simulated city."""

from contextlib import nullcontext
from dataclasses import asdict
from datetime import date, timedelta
from pathlib import Path
from typing import Annotated

import typer

from urbankg.cli.crashes.forecasts import show_crash_explanation
from urbankg.cli.crashes.screening import show_screening
from urbankg.cli.graph import show_report
from urbankg.cli.imagery.training import show_image_card
from urbankg.cli.services import Port, listen, run_server
from urbankg.cli.sites.one_site import show_explanation, show_opening
from urbankg.cli.sites.training import show_card
from urbankg.cli.terminal import AsJson, open_city, say, show, show_json

BEST = 3
RAIN = {"precipitation": 2.0}


def demo(
    folder: Annotated[Path, typer.Option(help="Where the city's files are written.")] = Path(
        "urbankg-demo"
    ),
    seed: Annotated[int, typer.Option(min=0)] = 0,
    serve: Annotated[bool, typer.Option(help="Serve the map afterwards.")] = True,
    port: Port = 8000,
    as_json: AsJson = False,
) -> None:
    """Simulate a city, build its graph, train, print the best sites and worst streets, and
    serve."""
    from urbankg.demo.files import write_city
    from urbankg.demo.imagery import write_backbone
    from urbankg.demo.simulate import CATEGORY, CHAIN, HOLDOUT_BRAND, PLANTED
    from urbankg.jobs.client import run_job

    with listen(port) if serve else nullcontext() as listener:
        file = write_city(folder, seed)
        say(f"Wrote a SIMULATED city to {folder}. Its scores say nothing of accuracy on real ones.")
        with open_city(file) as city:
            backbone = write_backbone(folder / "untrained-backbone")
            image_card = asdict(city.imagery.train(backbone=backbone, views=1))
            city.imagery.infer(build=False)
            report = city.build(redraw=True)
            card = run_job(city, "sites.train", category=CATEGORY, holdout_brand=HOLDOUT_BRAND)
            best = city.sites.rank(CATEGORY, top=BEST)
            sites = [
                city.sites.explain(CATEGORY, s.longitude, s.latitude, reasons=4)
                for s in best.itertuples()
            ]
            where = sites[0].longitude, sites[0].latitude
            opening = city.sites.what_if(CATEGORY, *where, brand=CHAIN)
            crash_card = city.crashes.train()
            start = date.fromisoformat(crash_card.last_day) + timedelta(days=1)
            forecast = city.crashes.forecast(str(start), weather=RAIN)
            region, time = forecast.loc[forecast["probability"].idxmax(), ["region_id", "time"]]
            riskiest = city.crashes.explain(region, time, weather=RAIN)
            streets = city.crashes.screen()
            if as_json:
                show_json(
                    {
                        "simulated": True,
                        "build": asdict(report),
                        "model": card,
                        "sites": list(map(asdict, sites)),
                        "what_if": asdict(opening),
                        "crash_model": asdict(crash_card),
                        "riskiest": asdict(riskiest),
                        "streets": streets.summary,
                        "image_model": image_card,
                    }
                )
            else:
                show_report(report)
                show()
                show_card(card)
                show(f"The causes planted in the simulation: {PLANTED}.")
                for number, site in enumerate(sites, 1):
                    show(f"\nBest site {number}")
                    show_explanation(site, cypher=False)
                show(f"\nIf {CHAIN} opened on the best site")
                show_opening(opening, CHAIN, "simulated visits")
                show("\nThe next day's riskiest region and hour, if it rains")
                show_crash_explanation(riskiest, cypher=False)
                show("\nThe streets to fix first")
                show_screening(streets, BEST)
                show("\nWhere graduates live, from a simulated orthophoto")
                show_image_card(image_card)
                show(
                    f"\nFor the Cypher behind each reason:\n  urbankg sites explain --city {file} "
                    f'--category "{CATEGORY}" '
                    f"--lon {sites[0].longitude} --lat {sites[0].latitude}"
                )
            if listener:
                run_server(city, listener)
