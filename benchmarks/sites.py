"""Store placement on five real cases, each a mean of three seeds. Reports go to the given folder.

    python benchmarks/sites.py FOLDER [CASE ...]

The folder also holds the cities' workspaces, so a second run builds nothing.
"""

import os
import sys
import time
from pathlib import Path

from urbankg import City
from urbankg.graphml.sites.evaluation.results import Evaluation, Row

EXAMPLES = Path(__file__).parents[1] / "examples"
CHICAGO, NYC, DELHI = "chicago/city.toml", "nyc/gowalla.toml", "delhi/city.toml"
# name: (city, category, brand held out, what is run beside the baselines)
CASES = {
    "chicago-starbucks": (CHICAGO, "Coffee Shop", "Starbucks", {"studies"}),
    "chicago-dunkin": (CHICAGO, "Coffee Shop", "Dunkin Donuts", set()),
    "chicago-hotels": (CHICAGO, "Hotel", None, set()),
    "nyc-starbucks": (NYC, "Cafés and tea rooms", "Starbucks", {"studies", "transfer"}),
    "delhi-ccd": (DELHI, "Cafe", "Cafe Coffee Day", {"studies", "transfer"}),
}


def built(folder: Path, file: str) -> City:
    os.environ["URBANKG_HOME"] = str(folder / Path(file).parent)
    city = City(EXAMPLES / file)
    city.build()
    return city


def chicago_model(folder: Path) -> Path:
    """Starbucks is held out, so that New York's are new to it too."""
    with built(folder, CHICAGO) as city:
        if not list(city.workspace.root.glob("models/sites-*.json")):
            city.sites.train("Coffee Shop", holdout_brand="Starbucks")
        return city.workspace.root


def line(row: Row) -> str:
    score, gap = row.scores["spearman"], row.difference["spearman"]
    top = " ".join(f"{row.scores[name].value:.2f}" for name in list(row.scores)[1:])
    name = f"{row.method} {row.share or ''}"
    return (
        f"  {name:<58}{score.value:6.3f} ({score.low:.2f} to {score.high:.2f})"
        f"  gap {gap.low:+.2f} to {gap.high:+.2f}  top 10: {top}"
    )


def show(result: Evaluation) -> None:
    for table in ("comparison", "ablation", "learning_curve", "transfer"):
        print(table, *map(line, getattr(result, table)), sep="\n")
    print(f"{len(result.stores)} stores tested, {result.training_stores} trained on")
    print(f"coverage {result.coverage:.3f}, share to match {result.share_to_match}")
    print(result.faithfulness, result.hours, sep="\n", flush=True)


def main(folder: Path, names: list[str]) -> None:
    for name in names or CASES:
        file, category, brand, more = CASES[name]
        start = chicago_model(folder) if "transfer" in more else None
        with built(folder, file) as city:
            began = time.perf_counter()
            result = city.sites.evaluate(
                category, holdout_brand=brand, seeds=3, start=start, quick="studies" not in more
            )
            city.export.site_report(result, folder / f"{name}.html")
        print(f"\n{name}, {time.perf_counter() - began:.0f} s")
        show(result)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), sys.argv[2:])
