"""Crash forecasts on three real cities: the evaluation, and what training and a forecast cost.

    python benchmarks/crashes.py FOLDER [CITY ...]

The folder holds the cities' workspaces, and gets their reports.
"""

import os
import sys
from datetime import date, timedelta
from pathlib import Path

import numpy as np
from measure import measured, timings

from urbankg import City

EXAMPLES = Path(__file__).parents[1] / "examples"


def run(city: City, report: Path) -> None:
    with measured("train"):
        card = city.crashes.train()
    start = str(date.fromisoformat(card.last_day) + timedelta(days=1))
    seconds = timings(lambda: city.crashes.forecast(start), 9)[4]
    print(f"a 24-hour forecast, warm: {seconds:.2f} s")
    with measured("evaluate"):
        result = city.crashes.evaluate()
    city.export.crash_report(result, report)
    for table in ("comparison", "ablation", "learning_curve"):
        print(table)
        for row in getattr(result, table):
            ratio, scores = row.ratio, row.scores
            print(
                f"  {row.method:<38}{row.weeks or '':<6}{scores['pr_auc'].value:.4f} "
                f"{ratio.value:.3f} ({ratio.low:.3f} to {ratio.high:.3f}) "
                f"log loss {scores['log_loss'].value:.5f}"
            )
    upper = np.divide(result.calibration["predicted"][:5], result.calibration["observed"][:5])
    print("predicted over observed, upper five deciles:", upper.round(2), flush=True)


def main(folder: Path, names: list[str]) -> None:
    for name in names or ("chicago", "nyc", "barcelona"):
        os.environ["URBANKG_HOME"] = str(folder / name)
        print(f"\n{name}")
        with City(EXAMPLES / name / "city.toml") as city:
            city.build()
            run(city, folder / f"{name}-crashes.html")
        city.database.server.stop()


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), sys.argv[2:])
