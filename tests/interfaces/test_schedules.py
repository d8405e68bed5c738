import subprocess
from datetime import UTC, datetime, timedelta

import pandas as pd
import pytest

from tests.services import crash_row, socrata
from tests.support import COMMAND, append, edit, one, urbankg, wait_until
from urbankg import City
from urbankg.demo.files import write_city
from urbankg.errors import InputError
from urbankg.schedule import parse_schedule
from urbankg.workspace import read_json, write_json


def test_a_real_beat_and_worker_pick_up_a_changed_feed_then_forecast_and_retrain(
    neo4j, service, tmp_path
):
    def crash(number):
        """Four a day, up to yesterday."""
        time = datetime.now(UTC) - timedelta(days=1, hours=6 * number)
        place = {"type": "Point", "coordinates": [-35.0, 42.0]}
        return crash_row(number) | {"crash_date": time.isoformat(), "location": place}

    file, rows = write_city(tmp_path / "town", seed=2, places=400), list(map(crash, range(1, 80)))
    service.answer = socrata(rows)
    feed = f'url = "{service.url}/resource/abcd-1234.json"\nschedule = "* * * * *"\nretrain = true'
    edit(file, 'path = "crashes.csv"', feed)
    city = City(file)
    city.build()
    first = city.sites.train("Coffee Shop", preset="paper", seed=5)
    city.crashes.train()

    city.build()
    with subprocess.Popen([COMMAND, "worker", "--city", file], stderr=subprocess.DEVNULL) as worker:
        try:
            wait_until((city.workspace.root / "jobs/beat.lock").exists)
            rows.append(crash(0))
            wait_until(lambda: one(city, "MATCH (c:Crash) RETURN count(c)") == 80, 150)
            wait_until(lambda: len(list(city.workspace.root.glob("models/*-*/"))) == 4)
        finally:
            worker.terminate()
    second = city.sites.card("Coffee Shop")
    assert (second.preset, second.seed, second.snapshot != first.snapshot) == ("paper", 5, True)
    kept = pd.concat(map(pd.read_parquet, city.workspace.root.glob("forecasts/*.parquet")))
    assert (kept["time"].nunique() >= 24, (kept["time"] > kept["issued"]).all()) == (True, True)


def test_a_schedule_is_on_the_citys_clock():
    times = parse_schedule("0 5 * * *", "America/Chicago", datetime(2024, 3, 9, tzinfo=UTC))
    assert [f"{next(times).astimezone(UTC):%d %H}" for _ in range(2)] == ["09 11", "10 10"]


@pytest.mark.parametrize(("hours", "code"), [(0, 0), (26, 1)])
def test_status_fails_when_a_source_is_stale(village, hours, code):
    append(village.file, 'schedule = "0 5 * * *"')
    village.build()
    log = read_json(path := village.workspace.root / "runs/sources.json")
    log["sources"]["places"]["success"] = (datetime.now(UTC) - timedelta(hours=hours)).isoformat()
    write_json(path, log)
    result = urbankg("status", "--city", village.file)
    assert (result.returncode, " stale " in result.stdout) == (code, bool(code))


def test_a_faulty_schedule_is_refused(village):
    append(village.file, 'schedule = "daily"')
    with pytest.raises(InputError, match="not a cron schedule"):
        village.build()
