"""Each kind of source, added to the village."""

import datetime
import io
import zipfile

import geopandas as gpd
import osmium
import pandas as pd
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from tests.support import PLACES, add_source, append, edit, ends, prepared, square, write_village
from urbankg.errors import InputError
from urbankg.ingest.stays import find_stays


@pytest.fixture
def city(tmp_path):
    return write_village(tmp_path)


def load(city, name, content, settings):
    add_source(city, name, content, settings)
    result = prepared(city.parent)
    assert all(s.read == s.kept + sum(s.rejected.values()) for s in result.sources)
    return result


def polygons(shapes, **columns):
    return gpd.GeoDataFrame(columns, geometry=shapes, crs=4326).to_json(drop_id=True)


def visits_of(facts):
    return facts.of("Cafe", "Hotel", "Bakery").set_index("id")["visits"]


def test_the_users_zones_become_regions_that_cover_the_land_once(city):
    add_source(city, "land.geojson", polygons([square(0, 0, 12)]), 'kind = "boundary"')
    bow_tie = shapely.Polygon([(10.008, 50), (10.012, 50.004), (10.012, 50), (10.008, 50.004)])
    shapes = [square(-1, -1, 9), square(2, 2, 2), square(90, 90, 1), bow_tie]
    result = load(
        city, "zones.geojson", polygons(shapes, id=["big", "007", "far", "tie"]), 'kind = "regions"'
    )
    regions = dict(zip(result.regions.ids, result.regions.shapes, strict=True))
    assert {"big", "007", "tie", "unzoned-1"} <= set(regions)
    assert regions["big"].equals(square(0, 0, 8).difference(square(2, 2, 2)))
    assert sum(shape.area for shape in regions.values()) == pytest.approx(square(0, 0, 12).area)
    assert ends(result.facts, "IN_REGION")["007"] == ["big"]


def test_a_hole_in_the_boundary_is_in_no_region(city):
    land = square(0, 0, 12).difference(square(5, 5, 2))
    result = load(city, "land.geojson", polygons([land]), 'kind = "boundary"')
    assert shapely.area(result.regions.shapes).sum() == pytest.approx(land.area, rel=1e-3)
    assert next(s for s in result.sources if s.name == "places").rejected == {"outside the city": 1}


def test_roads_in_parts_and_with_lists_of_classes(city):
    parts = shapely.multilinestrings(
        [[(10.001, 50.001), (10.003, 50.001)], [(10.005, 50.001), (10.006, 50.001)]]
    )
    table = f'highway,geometry\n"residential; primary_link","{parts.wkt}"\nfootway,POINT (10 50)\n'
    result = load(city, "more.csv", table, 'kind = "roads"')
    assert [c for (c,) in ends(result.facts, "HAS_ROAD_CLASS").values()].count("arterial") == 2
    assert result.sources[-1].rejected == {"not a line": 1}


def test_check_ins_become_visitors_and_days_and_name_nobody(city):
    table = (
        "user,venue_id,time\nann-secret,2,2024-03-01T07:10:00Z\nann-secret,2,2024-03-01T19:30:00Z\n"
        "bob-secret,2,2024-03-20T23:30:00Z\nbob-secret,gone,2024-03-20T10:00:00Z\n"
    )
    edit(city, '"places.csv"', '"places.csv"\ncolumns = { visits = "" }')
    result = load(city, "in.csv", table, 'kind = "visits"')
    assert visits_of(result.facts).dropna().to_dict() == {"2": 2}  # The others are unknown, not 0.
    days = result.facts.of("VisitDay")
    assert days[["visits", "hours"]].to_numpy().tolist() == [[2, [8, 20]], [1, [0]]]
    # The weeks between have no record, and so are not among the days that the source covers.
    covered = result.facts.of("Source").set_index("name")["days"]["visits"]
    assert covered == [datetime.date(2024, 3, 1), datetime.date(2024, 3, 21)]
    kept = [nodes.table.to_csv() for nodes in result.facts.nodes] + [
        result.rejected["visits"].to_csv()
    ]
    assert "secret" not in "".join(kept)


