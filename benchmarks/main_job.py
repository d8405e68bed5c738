"""Chicago from its files to explained Starbucks rankings over HTTP, in a new workspace."""

import json
import os
import tempfile
from pathlib import Path

import httpx
from measure import measured
from processes import run, serving

from urbankg import City
from urbankg.graphml.metrics import spearman

FILE = Path(__file__).parents[1] / "examples/chicago/city.toml"
QUESTION = {"category": "Coffee Shop"}


def ask(client: httpx.Client, city: City) -> None:
    stores = city.query(
        "MATCH (p:Place)-[:HAS_BRAND]->(:Brand {name: 'Starbucks'}) "
        "RETURN p.location.longitude AS lon, p.location.latitude AS lat, p.visits AS visits"
    )
    sites = stores[["lon", "lat"]].to_dict("records")

    def post(route: str, body: dict[str, object]) -> httpx.Response:
        return client.post(f"/v1/sites/{route}", json=QUESTION | body).raise_for_status()

    with measured(f"rank and explain {len(sites)} sites"):
        ranked = post("predict", {"sites": sites}).json()["sites"]
        for site in sites:
            post("explain", site)
    print(
        f"Spearman over HTTP: {spearman([site['score'] for site in ranked], stores['visits']):.3f}"
    )


def main() -> None:
    with tempfile.TemporaryDirectory() as home, measured("all"):
        os.environ["URBANKG_HOME"] = home
        with City(FILE) as city:
            with measured("start Neo4j and build"):
                city.status()
                run(FILE, "build")
            with measured("train"):
                card = run(
                    FILE,
                    "sites",
                    "train",
                    "--category",
                    "Coffee Shop",
                    "--holdout-brand",
                    "Starbucks",
                    "--json",
                )
            print(json.loads(card)["scores"])
            with serving(FILE) as (client, _):
                ask(client, city)
        run(FILE, "stop")


if __name__ == "__main__":
    main()
