"""Times each command, `City` method and route on one city, and prints a table of seconds.

A command always starts a new process, with Neo4j running. Python's first call is on a new `City`.
"""

import argparse
import os
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image
from processes import URBANKG, run, serving

from urbankg import City

CYPHER = (
    "MATCH (p:Place)-[:IN_REGION]->(r) RETURN r.region_id, count(p) AS n ORDER BY n DESC LIMIT 5"
)


class Work(NamedTuple):
    name: str
    command: tuple[object, ...] | None
    python: Callable[[City], object] | None = None
    route: str | None = None
    body: dict[str, Any] | bytes | None = None


def lengthy(category: str, folder: Path) -> dict[str, tuple[object, ...]]:
    """A method or a job does the same as these commands, less a start of a few seconds."""
    return {
        "sites evaluate --quick": (
            "sites",
            "evaluate",
            "--category",
            category,
            "--quick",
            "--out",
            folder / "s.html",
        ),
        "crashes evaluate --quick": ("crashes", "evaluate", "--quick", "--out", folder / "c.html"),
        "export rdf": ("export", "rdf", "--out", folder / "graph.nt"),
        "backup": ("backup", folder / "backup.zip"),
        "restore": ("restore", folder / "backup.zip", "--replace"),
    }


def questions(city: City, category: str, folder: Path) -> list[Work]:
    region, lon, lat = city.rows(
        "MATCH (p:Place)-[:IN_REGION]->(r) WITH r, count(p) AS n ORDER BY n DESC LIMIT 1 "
        "RETURN r.region_id, r.location.x, r.location.y"
    )[1][0]
    hour, own = f"{city.crashes.card().last_day}T18:00", ("--category", category)
    asked, site = {"category": category}, {"lon": lon, "lat": lat}
    here, shortlist = (*own, "--lon", lon, "--lat", lat), folder / "shortlist.csv"
    city.layers.regions()[["longitude", "latitude"]][:100].to_csv(shortlist, index=False)
    work = [
        Work("query", ("query", CYPHER), lambda c: c.query(CYPHER), "cypher", {"query": CYPHER}),
        Work("status", ("status",), City.status, "sources"),
        Work("build, unchanged", ("build",), City.build),
        Work("models", ("models", "list"), lambda c: c.models.all(), "models"),
        Work("jobs", ("jobs", "list"), None, "jobs"),
        Work(
            "ontology",
            ("export", "ontology", "--out", folder / "o.owl"),
            lambda c: c.export.ontology(folder / "o.owl"),
            "ontology",
        ),
        Work(
            "regions",
            ("export", "regions", "--out", folder / "r.gpkg"),
            lambda c: c.export.regions(),
            "regions?limit=10000",
        ),
        Work("roads", None, lambda c: c.layers.roads(), "roads?limit=10000"),
        Work("to_pyg", None, City.to_pyg),
        Work(
            "sites: one site",
            None,
            lambda c: c.sites.scored(category, [lon], [lat]),
            "sites/predict",
            asked | {"sites": [site]},
        ),
        Work(
            "sites: rank 100",
            ("sites", "rank", *own, "--candidates", shortlist),
            lambda c: c.sites.rank(category, shortlist),
            f"sites/shortlist?category={category}",
            shortlist.read_bytes(),
        ),
        Work(
            "sites: best 20 regions",
            ("sites", "rank", *own, "--top", 20),
            lambda c: c.sites.rank(category, top=20),
            "sites/rank",
            asked,
        ),
        Work(
            "sites: all regions' scores",
            None,
            lambda c: c.sites.region_scores(category),
            f"sites/scores?category={category}",
        ),
        Work(
            "sites explain",
            ("sites", "explain", *here),
            lambda c: c.sites.explain(category, lon, lat),
            "sites/explain",
            asked | site,
        ),
        Work(
            "sites what-if",
            ("sites", "what-if", *here),
            lambda c: c.sites.what_if(category, lon, lat),
            "sites/what-if",
            asked | site,
        ),
        Work(
            "sites stores",
            ("sites", "stores", *own),
            lambda c: c.sites.stores(category),
            f"sites/stores?category={category}",
        ),
        Work(
            "crashes forecast",
            ("crashes", "forecast", "--start", hour),
            lambda c: c.crashes.forecast(hour),
            "crashes/forecast",
            {"start": hour},
        ),
        Work(
            "crashes explain",
            ("crashes", "explain", "--region", region, "--time", hour),
            lambda c: c.crashes.explain(region, hour),
            "crashes/explain",
            {"region": region, "time": hour},
        ),
        Work(
            "crashes: the model",
            ("crashes", "explain"),
            lambda c: c.crashes.card(),
            "crashes/model",
        ),
        Work(
            "crashes scores", ("crashes", "scores"), lambda c: c.crashes.scores(), "crashes/scores"
        ),
        Work(
            "crashes screen", ("crashes", "screen"), lambda c: c.crashes.screen(), "crashes/network"
        ),
    ]
    if city.models.only("imagery"):
        pixels = np.random.default_rng(0).integers(256, size=(224, 224, 3), dtype=np.uint8)
        Image.fromarray(pixels).save(tile := folder / "tile.png")
        work += [
            Work(
                "imagery: one tile",
                ("imagery", "classify", tile),
                lambda c: c.imagery.classify(tile),
                "imagery/tile",
                tile.read_bytes(),
            ),
            Work("imagery: cells", None, lambda c: c.layers.cells(), "imagery/cells"),
        ]
    return work