def test_pings_become_visits_by_a_stay_of_over_thirty_minutes(city):
    at_bakery, in_a_field = "10.00621,50.00631", "10.002,50.006"
    stays = {"long": (at_bakery, 31), "short": (at_bakery, 30), "lost": (in_a_field, 50)}
    rows = [
        f"{who},2024-03-01 09:{minute:02},{where}"
        for who, (where, end) in stays.items()
        for minute in (end, 0, 10)
    ]
    result = load(
        city, "pings.csv", "\n".join(["device_id,time,lon,lat", *rows]), 'kind = "visits"'
    )
    assert visits_of(result.facts)["7"] == 1
    assert (result.sources[-1].kept, result.sources[-1].read) == (3, 9)


@given(
    st.lists(st.tuples(st.sampled_from("ab"), st.integers(0, 400), st.integers(0, 150)), min_size=1)
)
def test_a_stay_is_one_persons_long_and_close(rows):
    pings = pd.DataFrame(sorted(rows), columns=["user", "minute", "x"]).assign(y=0.0)
    pings["time"] = pd.to_datetime(pings["minute"], unit="m", utc=True)
    rows, expected = sorted(rows), []
    while (first := len(expected)) < len(rows):
        user, minute, x = rows[first]
        minutes = [minute]
        for who, when, where in rows[first + 1 :]:
            if who != user or when - minutes[-1] > 180 or abs(where - x) > 50:
                break
            minutes.append(when)
        expected += [first] * len(minutes) if minutes[-1] - minute > 30 else [-1]
    assert find_stays(pings).tolist() == expected


def test_gtfs_with_platforms_late_trips_headways_and_no_calendar(city):
    members = {
        "stops": "stop_id,stop_name,stop_lat,stop_lon,parent_station\nC,Central,50.006,10.006,\n"
        "C1,Platform,50.006,10.006,C\nE,East,50.006,10.011,\n",
        "trips": "trip_id,service_id\nlate,all\nloop,once\n",
        "stop_times": (
            "trip_id,stop_id,departure_time\nlate,C1,25:10:00\nlate,E,\nloop,C1,0:00:00\n"
        ),
        "frequencies": "trip_id,start_time,end_time,headway_secs\nloop,08:00:00,09:00:00,900\n",
        "calendar_dates": (
            "service_id,date,exception_type\nall,20240301,1\nall,20240302,1\nonce,20240301,1\n"
        ),
    }
    feed = io.BytesIO()
    with zipfile.ZipFile(feed, "w") as archive:
        for name, text in members.items():
            archive.writestr(f"feed/{name}.txt", text)
    stations = load(city, "feed.zip", feed.getvalue(), 'kind = "gtfs"').facts.of("Station")
    assert stations.query("source == 'gtfs'")[
        ["name", "departures", "hours", "counts"]
    ].to_numpy().tolist() == [
        ["Central", 3, [1, 8], [1, 2]],
        ["East", 1, [1], [1]],
    ]


def test_hourly_flows_by_zone_reach_the_regions_and_lose_no_hour(city):
    (city.parent / "zones.geojson").write_text(
        polygons([square(0, 0, 4), square(8, 8, 4)], code=[1, 2])
    )
    table = (
        "zone,time,inflow\n"
        "1,2024-10-27 02:00,5\n"
        "1,2024-10-27 02:00,6\n"
        "1,2024-03-31 02:00,1\n"
        "2,2024-03-31 09:00,90\n"
    )
    facts = load(
        city, "f.csv", table, 'kind = "flows"\nzones = "zones.geojson"\nzone_key = "code"'
    ).facts
    days = facts.of("Flow").query("source == 'flows-2'")
    assert days[["hours", "counts"]].to_numpy().tolist() == [[[3], [1]], [[2], [11]], [[9], [90]]]
    assert sorted(ends(facts, "HAS_HUMAN_FLOW").values()) == [
        ["high-human-flow"],
        ["low-human-flow"],
    ]


