"""Bulk reads of what urbankg wrote."""

from typing import Any

import pandas as pd

from urbankg.ontology.schema import Schema
from urbankg.store.database import Database
from urbankg.store.stamp import OURS

OUR_EDGES = f"MATCH (a)-[r]->(b:{OURS}) WHERE r.urbankg_since IS NOT NULL"
"""Our live relationships from `a`, and none that a user drew between our nodes."""
_CHUNK = 10_000
_SPELLED = {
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
    """One row per match, with a column per Cypher expression."""
    # A record costs more than the values in it, so rows are sent in lists.
    query = (
        f"{match} WITH collect([{', '.join(columns.values())}]) AS rows "
        f"UNWIND range(0, size(rows), {_CHUNK}) AS i RETURN rows[i..i + {_CHUNK}]"
    )
    with database.session() as session:
        chunks = session.run(query, parameters)
        parts = [pd.DataFrame(chunk[0], columns=list(columns)) for chunk in chunks]
    return pd.concat([part for part in parts if len(part)] or parts, ignore_index=True)


def pull_by_uid(
    database: Database, uids: pd.Index, name: str, match: str, columns: dict[str, str]
) -> pd.DataFrame:
    """As `pull_columns`, with the variable `name` bound to each of the nodes."""
    bind = f"UNWIND $uids AS uid MATCH ({name}:{OURS} {{uid: uid}}) {match}"
    starts = range(0, len(uids), 5 * _CHUNK)
    parts = [
        pull_columns(database, bind, columns, uids=list(uids[i : i + 5 * _CHUNK])) for i in starts
    ]
    return pd.concat(parts, ignore_index=True) if parts else pd.DataFrame(columns=list(columns))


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
    parts, links = [], []
    for kind in kinds:
        quantity = next((attribute.name for attribute in schema.quantities(kind)), "value")
        own = _OWN.get(kind, ["name"])
        part = pull_nodes(database, kind, *own, "longitude", "latitude", "footprint", quantity)
        parts.append(
            part.rename(columns={quantity: "value", "region_id": "name"}).assign(kind=kind)
        )
        if len(part):
            columns = {"start": "a.uid", "relation": "type(r)", "end": "b.uid"}
            links.append(pull_columns(database, f"MATCH (a:{OURS}:`{kind}`) {OUR_EDGES}", columns))
    numbers = ["longitude", "latitude", "value", "footprint", "sales", "size", "age", "volume"]
    texts = dict.fromkeys(["uid", "name", "wkt", "kind"], "str")
    nodes = pd.concat(parts).astype(dict.fromkeys(numbers, "float64") | texts)
    nodes = nodes.sort_values("uid", ignore_index=True)
    nodes["hours"] = nodes["uid"].astype(object).map(_visits_by_hour(database))

    edges, rows = pd.concat(links), pd.Index(nodes["uid"])
    edges = edges.assign(start=rows.get_indexer(edges["start"]), end=rows.get_indexer(edges["end"]))
    edges = edges[(edges["start"] >= 0) & (edges["end"] >= 0)]
    return nodes, edges.sort_values(["start", "relation", "end"], ignore_index=True)


def pull_crashes(database: Database) -> pd.DataFrame:
    """Each crash's `day` on the city's clock, the uids of its `road` and `junction`, its stated
    `severity`, and its counts of people hurt."""
    counts = ["injured", "killed", "pedestrians", "cyclists"]
    columns = {
        "day": "toString(date(c.time))",
        "road": "head([(c)-[:ON_ROAD]->(n) | n.uid])",
        "junction": "head([(c)-[:AT_JUNCTION]->(n) | n.uid])",
        **{name: f"c.{name}" for name in ("severity", *counts)},
    }
    crashes = pull_columns(database, f"MATCH (c:{OURS}:Crash)", columns)
    texts = dict.fromkeys(["road", "junction", "severity"], "str")
    return crashes.astype(dict.fromkeys(counts, "float64") | texts | {"day": "datetime64[s]"})


def pull_dated(database: Database) -> dict[str, pd.DataFrame]:
    """What a forecast reads. `seconds` count from 1970, and a `date` is ISO text."""
    seconds, date = {"seconds": "n.time.epochSeconds"}, {"date": "toString(n.date)"}
    readings = {
        name: f"n.{name}" for name in ("temperature", "precipitation", "wind", "visibility")
    }
    flows = (
        f"MATCH (f:{OURS}:Flow)-[:MEASURED_AT]->(at) WHERE f.inflow > 0 WITH {{date: f.date}} AS "
        f"n, "
        "avg(CASE WHEN at:Station THEN f.inflow END) AS transit, "
        "avg(CASE WHEN NOT at:Station THEN f.inflow END) AS people"
    )
    queries = {
        "crashes": (f"MATCH (n:{OURS}:Crash)-[:IN_REGION]->(r)", seconds | {"region": "r.uid"}),
        "weather": (f"MATCH (n:{OURS}:WeatherReading)", seconds | readings),
        "holidays": (f"MATCH (n:{OURS}:Holiday)", date | {"name": "n.name"}),
        "flows": (flows, date | {"transit": "transit", "people": "people"}),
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


def _visits_by_hour(database: Database) -> pd.Series:
    """By uid, 24 counts for each place whose visits have times."""
    counts = pull_columns(
        database,
        f"MATCH (d:{OURS}:VisitDay)-[:MEASURED_AT]->(p) UNWIND range(0, size(d.hours) - 1) AS i "
        "WITH p.uid AS uid, d.hours[i] AS hour, sum(d.counts[i]) AS visits",
        {name: name for name in ("uid", "hour", "visits")},
    )
    table = counts.pivot(index="uid", columns="hour", values="visits").reindex(columns=range(24))
    return pd.Series(list(table.fillna(0).to_numpy(float)), table.index, dtype=object)
