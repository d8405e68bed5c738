"""Writes changes to the graph.

A fact that has gone is closed, not erased: a node swaps its labels for `Closed`, and a relationship
becomes a `CLOSED` one. Each batch stands alone, so the next load completes one that was cut short.
"""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

import pandas as pd

from urbankg.ontology.facts import Nodes
from urbankg.ontology.schema import Schema
from urbankg.progress import WRITING, Progress
from urbankg.store.changes import Changes
from urbankg.store.database import Database
from urbankg.store.pull import graph_size
from urbankg.store.stamp import OURS, read_stamp, write_stamp

BATCH = 5_000
_NODE = f"MATCH (n:{OURS}) WHERE elementId(n) = $element[i] "


class Writer:
    """`earlier` is the schema that the graph was last built under, whose terms may have gone."""

    def __init__(self, database: Database, schema: Schema, earlier: Schema | None = None) -> None:
        self._database, self._schema, self._now = database, schema, datetime.now(UTC)
        earlier = earlier or schema
        self._every_label = ":".join(f"`{name}`" for name in earlier.classes | schema.classes)
        self._every_attribute = [*earlier.attributes | schema.attributes, "was", "until"]

    def apply(self, changes: Changes, progress: Progress) -> None:
        done, total = 0, sum(changes.counts().values())
        for written in self._write(changes):
            done += written
            progress(WRITING, done, total)
        present = {c for nodes in changes.nodes for c in self._schema.labels(*nodes.classes)}
        for name in present.intersection(self._schema.children("Located")):
            self._database.write(
                f"CREATE POINT INDEX `urbankg_{name}` IF NOT EXISTS FOR (n:`{name}`) ON "
                f"(n.location)"
            )

    def _write(self, changes: Changes) -> Iterator[int]:
        yield from self._run(
            "MATCH (a)-[r]->(b) WHERE elementId(r) = $element[i] "
            "CREATE (a)-[:CLOSED {was: type(r), since: r.urbankg_since, until: $now}]->(b) "
            "DELETE r",
            changes.closed_edges,
        )
        yield from self._run(
            f"{_NODE} SET n.was = [label IN labels(n) WHERE label <> '{OURS}'], n.until = $now, "
            f"n:Closed REMOVE n:{self._every_label}, n.digest",
            changes.closed_nodes[["element"]],
        )
        known = [changes.elements]
        for nodes in changes.nodes:
            yield from self._write_nodes(nodes, known)
        elements = pd.concat(known)
        for relation, edges in changes.edges.groupby("relation"):
            ends = {side: elements.reindex(edges[side]).to_numpy() for side in ("start", "end")}
            yield from self._run(
                f"MATCH (a:{OURS}) WHERE elementId(a) = $start[i] "
                f"MATCH (b:{OURS}) WHERE elementId(b) = $end[i] "
                f"CREATE (a)-[:`{relation}` {{urbankg_since: $now}}]->(b)",
                pd.DataFrame(ends),
            )

    def _write_nodes(self, nodes: Nodes, elements: list[pd.Series]) -> Iterator[int]:
        labels, table = ":".join(f"`{n}`" for n in self._schema.labels(*nodes.classes)), nodes.table
        values = {name: f"$`{name}`[i]" for name in table.columns.drop("element")}
        if "time" in values:  # The driver is slow with times, and crashes on `zoneinfo` zones.
            values["time"] = (
                f"datetime({{epochMillis: $time[i], timezone: '{table['time'].dt.tz}'}})"
            )
            table = table.assign(time=table["time"].dt.as_unit("ms").astype("int64"))
        if "longitude" in values:
            values["location"] = "point({longitude: $longitude[i], latitude: $latitude[i]})"
            del values["longitude"], values["latitude"]
        values |= {"source": "$source", "since": "$now"}
        new = table["element"].isna()
        # Attributes that the fact has lost are cleared; properties that a user added are kept.
        update = _map(dict.fromkeys(self._every_attribute, "null") | values)
        query = f"{_NODE} REMOVE n:Closed:{self._every_label} SET n:{labels}, n += {update}"
        yield from self._run(query, table[~new], source=nodes.source)

        def create(part: pd.DataFrame) -> pd.Series:
            query = f"CREATE (n:{OURS}:{labels} {_map(values)}) RETURN collect(elementId(n))"
            return pd.Series(self._send(query, part, source=nodes.source)[0][0], part["uid"])

        # New nodes share no lock, so two batches can be under way at once.
        with ThreadPoolExecutor(2) as pool:
            for created in pool.map(create, _batches(table[new].drop(columns="element"))):
                elements.append(created)
                yield len(created)

    def _run(self, query: str, table: pd.DataFrame, **parameters: Any) -> Iterator[int]:
        for part in _batches(table):
            self._send(query, part, **parameters)
            yield len(part)

    def _send(self, query: str, part: pd.DataFrame, **parameters: Any) -> list[Any]:
        """Parameters go as one list per column, which is far cheaper than one map per row."""
        columns = {name: part[name].to_numpy(object, na_value=None).tolist() for name in part}
        each = f"UNWIND range(0, size($`{part.columns[0]}`) - 1) AS i "
        return self._database.write(each + query, **columns, **parameters, now=self._now)


def erase_source(database: Database, city: str, source: str, derived: str) -> int:
    """Delete a source's closed nodes, and the `derived` ones that only they were tied to.

    A node that a user has linked to stays for that link, with nothing but its label.
    """
    closed = f"MATCH (n:{OURS}:Closed {{source: $source}})"
    erased, values = database.read(
        f"{closed} OPTIONAL MATCH (n)-[:CLOSED]->(v:Closed {{source: $derived}}) "
        "RETURN count(DISTINCT n), collect(DISTINCT v.uid)",
        source=source,
        derived=derived,
    )[0]
    batches = "IN TRANSACTIONS OF 5000 ROWS"
    database.write(
        f"{closed}-[r:CLOSED]-() WITH DISTINCT r CALL (r) {{ DELETE r }} {batches}", source=source
    )
    database.write(f"{closed} WHERE NOT (n)--() CALL (n) {{ DELETE n }} {batches}", source=source)
    database.write(
        f"MATCH (v:{OURS}) WHERE v.uid IN $values AND NOT EXISTS {{ (v)-[r]-(other) "
        "WHERE NOT r:CLOSED OR (endNode(r) = v AND NOT coalesce(other.uid, '') IN $values) } "
        "DETACH DELETE v",
        values=values,
    )
    database.write(f"{closed} SET n = {{}}", source=source)
    write_stamp(database, replace(read_stamp(database, city), size=graph_size(database)))
    return int(erased)


def _map(values: dict[str, str]) -> str:
    return "{" + ", ".join(f"`{name}`: {value}" for name, value in values.items()) + "}"


def _batches(table: pd.DataFrame) -> list[pd.DataFrame]:
    return [table.iloc[start : start + BATCH] for start in range(0, len(table), BATCH)]