@pytest.mark.parametrize(
    ("header", "cells", "settings"),
    [
        ("time", "2024-07-25 17:05", ""),
        ("time", "2024-07-25T15:05:00Z", ""),
        ("time", "2024-07-25 15:05", 'timezone = "UTC"'),
        ("time", "2024-07-25 16:05", 'timezone = "UTC+1"'),
        ("CRASH DATE,CRASH TIME", "07/25/2024,17:05", ""),
        ("date,time", "25.07.2024,5:05 PM", ""),
        ("date,time", "2024-07-25T00:00:00.000,1705", ""),
        ("date,time", "45498,17:05", ""),
        ("year,month,day,time", "2024.0,7.0,25.0,17:05", ""),
        ("Year,Month,Day,Hour,Minute", "2024,7,25,17,5", ""),
    ],
)
def test_a_crash_has_one_time_however_it_is_written(city, header, cells, settings):
    facts = load(
        city, "c.csv", f"{header},lon,lat\n{cells},10.004,50.002\n", f'kind = "crashes"\n{settings}'
    ).facts
    assert facts.of("Crash")["time"].tolist() == [pd.Timestamp("2024-07-25 15:05Z")]


def test_crashes_are_attached_to_roads_and_junctions(city):
    spots = {
        "corner": "10.00401,50.00401",
        "road": "10.0041,50.002",
        "field": "10.002,50.002",
        "sea": "0,0",
    }
    rows = [f"{name},2024-03-01 10:00,{spot}" for name, spot in spots.items()]
    facts = load(city, "c.csv", "\n".join(["id,time,lon,lat", *rows]), 'kind = "crashes"').facts
    assert (set(ends(facts, "ON_ROAD")), set(ends(facts, "AT_JUNCTION"))) == (
        {"corner", "road"},
        {"corner"},
    )
    road = facts.of("RoadSegment").set_index("uid").loc[f"road:{ends(facts, 'ON_ROAD')['road'][0]}"]
    assert road["wkt"] == "LINESTRING (10.004 50, 10.004 50.004)"


def test_crashes_without_ids_are_repeats_only_if_wholly_equal(city):
    rows = [f"2024-03-01 10:00,10.004,50.002,{cause}" for cause in ("speed", "ice", "speed")]
    result = load(city, "c.csv", "\n".join(["time,lon,lat,cause", *rows]), 'kind = "crashes"')
    assert (len(result.facts.of("Crash")), result.sources[-1].rejected) == (2, {"repeated": 1})


def test_weather_is_hourly_and_metric(city):
    table = (
        "time,temp,precip\n"
        "2024-01-20 10:00,23,0.1\n"
        "2024-01-20 10:30,41,0.1\n"
        "2024-01-20 11:51,95,0\n"
        "2024-01-20 12:00,NA,(s/d)\n"
    )
    add_source(city, "w.csv", table, 'kind = "weather"')
    with pytest.raises(InputError, match=r"95 C, on line 4, is impossible.*units"):
        prepared(city.parent)
    append(city, 'units = { temperature = "F", precipitation = "in" }')
    facts = prepared(city.parent).facts
    assert facts.of("WeatherReading")[["temperature", "precipitation"]].to_numpy().tolist() == [
        [0, 5.08],
        [35, 0],
    ]
    assert facts.edges["HAS_WEATHER_TYPE"]["end"].tolist() == [
        "weather-type:snow",
        "weather-type:dry",
    ]


def test_census_polygons_share_their_residents_by_area(city):
    tracts = polygons(
        [square(0, 0, 8), square(8, 8, 4)],
        pop=[400, 50],
        a=[1, 2],
        b=[10, 20],
        income=[-666666666, 900],
    )
    facts = load(
        city, "t.geojson", tracts, 'kind = "census"\ncolumns = { graduates = "a + b" }'
    ).facts
    assert facts.of("CensusArea")["graduates"].tolist() == [11, 22]
    regions = facts.of("Region")
    assert sorted(regions["population"].dropna().round()) == [50, 100, 100, 100, 100]
    assert regions["income"].dropna().tolist() == [900]


