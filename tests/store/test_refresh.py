"""Builds after the first."""

import json
import subprocess
from concurrent.futures import ThreadPoolExecutor, wait

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support import (
    COMMAND,
    PLACES,
    add_source,
    append,
    dump,
    edit,
    one,
    square,
    urbankg,
    wait_until,
)
from urbankg import City
from urbankg.errors import InputError, NotReadyError


def crashes(numbers):
    return "id,time,lon,lat\n" + "".join(
        f"{n},2024-03-01 10:00,10.004,50.00{n % 9}\n" for n in numbers
    )


def live(database):
    nodes, edges = dump(database, without=("since", "urbankg_since"))
    ours = [node for node in nodes if not {"Closed", "Load", "Stamp"} & set(node[0])]
    return ours, [edge for edge in edges if edge[1] != "CLOSED"]


def test_a_source_of_events_is_refreshed_alone_and_the_load_is_recorded(village):
    feed = add_source(village.file, "crashes.csv", crashes(range(3)), 'kind = "crashes"')
    village.build()
    feed.write_text(crashes(range(1, 5)))
    totals = []
    village.progress = lambda stage, _, total: totals.append((stage, total))
    report = village.build()
    assert ("Reading sources", 1) in totals
    assert {source.name: source.changed for source in report.sources if source.changed} == {
        "crashes": 3
    }
    assert one(village, "MATCH (c:Crash)-[:ON_ROAD]->(:RoadSegment) RETURN count(c)") == 4
    record = one(village, "MATCH (l:Load {generation: 2}) RETURN properties(l)")
    assert (record["changed"], record["nodes_added"], record["nodes_closed"]) == (["crashes"], 2, 1)
    assert json.loads(record["sources"])[-1]["kept"] == 4


EDITS = {
    "crashes": lambda folder, n: (folder / "crashes.csv").write_text(crashes(range(n, n + 4))),
    "places": lambda folder, n: (folder / "places.csv").write_text(
        PLACES.replace("Bakery", ["Gym", "Bar", "Café"][n]), "utf-8"
    ),
    "roads": lambda folder, n: (folder / "more.csv").write_text(
        f'wkt\n"LINESTRING (10 50.00{n + 1}, 10.012 50.00{n + 1})"'
    ),
}


@settings(max_examples=8)
@given(
    steps=st.lists(
        st.tuples(
            st.sampled_from(list(EDITS)),
            st.integers(0, 2),
            st.sampled_from([None, "crashes", "places"]),
        ),
        min_size=2,
        max_size=4,
    )
)
def test_any_refreshes_end_in_the_graph_that_one_thorough_build_gives(village, neo4j, steps):
    if not village.file.with_name("more.csv").exists():
        add_source(village.file, "crashes.csv", crashes(range(4)), 'kind = "crashes"')
        add_source(
            village.file,
            "more.csv",
            'wkt\n"LINESTRING (10 50.005, 10.012 50.005)"',
            'kind = "roads"',
        )
    for name, number, only in steps:
        EDITS[name](village.file.parent, number)
        village.build(only=only and [only])
    village.build()
    before = live(neo4j)
    neo4j.write("MATCH (s:Stamp) SET s.loading = true")
    assert not any(village.build().changes.values())
    assert live(neo4j) == before


def test_a_feed_that_shrinks_is_held_back(village, neo4j):
    feed = add_source(village.file, "crashes.csv", crashes(range(40)), 'kind = "crashes"')
    village.build()
    before = dump(neo4j)
    feed.write_text(crashes(range(5)))
    append(village.file, 'credit = "An edit that excuses nothing"')
    with pytest.raises(InputError, match="shrunk from 40 rows to 5"):
        village.build()
    assert dump(neo4j) == before
    status = urbankg("status", "--city", village.file)
    assert (status.returncode, status.stdout.count("held back")) == (1, 1)
    assert urbankg("build", "--accept-shrink", "--city", village.file).returncode == 0
    assert urbankg("status", "--city", village.file).returncode == 0
    assert one(village, "MATCH (c:Crash) RETURN count(c)") == 5


