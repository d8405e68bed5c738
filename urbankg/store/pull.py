"""Bulk reads of what urbankg wrote."""

from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from urbankg.ontology.schema import Schema
from urbankg.store.database import Database
from urbankg.store.stamp import OURS

OUR_EDGES = f"MATCH (a)-[n]->(:{OURS}) WHERE n.urbankg_since IS NOT NULL"
"""Our live relationships `n` from `a`, and none that a user drew between our nodes."""
_CHUNK = 10_000
_SPELLED = {
    "internal": "id(n)",  # Far cheaper than a uid, and as good while no load is writing
    "longitude": "n.location.longitude",
    "latitude": "n.location.latitude",
    "age": "coalesce(n.age, duration.inDays(n.opened, date()).days / 365.25)",
}
_OWN = {
    "Region": ["region_id", "wkt"],
    "RoadSegment": ["name", "wkt", "volume"],
    "CensusArea": ["name", "wkt"],
    "Place": ["name", "sales", "size", "age"],
}


def pull_columns(
    database: Database, match: str, columns: dict[str, str], **parameters: Any
) -> pd.DataFrame:
    """A row for each `n` that `match` binds, with a column for each Cypher expression of `n`."""
    # A record costs more than the values in it, so they are sent in lists. Neo4j holds only
    # references until each list is asked for.
    lists = ", ".join(f"[n IN part | {column}] AS `{name}`" for name, column in columns.items())
    query = (
        f"{match} WITH collect(n) AS every UNWIND range(0, size(every), {_CHUNK}) AS i "
        f"WITH every[i..i + {_CHUNK}] AS part RETURN {lists}"
    )
    with database.session() as session:
        parts = [pd.DataFrame(dict(lists.items())) for lists in session.run(query, parameters)]
    return _joined(parts, columns)


def _joined(parts: list[pd.DataFrame], columns: dict[str, str]) -> pd.DataFrame:
    if not (found := [part for part in parts if len(part)]):
        return pd.DataFrame(columns=list(columns))
    return pd.concat(found, ignore_index=True).infer_objects()  # A part may hold only nulls.


def pull_by_uid(
    database: Database, uids: pd.Index, name: str, match: str, columns: dict[str, str]
) -> pd.DataFrame:
    """As `pull_columns`, with the variable `name` bound to each of the nodes."""
    bind = f"UNWIND $uids AS uid MATCH ({name}:{OURS} {{uid: uid}}) {match}"
    starts = range(0, len(uids), 5 * _CHUNK)
    parts = [
        pull_columns(database, bind, columns, uids=list(uids[i : i + 5 * _CHUNK])) for i in starts
    ]
    return _joined(parts, columns)


def pull_nodes(database: Database, label: str, *properties: str) -> pd.DataFrame:
    """The `uid` and `properties` of our nodes with a label, by uid."""
    columns = {name: _SPELLED.get(name, f"n.`{name}`") for name in ("uid", *properties)}
    nodes = pull_columns(database, f"MATCH (n:{OURS}:`{label}`)", columns)
    return nodes.sort_values("uid", ignore_index=True)


def graph_size(database: Database) -> list[int]:
    """Our nodes and the relationships from them, from Neo4j's own counts."""
    nodes, edges = f"COUNT {{ (:{OURS}) }} - COUNT {{ (:Stamp) }}", f"COUNT {{ (:{OURS})-->() }}"
    return list(database.read(f"RETURN {nodes}, {edges}")[0])


