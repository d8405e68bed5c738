import json

import geopandas as gpd
import pandas as pd
import pytest

from tests.support import add_source, edit, urbankg
from urbankg.errors import InputError


def test_the_network_is_written_with_its_report(town, tmp_path):
    out, report = tmp_path / "network.gpkg", tmp_path / "report.html"
    options = ["--out", out, "--report", report, "--weight", "injury=4", "--weight", "Damage=1"]
    result = urbankg("crashes", "screen", *options, "--json", "--city", town.file)
    assert result.returncode == 0, result.stderr
    summary = json.loads(result.stdout)["summary"]
    network, segments, junctions = (
        gpd.read_file(out, layer=name) for name in ("network", "segments", "junctions")
    )
    counted = town.query("MATCH (:Crash)-[:ON_ROAD]->(r) RETURN r.uid AS uid, count(*) AS n")
    assert segments.set_index("uid")["observed"].loc[lambda n: n > 0].to_dict() == dict(
        counted.to_numpy()
    )
    assert segments["expected_cost"].to_numpy() == pytest.approx(
        4 * segments["expected_injury"] + segments["expected_damage"]
    )
    assert network["metres"].sum() == pytest.approx(segments["metres"].sum() / 10, rel=0.02)
    assert network.to_crs(32625).length.to_numpy() == pytest.approx(
        network["metres"], rel=0.01, abs=0.5
    )
    assert (network["name"][0], summary["days"]) == (
        "Coast Road",
        28,
    )  # It is planted as the worst.
    assert junctions["name"].str.contains(" & ").any()
    assert all(words in report.read_text() for words in ("1. Coast Road", "simulated"))


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"until": "2024-03-10"}, "too little history.*2024-03-01 to 2024-03-28"),
        ({"since": "2030-01-01"}, "too little history"),
        ({"since": "3/4/2024"}, "not a date"),
        ({"mode": "cyclist"}, "Map `cyclists`"),
        ({"mode": "cycle"}, "Did you mean 'cyclist'"),
        ({"weights": {"fatl": 1}}, "Did you mean 'fatal'"),
        ({"weights": {"injury": -1}}, "from 0 up"),
        ({"percent": 0}, "above 0"),
    ],
)
def test_a_screening_that_cannot_be_made_says_why(town, options, words):
    with pytest.raises(InputError, match=words):
        town.crashes.screen(**options)


def test_later_crashes_test_the_ranking_and_never_change_it(village, tmp_path):
    edit(
        village.file.with_name("roads.geojson"),
        '"properties": {}',
        '"properties": {"name": "<b>", "AADT": 900}',
    )
    village.build()
    with pytest.raises(InputError, match="no crashes"):
        village.crashes.screen()
    days = pd.date_range("2024-01-01", "2024-06-30")
    days = days[days.month != 2].repeat(2)
    crashes = pd.DataFrame(
        {
            "time": days + pd.to_timedelta([0, 1] * (len(days) // 2), "h"),
            "lon": 10.004,
            "lat": 50.002,
        }
    )
    path = add_source(village.file, "crashes.csv", crashes.to_csv(index=False), 'kind = "crashes"')
    village.build()
    first = village.crashes.screen(until="2024-05-01")
    assert (first.summary["days"], first.summary["later"]["crashes"]) == (92, 122)
    assert "unknown: 2024-02-01 to 2024-02-29." in first.summary["notes"][0]
    worst = first.segments.iloc[0]
    assert (worst["observed"], worst["volume"]) == (184, 900)
    assert worst["expected"] == pytest.approx(2 * 365, rel=0.05)
    assert first.summary["later"]["top_tenth"]["expected"] == 1

    crashes.loc[crashes["time"] >= "2024-05-01", "lon"] = 10.008
    crashes.to_csv(path, index=False)
    village.build(accept_shrink=True)
    second = village.crashes.screen(until="2024-05-01")
    assert second.segments.equals(first.segments)
    village.export.screening_report(second, tmp_path / "report.html")
    assert "1. &lt;b&gt;" in (tmp_path / "report.html").read_text()