def test_a_census_grid_is_read_from_its_inspire_ids(city):
    x, y = gpd.GeoSeries.from_xy([10.006], [50.006], crs=4326).to_crs(3035).iloc[0].coords[0]
    table = f"GRD_ID,ind\nCRS3035RES200mN{y - 100:.0f}E{x - 100:.0f},12.5\n"
    cell = load(city, "grid.csv", table, 'kind = "census"').facts.of("CensusArea").iloc[0]
    assert [cell["longitude"], cell["latitude"], cell["population"]] == pytest.approx(
        [10.006, 50.006, 12.5], abs=1e-4
    )


def test_one_osm_extract_gives_roads_places_and_stations(tmp_path):
    corners = {
        1: (0, 0),
        2: (8, 0),
        3: (8, 8),
        4: (0, 8),
        5: (2, 2),
        6: (3, 2),
        7: (3, 3),
        8: (5, 5),
        9: (6, 6),
        10: (7, 7),
        11: (1, 7),
    }
    tags = {
        8: {"amenity": "cafe", "name": "Zum Hörnchen", "brand": "Hörnchen", "brand:wikidata": "Q1"},
        9: {"railway": "station", "name": "Mitte"},
        10: {"amenity": "bench"},
        11: {"shop": "kites"},
    }
    with osmium.SimpleWriter(tmp_path / "town.osm.pbf") as writer:
        for number, (x, y) in corners.items():
            writer.add_node(
                osmium.osm.mutable.Node(
                    id=number, location=(10 + x / 1e3, 50 + y / 1e3), tags=tags.get(number, {})
                )
            )
        writer.add_way(
            osmium.osm.mutable.Way(id=1, nodes=[1, 2, 3, 4, 1], tags={"highway": "primary"})
        )
        writer.add_way(
            osmium.osm.mutable.Way(
                id=2, nodes=[5, 6, 7, 5], tags={"tourism": "hotel", "building": "yes"}
            )
        )
    (tmp_path / "city.toml").write_text(
        'name = "O"\n[[source]]\nkind = "osm"\npath = "town.osm.pbf"'
    )
    result = prepared(tmp_path)
    found = {
        cls: result.facts.of(cls)["id"].tolist() for cls in ("Cafe", "Hotel", "Shop", "Station")
    }
    assert found == {
        "Cafe": ["node/8"],
        "Hotel": ["way/2"],
        "Shop": ["node/11"],
        "Station": ["node/9"],
    }
    assert result.facts.of("Brand")[["name", "wikidata"]].to_numpy().tolist() == [
        ["Hörnchen", "Q1"]
    ]
    assert list(ends(result.facts, "HAS_ROAD_CLASS").values()) == [["arterial"]]
    assert "OpenStreetMap" in result.sources[0].credit


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (
            "2,Elsewhere,Gym,1,10.011,50.011\n3,Other,Gym,1,10.001,50.011\n",
            "share an id with a row far away",
        ),
        ("2,Bean There,Coffee Shop,41,10.0051,50.0012\n", "a row for each day or month"),
        (
            "".join(f"1{n},Busy,Bar,1.{n}k,10.001,50.001\n" for n in range(4)),
            "such as '1.0k' on line 9",
        ),
    ],
)
def test_places_that_would_be_misread_are_refused(city, rows, message):
    (city.parent / "places.csv").write_text(PLACES + rows, "utf-8")
    with pytest.raises(InputError, match=message):
        prepared(city.parent)


def test_one_unreadable_count_costs_only_the_count(city):
    edit(city.parent / "places.csv", ",40,", ",<10,")
    result = prepared(city.parent)
    assert (result.sources[-1].kept, pd.isna(visits_of(result.facts)["2"])) == (7, True)
    assert "first on line 3" in result.sources[-1].notes[0]


def test_the_user_can_place_a_category(city):
    edit(city.parent / "places.csv", "Bakery", "Булочная")
    append(city, '[categories]\n"булочная" = "Bakery"')
    assert prepared(city.parent).facts.of("Bakery")["id"].tolist() == ["7"]