def pull_static(database: Database, schema: Schema) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The nodes and edges that have no time of their own, in a fixed order.

    Nodes have `uid`, `kind` (a class such as Place), `name`, `longitude`, `latitude`, `value`
    (their quantity), `footprint` and `wkt`; a region's name is its id. Roads may have a traffic
    `volume`. Places may have `sales`, `size`, `age` in years, and `hours`, their visits in each of
    the day's 24 hours. Edges have `start`, `relation` and `end`; their ends are rows of the nodes.
    """
    kinds = [*schema.children("Located"), *schema.children("Value"), "Brand"]
    kinds = [kind for kind in kinds if kind not in schema.attributes["time"].domain]
    with ThreadPoolExecutor(2) as pool:
        starts = " UNION ALL ".join(f"MATCH (a:{OURS}:`{kind}`) RETURN a" for kind in kinds)
        ends = {"start": "id(startNode(n))", "relation": "type(n)", "end": "id(endNode(n))"}
        links = pool.submit(pull_columns, database, f"CALL () {{ {starts} }} {OUR_EDGES}", ends)
        parts = [_pull_kind(database, schema, kind) for kind in kinds]
        numbers = ["longitude", "latitude", "value", "footprint", "sales", "size", "age", "volume"]
        texts = dict.fromkeys(["uid", "name", "wkt", "kind"], "str")
        nodes = pd.concat(parts).astype(dict.fromkeys(numbers, "float64") | texts)
        nodes = nodes.sort_values("uid", ignore_index=True)
        rows = pd.Index(nodes.pop("internal"), dtype=int)
        nodes["hours"] = _visits_by_hour(database, rows)
        edges = links.result()

    edges = edges.assign(start=rows.get_indexer(edges["start"]), end=rows.get_indexer(edges["end"]))
    edges = edges[(edges["start"] >= 0) & (edges["end"] >= 0)]
    return nodes, edges.sort_values(["start", "relation", "end"], ignore_index=True)


def _pull_kind(database: Database, schema: Schema, kind: str) -> pd.DataFrame:
    quantity = next((attribute.name for attribute in schema.quantities(kind)), "value")
    own = _OWN.get(kind, ["name"])
    part = pull_nodes(
        database, kind, *own, "longitude", "latitude", "footprint", quantity, "internal"
    )
    return part.rename(columns={quantity: "value", "region_id": "name"}).assign(kind=kind)


def pull_crashes(database: Database) -> pd.DataFrame:
    """Each crash's `day` on the city's clock, the uids of its `road` and `junction`, its stated
    `severity`, and its counts of people hurt."""
    counts = ["injured", "killed", "pedestrians", "cyclists"]
    columns = {
        "day": "toString(date(n.time))",
        "road": "head([(n)-[:ON_ROAD]->(on) | on.uid])",
        "junction": "head([(n)-[:AT_JUNCTION]->(at) | at.uid])",
        **{name: f"n.{name}" for name in ("severity", *counts)},
    }
    crashes = pull_columns(database, f"MATCH (n:{OURS}:Crash)", columns)
    texts = dict.fromkeys(["road", "junction", "severity"], "str")
    return crashes.astype(dict.fromkeys(counts, "float64") | texts | {"day": "datetime64[s]"})


def pull_dated(database: Database) -> dict[str, pd.DataFrame]:
    """What a forecast reads. `seconds` count from 1970, and a `date` is ISO text."""
    seconds, date = {"seconds": "n.time.epochSeconds"}, {"date": "toString(n.date)"}
    readings = {
        name: f"n.{name}" for name in ("temperature", "precipitation", "wind", "visibility")
    }
    flows = (
        f"MATCH (f:{OURS}:Flow)-[:MEASURED_AT]->(at) WHERE f.inflow > 0 WITH f.date AS date, "
        "avg(CASE WHEN at:Station THEN f.inflow END) AS transit, "
        "avg(CASE WHEN NOT at:Station THEN f.inflow END) AS people "
        "WITH {date: date, transit: transit, people: people} AS n"
    )
    placed = {"seconds": "startNode(n).time.epochSeconds", "region": "endNode(n).uid"}
    queries = {
        "crashes": (f"MATCH (:{OURS}:Crash)-[n:IN_REGION]->()", placed),
        "weather": (f"MATCH (n:{OURS}:WeatherReading)", seconds | readings),
        "holidays": (f"MATCH (n:{OURS}:Holiday)", date | {"name": "n.name"}),
        "flows": (flows, date | {"transit": "n.transit", "people": "n.people"}),
    }
    return {name: pull_columns(database, *query) for name, query in queries.items()}


def pull_drawn(database: Database) -> dict[str, pd.DataFrame]:
    """What a map draws and a snapshot lacks."""

    def of_value(relation: str, name: str) -> str:
        return f"head([(n)-[:{relation}]->(v) | v.{name}])"

    roads = {"name": "n.name", "rank": of_value("HAS_ROAD_CLASS", "rank"), "wkt": "n.wkt"}
    own = ("uid", "ratio", "ratio_low", "ratio_high", "basis", "inhabited", "unusual", "wkt")
    cells = {name: f"n.{name}" for name in own} | {
        column: of_value("HAS_IMAGE_CLASS", name)
        for column, name in (("class", "rank"), ("class_name", "name"))
    }
    return {
        "roads": pull_columns(database, f"MATCH (n:{OURS}:RoadSegment)", roads),
        "cells": pull_columns(database, f"MATCH (n:{OURS}:ImageCell)", cells).astype(
            {"class": "Int64"}
        ),
    }


def _visits_by_hour(database: Database, rows: pd.Index) -> pd.Series:
    """24 counts for each place whose visits have times, by its position among the ids in `rows`."""
    days = pull_columns(
        database,
        f"MATCH (d:{OURS}:VisitDay)-[n:MEASURED_AT]->() WHERE size(d.hours) > 0",
        {"place": "id(endNode(n))", "hours": "startNode(n).hours", "counts": "startNode(n).counts"},
    )
    hours, counts = (list(chain.from_iterable(days[name])) for name in ("hours", "counts"))
    place, places = pd.factorize(days["place"])
    table = np.zeros((len(places), 24))
    np.add.at(table, (place.repeat(list(map(len, days["hours"]))), np.array(hours, int)), counts)
    return pd.Series(list(table), rows.get_indexer(places), dtype=object)
