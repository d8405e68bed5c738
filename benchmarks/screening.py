"""Later crashes on the top tenth of the roads, from three months and from a year of history.

python benchmarks/screening.py FOLDER

The folder holds the cities' workspaces, and gets a report for each year of history.
"""

import os
import sys
from pathlib import Path

import pandas as pd
from measure import measured

from urbankg import City

EXAMPLES = Path(__file__).parents[1] / "examples"
UNTIL = {"barcelona": "2024-01-01", "nyc": "2013-07-01"}


def main(folder: Path) -> None:
    for name, until in UNTIL.items():
        os.environ["URBANKG_HOME"] = str(folder / name)
        with City(EXAMPLES / name / "city.toml") as city:
            city.build()
            for months in (3, 12):
                since = (pd.Timestamp(until) - pd.DateOffset(months=months)).date()
                with measured(f"{name}, {months} months"):
                    found = city.crashes.screen(since=since, until=until)
                later = found.summary["later"]
                print(
                    f"  {found.summary['crashes']} crashes, {later['crashes']} later:",
                    later["top_tenth"],
                )
            city.export.screening_report(found, folder / f"{name}.html")
        city.database.server.stop()


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
