"""Builds, trains and forecasts a simulated city of New York's size, and one ten times as large."""

import subprocess
import sys
import tempfile
from pathlib import Path

from measure import measured
from processes import run

from urbankg import City

STEPS = {
    "build": ("build",),
    "train sites": ("sites", "train", "--category", "Coffee Shop"),
    "train crashes": ("crashes", "train"),
    "forecast 24 hours": ("crashes", "forecast", "--start", "2014-01-01", "--hours", 24),
}


def at_size(copies: int) -> dict[str, list[float]]:
    figures = {}
    with tempfile.TemporaryDirectory() as folder:
        subprocess.check_call(
            [sys.executable, Path(__file__).with_name("copies.py"), folder, str(copies)]
        )
        with City(Path(folder, "city.toml")) as city:
            city.status()  # Neo4j starts as our child, so that its memory is counted.
            for step, arguments in STEPS.items():
                with measured(f"{copies} x New York: {step}") as figures[step]:
                    run(city.file, *arguments)
            size = city.rows("RETURN COUNT { () }, COUNT { ()-->() }, COUNT { (:Region) }")[1][0]
            print("    {:,} nodes, {:,} relationships, {:,} regions".format(*size))
            city.database.server.stop()
    return figures


def main() -> None:
    small, large = at_size(1), at_size(10)
    for step in STEPS:
        seconds, memory = (
            big / little for big, little in zip(large[step], small[step], strict=True)
        )
        print(f"{step:<20}{seconds:6.1f}x the time{memory:6.1f}x the memory")


if __name__ == "__main__":
    main()
