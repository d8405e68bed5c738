"""Builds each example city in a new workspace, builds it again, and adds a day of NYC's crashes."""

import os
import sys
import tempfile
from pathlib import Path

import pandas as pd
from measure import measured
from processes import run

from urbankg import City

EXAMPLES = Path(__file__).parents[1] / "examples"
CRASHES = "${URBANKG_DATA}/nyc/collisions_2012-07_2013-12.csv.gz"


def build(name: str, file: Path) -> None:
    with measured(name):
        printed = run(file, "build")
    print("   ", printed.splitlines()[-1])


def main() -> None:
    crashes = pd.read_csv(os.path.expandvars(CRASHES), dtype=str)
    for name in sys.argv[1:] or ("chicago", "nyc", "barcelona", "delhi"):
        with tempfile.TemporaryDirectory() as folder:
            file, feed = Path(folder, "city.toml"), Path(folder, "crashes.csv")
            text = (EXAMPLES / name / "city.toml").read_text("utf-8")
            file.write_text(text.replace(CRASHES, feed.name), "utf-8")
            crashes[crashes["CRASH DATE"] != "12/31/2013"].to_csv(feed, index=False)
            with City(file) as city:
                city.status()  # Neo4j starts as our child, so that its memory is counted.
                build(f"{name}: first build", file)
                build(f"{name}: unchanged", file)
                if CRASHES in text:
                    crashes.to_csv(feed, index=False)
                    build(f"{name}: one more day of crashes", file)
                city.database.server.stop()


if __name__ == "__main__":
    main()