def test_a_removed_source_leaves_nothing_behind(village, neo4j):
    village.build()
    before, text = live(neo4j), village.file.read_text()
    table = (
        "name,category,brand,lon,lat\n"
        "Secret One,Secret Gym,Secret Chain,10.001,50.001\n"
        "Secret Two,Bar,,0,0\n"
    )
    add_source(village.file, "bought.csv", table, 'kind = "places"\nname = "bought"')
    village.build()
    village.to_pyg()
    with pytest.raises(InputError, match="Delete the source 'bought'"):
        village.remove_source("bought")
    village.file.write_text(text)
    assert urbankg("remove", "bought", "--city", village.file).returncode == 0
    assert live(neo4j) == before
    assert "Secret" not in str(dump(neo4j))
    assert not [
        *village.workspace.root.glob("rejected/bought*"),
        *village.workspace.root.glob("snapshots/*/"),
    ]
    with pytest.raises(InputError, match="no source 'bought'"):
        village.remove_source("bought")


def test_a_killed_load_is_never_seen_by_a_model_and_the_next_completes_it(village, neo4j):
    village.build()
    whole = village.to_pyg()
    table = "price,lon,lat\n" + "".join(f"{n + 1},10.001,50.001\n" for n in range(60_000))
    (village.file.parent / "prices.csv").write_text(table)
    count = "MATCH (p:PriceObservation) RETURN count(p)"
    with subprocess.Popen(
        [COMMAND, "build", "--city", village.file], stderr=subprocess.DEVNULL
    ) as build:
        wait_until(lambda: neo4j.read(count)[0][0] > 3)
        build.kill()
    assert village.status()["graph"] == "loading, or cut short"
    assert village.to_pyg().num_nodes == whole.num_nodes
    with pytest.raises(NotReadyError, match="cut short"):
        village.export.regions()
    village.build()
    assert one(village, "MATCH (p:PriceObservation)-[:IN_REGION]->() RETURN count(p)") == 60_000
    assert village.to_pyg()["PriceObservation"].num_nodes == 60_000


def test_removing_a_block_closes_its_facts(village):
    village.build()
    edit(village.file, '[[source]]\nkind = "prices"\npath = "prices.csv"\n', "")
    village.build()
    assert one(village, "MATCH (n:PriceObservation|PriceLevel) RETURN count(n)") == 0
    assert one(village, "MATCH (n:Closed {source: 'prices'}) RETURN count(n)") == 4


def test_a_source_of_events_can_be_removed_alone(village, neo4j):
    village.build()
    before, text = live(neo4j), village.file.read_text()
    add_source(village.file, "crashes.csv", crashes(range(3)), 'kind = "crashes"')
    village.build()
    village.file.write_text(text)
    holidays = one(village, "MATCH (h:Holiday) RETURN count(h)")
    assert village.remove_source("crashes") == 4 + holidays
    assert (live(neo4j), one(village, "MATCH (n:Closed) RETURN count(n)")) == (before, 0)


def test_an_error_is_filed_under_its_own_source(village):
    village.build()
    edit(village.file.with_name("prices.csv"), "price,", "cost,")
    with pytest.raises(InputError, match="no column"):
        village.build()
    assert [s["name"] for s in village.status()["sources"] if s["state"] != "fresh"] == ["prices"]


def test_a_zone_can_be_renamed_without_redrawing(village):
    zones = add_source(
        village.file, "z.csv", f'id,name,wkt\n1,Old,"{square(0, 0, 12).wkt}"', 'kind = "regions"'
    )
    village.build()
    edit(zones, "Old", "New")
    village.build()
    assert one(village, "MATCH (r:Region) RETURN [r.region_id, r.name]") == ["1", "New"]


def test_a_query_waits_for_a_load_that_is_being_written(village):
    village.build()
    edit(village.file.with_name("places.csv"), "Café Zoë", "Renamed")
    with ThreadPoolExecutor(1) as pool:
        answers = []

        def ask_midway(stage, *_):
            if stage == "Writing the graph" and not answers:
                answers.append(pool.submit(one, village, "MATCH (s:Stamp) RETURN s.loading"))
                wait(answers, timeout=0.5)

        City(village.file, ask_midway).build()
        assert answers[0].result() is False
