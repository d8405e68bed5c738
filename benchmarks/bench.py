"""urbankg beside its peers on a real city: `make bench`, or `make bench ARGS="--help"`."""

import argparse
import os
import tempfile
import warnings
from pathlib import Path

from processes import run

from urbankg import City
from urbankg.graphml.sites.view import View
from urbankg.progress import silent

EXAMPLES = Path(__file__).parents[1] / "examples"
PARTS = ("write", "pull", "subgraphs", "sfe", "network", "http")


def compare(city: City, parts: list[str], category: str) -> None:
    warnings.filterwarnings("ignore", module="torch")  # PyG's use of it gives several.
    from peers import features, network, service, storage

    if "write" in parts:
        storage.writing(city)
    if parts == ["write"]:
        return
    city.build()
    view = View(city.snapshots.current(silent), category, None)
    if "pull" in parts:
        storage.pulling(city)
    if "subgraphs" in parts:
        features.subgraphs(view.graph)
    if "sfe" in parts:
        features.path_features(city, view)
    if "network" in parts:
        network.networks(view)
    if "http" in parts:
        if not city.models.find(category):
            run(city.file, "sites", "train", "--category", category)
        service.one_site(city, category)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--city", type=Path, default=EXAMPLES / "nyc/city.toml")
    parser.add_argument("--category", default="Coffee Shop")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--workspace", help="One to keep or to use again. Default: a new one.")
    asked = parser.parse_args()
    with tempfile.TemporaryDirectory() as home:
        os.environ["URBANKG_HOME"] = asked.workspace or home
        with City(asked.city) as city:
            compare(city, asked.only, asked.category)
        run(asked.city, "stop")


if __name__ == "__main__":
    main()