def seconds(work: Callable[..., object], *arguments: object) -> str:
    start = time.perf_counter()
    work(*arguments)
    taken = time.perf_counter() - start
    return f"{taken:.{0 if taken >= 10 else 1 if taken >= 1 else 2 if taken >= 0.1 else 3}f}"


def time_city(city: City, category: str, folder: Path, *, everything: bool) -> None:
    print("| | Command | Python: first, again | HTTP: first, again |\n| --- | --- | --- | --- |")
    print(f"| --help | {seconds(subprocess.check_output, [URBANKG, '--help'])} | | |")
    print(f"| starting Neo4j | | {seconds(city.status)} | |")
    imagery = [("imagery", "train"), ("imagery", "infer")] if city.config.of_kind("imagery") else []
    training = [("sites", "train", "--category", category), ("crashes", "train")]
    for command in [("build",), *imagery, *training]:
        print(f"| {' '.join(command[:2])} | {seconds(run, city.file, *command)} | | |", flush=True)
    work, start = questions(city, category, folder), time.perf_counter()
    with serving(city.file) as (client, _):
        print(f"| serve | {time.perf_counter() - start:.1f} | | |")

        def ask(route: str, body: dict[str, Any] | bytes | None) -> None:
            sent = {"content": body} if isinstance(body, bytes) else {"json": body}
            client.request("POST" if body else "GET", f"/v1/{route}", **sent).raise_for_status()

        for name, command, python, route, body in work:
            cells = [name, "", "", ""]
            if route:
                cells[3] = ", ".join(seconds(ask, route, body) for _ in range(2))
            if command:
                cells[1] = seconds(run, city.file, *command)
            if python:
                with City(city.file) as new:
                    cells[2] = ", ".join(seconds(python, new) for _ in range(2))
            print(f"| {' | '.join(cells)} |", flush=True)
    for name, command in lengthy(category, folder).items() if everything else ():
        print(f"| {name} | {seconds(run, city.file, *command)} | | |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("city", type=Path, help="It needs places and crashes.")
    parser.add_argument("--category", default="Coffee Shop")
    parser.add_argument("--everything", action="store_true", help="Evaluations and backups too.")
    parser.add_argument("--workspace", help="One to keep or to use again. Default: a new one.")
    asked = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.environ["URBANKG_HOME"] = asked.workspace or str(Path(folder, "workspace"))
        with City(asked.city) as city:
            time_city(city, asked.category, Path(folder), everything=asked.everything)
        print(f"| stop | {seconds(run, asked.city, 'stop')} | | |")


if __name__ == "__main__":
    main()
