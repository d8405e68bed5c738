"""Writes changes to the graph.

A fact that has gone is closed, not erased: a node swaps its labels for `Closed`, and a relationship
becomes a `CLOSED` one. Each batch stands alone, so the next load completes one that was cut short.
"""

from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import replace
from datetime import UTC, datetime
from itertools import islice
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from urbankg.ontology.facts import Nodes
from urbankg.ontology.schema import Schema
from urbankg.progress import WRITING, Progress
from urbankg.store.changes import Changes
from urbankg.store.database import Database
from urbankg.store.pull import graph_size
from urbankg.store.stamp import OURS, read_stamp, write_stamp

BATCH = 2_500
CRASH_TIMES = "CREATE RANGE INDEX urbankg_crash_time IF NOT EXISTS FOR (n:Crash) ON (n.time)"
Rows = TypeVar("Rows", pd.DataFrame, np.ndarray)
_NODE = f"MATCH (n:{OURS}) WHERE elementId(n) = $element[i] "
_LINK = (
    "MATCH (a) WHERE elementId(a) = $start[i] MATCH (b) WHERE elementId(b) = $end[i] "
    "CREATE (a)-[:$($relation[i]) {urbankg_since: $now}]->(b)"
)


class Writer:
    """`earlier` is the schema that the graph was last built under, whose terms may have gone."""

    def __init__(self, database: Database, schema: Schema, earlier: Schema | None = None) -> None:
        self._database, self._schema, self._now = database, schema, datetime.now(UTC)
        earlier = earlier or schema
        self._every_label = ":".join(f"`{name}`" for name in earlier.classes | schema.classes)
        self._every_attribute = [*earlier.attributes | schema.attributes, "was", "until"]

    def apply(self, changes: Changes, progress: Progress) -> None:
        done, total = 0, sum(changes.counts().values())
        with closing(self._write(changes)) as batches:  # No write may outlast an interruption.
            for written in batches:
                done += written
                progress(WRITING, done, total)
        present = {c for nodes in changes.nodes for c in self._schema.labels(*nodes.classes)}
        for name in present.intersection(self._schema.children("Located")):
            self._database.write(
                f"CREATE POINT INDEX `urbankg_{name}` IF NOT EXISTS FOR (n:`{name}`) ON "
                f"(n.location)"
            )
        if "Crash" in present:
            self._database.write(CRASH_TIMES)

    def _write(self, changes: Changes) -> Generator[int, None, None]:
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
        yield from self._add(changes)

    def _add(self, changes: Changes) -> Iterator[int]:
        """New nodes take no lock that an edge needs, so edges follow them on a second connection.

        Edges stay on one: on two, they would wait for each other at the nodes that they share.
        """
        elements, edges = changes.elements.copy(), changes.edges
        for nodes in changes.nodes:
            yield from self._update(nodes)
        # Small tables go first, as it is they that most edges lead to.
        batches = [
            replace(nodes, table=part.drop(columns="element"))
            for nodes in sorted(changes.nodes, key=lambda nodes: len(nodes.table))
            for part in _batches(nodes.table[nodes.table["element"].isna()])
        ]
        after = np.zeros(len(elements), int)  # How many batches are in once a node exists
        for number, batch in enumerate(batches, 1):
            after[batch.table.index] = number
        start, end, relation = (edges[part].to_numpy() for part in ("start", "end", "relation"))
        due = np.maximum(after[start], after[end])

        def create(batch: Nodes) -> int:
            elements[batch.table.index] = self._create(batch)
            return len(batch.table)

        with ThreadPoolExecutor(1) as pool, ExitStack() as on_failure:
            on_failure.callback(pool.shutdown, cancel_futures=True)
            created, done = pool.map(create, batches), 0
            for rows in _batches(np.lexsort((start, due))):
                yield from islice(created, due[rows[-1]] - done)
                done = due[rows[-1]]
                ends = {"start": elements[start[rows]], "end": elements[end[rows]]}
                self._send(_LINK, ends | {"relation": relation[rows]})
                yield len(rows)
            yield from created

    def _create(self, nodes: Nodes) -> list[str]:
        """Returns their element ids."""
        labels, values, table = self._spelled(nodes)
        query = f"CREATE (n:{OURS}:{labels} {_map(values)}) RETURN collect(elementId(n))"
        return self._send(query, _columns(table), source=nodes.source)[0][0]

    def _update(self, nodes: Nodes) -> Iterator[int]:
        """Attributes that a fact has lost are cleared; properties that a user added are kept."""
        if len(existing := nodes.table[nodes.table["element"].notna()]):
            labels, values, table = self._spelled(replace(nodes, table=existing))
            update = _map(dict.fromkeys(self._every_attribute, "null") | values)
            query = f"{_NODE} REMOVE n:Closed:{self._every_label} SET n:{labels}, n += {update}"
            yield from self._run(query, table, source=nodes.source)

    def _spelled(self, nodes: Nodes) -> tuple[str, dict[str, str], pd.DataFrame]:
        """Their labels and each property in Cypher, and the table that those read."""
        labels, table = ":".join(f"`{n}`" for n in self._schema.labels(*nodes.classes)), nodes.table
        values = {name: f"$`{name}`[i]" for name in table if name != "element"}
        if "time" in values:  # The driver is slow with times, and crashes on `zoneinfo` zones.
            values["time"] = (
                f"datetime({{epochMillis: $time[i], timezone: '{table['time'].dt.tz}'}})"
            )
            table = table.assign(time=table["time"].dt.as_unit("ms").astype("int64"))
        if "longitude" in values:
            values["location"] = "point({longitude: $longitude[i], latitude: $latitude[i]})"
            del values["longitude"], values["latitude"]
        return labels, values | {"source": "$source", "since": "$now"}, table

    def _run(self, query: str, table: pd.DataFrame, **parameters: Any) -> Iterator[int]:
        for part in _batches(table):
            self._send(query, _columns(part), **parameters)
            yield len(part)

    def _send(self, query: str, columns: dict[str, np.ndarray], **parameters: Any) -> list[Any]:
        """Parameters go as one list per column, which is far cheaper than one map per row."""
        each = f"UNWIND range(0, size($`{next(iter(columns))}`) - 1) AS i "
        lists = {name: values.tolist() for name, values in columns.items()}
        return self._database.write(each + query, **lists, **parameters, now=self._now)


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


def _columns(table: pd.DataFrame) -> dict[str, np.ndarray]:
    return {name: table[name].to_numpy(object, na_value=None) for name in table}


def _batches(rows: Rows) -> list[Rows]:
    return [rows[start : start + BATCH] for start in range(0, len(rows), BATCH)]
