"""`urbankg demo`: the main job, on a simulated city."""

from contextlib import nullcontext
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from urbankg.cli.crashes import show_screening
from urbankg.cli.graph import show_report
from urbankg.cli.services import Port, listen, run_server
from urbankg.cli.sites.one_site import show_explanation, show_opening
from urbankg.cli.sites.training import show_card
from urbankg.cli.terminal import AsJson, open_city, say, show, show_json

BEST = 3


def demo(
    folder: Annotated[Path, typer.Option(help="Where the city's files are written.")] = Path(
        "urbankg-demo"
    ),
    seed: Annotated[int, typer.Option(min=0)] = 0,
    serve: Annotated[bool, typer.Option(help="Serve the API afterwards.")] = True,
    port: Port = 8000,
    as_json: AsJson = False,
) -> None:
    """Simulate a city, build its graph, train, print the best café sites, and serve."""
    from urbankg.demo.files import write_city
    from urbankg.demo.simulate import CATEGORY, CHAIN, HOLDOUT_BRAND, PLANTED
    from urbankg.jobs.client import run_job

    with listen(port) if serve else nullcontext() as listener:
        file = write_city(folder, seed)
        say(f"Wrote a SIMULATED city to {folder}. Its scores say nothing of accuracy on real ones.")
        with open_city(file) as city:
            report = city.build(redraw=True)
            card = run_job(city, "sites.train", category=CATEGORY, holdout_brand=HOLDOUT_BRAND)
            best = city.sites.rank(CATEGORY, top=BEST)
            sites = [
                city.sites.explain(CATEGORY, s.longitude, s.latitude, reasons=4)
                for s in best.itertuples()
            ]
            where = sites[0].longitude, sites[0].latitude
            opening = city.sites.what_if(CATEGORY, *where, brand=CHAIN)
            streets = city.crashes.screen()
            if as_json:
                show_json(
                    {
                        "simulated": True,
                        "build": asdict(report),
                        "model": card,
                        "sites": list(map(asdict, sites)),
                        "what_if": asdict(opening),
                        "streets": streets.summary,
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
                show("\nThe streets to fix first")
                show_screening(streets, BEST)
                show(
                    f"\nFor the Cypher behind each reason:\n  urbankg sites explain --city {file} "
                    f'--category "{CATEGORY}" '
                    f"--lon {sites[0].longitude} --lat {sites[0].latitude}"
                )
            if listener:
                run_server(city, listener)
