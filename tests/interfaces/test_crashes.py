"""Forecasts by command, Python and HTTP."""

import json
import re

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest

from tests.support import add_source, edit, one, serving, square, urbankg, wait_until
from urbankg import City
from urbankg.city.scoreboard import Scoreboard
from urbankg.errors import InputError, NotReadyError
from urbankg.progress import silent


def test_a_forecast_has_every_region_and_hour_with_its_zone(town, tmp_path):
    out = tmp_path / "risk.csv"
    options = ["--start", "2024-03-30T22:00", "--hours", 4, "--budget", 5, "--out", out]
    result = urbankg("crashes", "forecast", *options, "--city", town.file)
    assert "lacked weather" in result.stderr
    table = pd.read_csv(out)
    assert table["time"].unique().tolist() == [
        "2024-03-30T22:00:00-01:00",
        "2024-03-30T23:00:00-01:00",
        "2024-03-31T01:00:00+00:00",
        "2024-03-31T02:00:00+00:00",
    ]
    for _, hour in table.groupby("time"):
        assert hour["region_id"].tolist() == town.export.regions()["region_id"].tolist()
        assert hour.nlargest(6, "probability")["alert"].tolist() == [True] * 5 + [False]
    forecast = town.crashes.forecast("2024-03-30T23:00Z", 4)
    assert table["probability"].to_numpy() == pytest.approx(forecast["probability"])
    town.export.forecast(forecast, tmp_path / "risk.gpkg")
    assert gpd.read_file(tmp_path / "risk.gpkg").is_valid.sum() == len(table)


@pytest.mark.parametrize("time", ["2024-03-29T08:00", "2024-03-25T03:00"])
def test_an_explanation_adds_up_and_its_cypher_returns_its_paths(town, time):
    forecast = town.crashes.forecast(time, 1, weather={"precipitation": 5})
    for row in forecast.sort_values("probability").iloc[[0, -1]].itertuples():
        why = town.crashes.explain(row.region_id, time, weather={"precipitation": 5})
        reasons = why.here + why.now
        expected = np.exp(why.baseline + why.other + sum(r.contribution for r in reasons))
        assert -np.expm1(-town.crashes.card().apart * expected) == pytest.approx(row.probability)
        assert abs(why.other) < 0.6
        for reason in reasons:
            assert [p["text"] for (p,) in town.rows(reason.cypher)[1]] == [
                p.text for p in reason.paths
            ]
            if counted := re.match(r"(\d+) crashes since", reason.sentence):
                assert len(town.rows(reason.cypher.removesuffix(" LIMIT 5"))[1]) == int(counted[1])
        now = {reason.topic: reason for reason in why.now}
        assert now["weather"].contribution > 0.1
        assert ("Good Friday" in getattr(now.get("holidays"), "sentence", "")) == ("29T" in time)


def test_holidays_follow_the_time_zone_or_the_source(village):
    crashes = "time,lon,lat\n2024-03-01 10:00,10.001,50.001\n"
    add_source(village.file, "crashes.csv", crashes, 'kind = "crashes"')
    days = "MATCH (h:Holiday) RETURN collect(toString(h.date))"
    village.build()
    assert {"2024-10-03", "2025-10-03", "2024-01-06"} & set(one(village, days)) == {
        "2024-10-03",
        "2025-10-03",
    }
    text = village.file.read_text()
    village.file.write_text(text + 'holidays = "de-by"')
    village.build()
    assert "2024-01-06" in one(village, days)
    village.file.write_text(text + 'holidays = "DE-BYY"')
    with pytest.raises(InputError, match="Did you mean 'DE-BY'"):
        village.build()
    with pytest.raises(InputError, match="too little history: 1 crashes"):
        village.crashes.train()


def test_a_day_whose_midnight_is_skipped_is_loaded(village):
    edit(village.file, "Europe/Berlin", "Africa/Cairo")
    add_source(village.file, "c.csv", "time,lon,lat\n2024-04-26 13:00,10,50\n", 'kind = "crashes"')
    village.build()
    assert one(village, "MATCH (s:Source {kind: 'crashes'}) RETURN s.days") == ["2024-04-26"]


@pytest.mark.parametrize("size", [12, 20])
def test_with_only_a_boundary_and_crashes(village, size):
    village.file.write_text('name = "Bare"\n')
    add_source(village.file, "land.csv", f'wkt\n"{square(0, 0, size).wkt}"', 'kind = "boundary"')
    times = pd.date_range("2024-01-01 00:30", periods=200, freq="3h")
    crashes = pd.DataFrame({"time": times, "lon": 10.001, "lat": 50.001})
    add_source(village.file, "crashes.csv", crashes.to_csv(index=False), 'kind = "crashes"')
    village.build()
    village.crashes.train()
    risk = village.crashes.forecast("2024-01-26", weather={"wind": 30})
    assert risk["probability"].sum() == pytest.approx(8, rel=0.3)
    assert "no readings of wind" in risk.attrs["notes"][1]
    assert village.crashes.explain(risk["region_id"][0], "2024-01-26").now


def test_with_only_roads_and_crashes_over_http(village, tmp_path):
    village.file.write_text('name = "Bare"\n[[source]]\nkind = "roads"\npath = "roads.geojson"\n')
    rng = np.random.default_rng(0)
    times = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.uniform(0, 45 * 24, 2_000), "h")
    spots = np.array([10, 50]) + 0.012 * rng.beta(1, 3, (2_000, 2))
    crashes = pd.DataFrame({"time": times.round("s"), "lon": spots[:, 0], "lat": spots[:, 1]})
    add_source(village.file, "crashes.csv", crashes.to_csv(index=False), 'kind = "crashes"')
    city = City(village.file)
    city.build()
    with pytest.raises(NotReadyError, match="crashes train"):
        city.crashes.forecast("2024-02-10")

    with serving(village.file, tmp_path / "log") as (_, client):

        def finished(route, **body):
            accepted = client.post(f"/v1/crashes/{route}", json=body)
            assert accepted.status_code == 202
            job = accepted.headers["location"]
            wait_until(lambda: client.get(job).json()["state"] in ("done", "failed"), 300)
            return client.get(job).json()["result"] or pytest.fail(client.get(job).text)

        card = finished("train", until="2024-02-10")
        assert (card["last_day"], card) == ("2024-02-09", client.get("/v1/crashes/model").json())
        answer = client.post(
            "/v1/crashes/forecast", json={"start": "2024-02-10", "budget": 1}
        ).json()
        assert {"weather", "station inflow", "holidays"} <= set(answer["lacking"])
        (riskiest,) = answer["hours"][0]["alerts"]
        assert riskiest == one(
            city,
            "MATCH (:Crash)-[:IN_REGION]->(r) WITH r, count(*) AS n RETURN r.region_id ORDER BY "
            "n DESC",
        )
        why = client.post(
            "/v1/crashes/explain", json={"region": riskiest, "time": "2024-02-10"}
        ).json()
        assert why["probability"] == pytest.approx(max(answer["hours"][0]["probability"]))
        assert client.post("/v1/crashes/forecast", json={"start": "2030-01-01"}).status_code == 422
        assert client.get("/v1/jobs/none").status_code == 404

        board = Scoreboard(city.workspace)
        for start in ("2024-02-11T00", "2024-02-11T12", "2024-02-20"):
            board.add(city.crashes.forecast(start), city.snapshots.current(silent).regions_digest)
        scores = client.get("/v1/crashes/scores").json()
        assert [(row["day"], row["hours"]) for row in scores] == [
            ("2024-02-11", 24),
            ("2024-02-12", 12),
        ]
        assert scores[0]["observed"] == one(
            city,
            "MATCH (c:Crash)-[:IN_REGION]->(r) WHERE date(c.time) = date('2024-02-11') "
            "RETURN count(DISTINCT [r, c.time.hour])",
        )
        result = finished("evaluate")

    ratios = {row["method"]: row["ratio"]["value"] for row in result["comparison"]}
    assert (len(ratios), ratios["Smoothed rate"], ratios["urbankg"] > 0.95) == (9, 1, True)
    assert [row["weeks"] for row in result["learning_curve"]] == [2, 2, 4, 4, 4.3, 4.3]
    page, figures = city.export.crash_report(result, tmp_path / "report.html")
    assert json.loads(figures.read_text()) == result
    assert all(
        row["method"] in page.read_text() for row in result["comparison"] + result["ablation"]
    )
