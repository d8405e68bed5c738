"""Writing a city's facts into an empty Neo4j, and pulling its graph out again."""

import tempfile
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path

import pandas as pd

from peers.race import OURS, Run, once, race, report
from urbankg import City
from urbankg.ingest.inputs import Inputs
from urbankg.ingest.pipeline import Ground, prepare
from urbankg.ontology.cache import load_schema
from urbankg.ontology.facts import Facts
from urbankg.progress import silent
from urbankg.store.changes import compare
from urbankg.store.database import Database
from urbankg.store.pull import pull_columns, pull_static
from urbankg.store.stamp import load_lock
from urbankg.store.write import CRASH_TIMES, Writer
from urbankg.workspace import Workspace


def writing(city: City) -> None:
    schema, sources = load_schema(), city.config.sources
    files = Inputs(city.config, city.file.parent, schema, city.workspace, ()).files(sources)
    facts = prepare(city.config, files, schema, Ground(), silent).facts
    runs = {
        OURS: _in_new_server(
            lambda db: Writer(db, schema).apply(compare(db, facts, schema), silent)
        ),
        "UNWIND + MERGE": _in_new_server(lambda db: _merge_in_batches(db, facts)),
    }
    for ours, theirs in zip(*(run.answer for run in runs.values()), strict=True):
        pd.testing.assert_frame_equal(ours, theirs)
    nodes, edges = map(len, runs[OURS].answer)
    report(f"Writing {city.config.name}: {nodes:,} nodes, {edges:,} relationships", runs)


def _in_new_server(write: Callable[[Database], None]) -> Run:
    """The time until the indexes are ready too. The answer is the graph."""
    with tempfile.TemporaryDirectory() as home:
        database = Database(Workspace(Path(home)))
        with load_lock(database):  # It makes the index on uid.
            run = once(lambda: (write(database), database.read("CALL db.awaitIndexes()")))
        nodes = {
            "uid": "n.uid",
            "labels": "size(labels(n))",
            "properties": "size(keys(n)) - CASE WHEN n.digest IS NULL THEN 0 ELSE 1 END",
            "latitude": "n.location.latitude",
            "time": "toString(n.time)",
        }
        edges = {"start": "startNode(n).uid", "relation": "type(n)", "end": "endNode(n).uid"}
        tables = (
            pull_columns(database, "MATCH (n)", nodes),
            pull_columns(database, "MATCH ()-[n]->()", edges),
        )
        database.server.stop()
    return run._replace(answer=[t.sort_values(list(t), ignore_index=True) for t in tables])


def _merge_in_batches(database: Database, facts: Facts) -> None:
    """The same graph, but for the digests by which our later loads skip what is unchanged."""
    schema, now = load_schema(), datetime.now(UTC)

    def send(query: str, table: pd.DataFrame) -> None:
        for start in range(0, len(table), 10_000):
            part = table[start : start + 10_000]
            rows = part.astype(object).where(part.notna(), None).to_dict("records")
            database.write(f"UNWIND $rows AS row {query}", rows=rows, now=now)

    for nodes in facts.nodes:
        table, values = nodes.table.assign(source=nodes.source), ["since: $now"]
        if "time" in table:
            values.append(
                f"time: datetime({{epochMillis: row.time, timezone: '{table['time'].dt.tz}'}})"
            )
            table["time"] = table["time"].dt.as_unit("ms").astype("int64")
        if "longitude" in table:
            values.append("location: point({longitude: row.longitude, latitude: row.latitude})")
        values += [f".{name}" for name in table if name not in ("time", "longitude", "latitude")]
        labels = ":".join(schema.labels(*nodes.classes))
        send(
            f"MERGE (n:UrbanKG {{uid: row.uid}}) SET n:{labels}, n += row {{{', '.join(values)}}}",
            table,
        )
    for relation, pairs in facts.edges.items():
        ends = "MATCH (a:UrbanKG {uid: row.start}), (b:UrbanKG {uid: row.end})"
        send(f"{ends} MERGE (a)-[r:{relation}]->(b) ON CREATE SET r.urbankg_since = $now", pairs)
    for name in schema.children("Located"):
        database.write(f"CREATE POINT INDEX FOR (n:{name}) ON (n.location)")
    database.write(CRASH_TIMES)


def pulling(city: City) -> None:
    schema = load_schema()
    kinds = "|".join(city.snapshots.current(silent).nodes["kind"].unique())

    def to_df() -> tuple[pd.DataFrame, pd.DataFrame]:
        """Only the columns that every kind has, and the outlines."""
        with city.database.session() as session:
            nodes = session.run(
                f"MATCH (n:{kinds}) RETURN n.uid AS uid, labels(n) AS labels, n.name AS name, "
                "n.location.longitude AS longitude, n.location.latitude AS latitude, n.wkt AS wkt"
            ).to_df()
            edges = session.run(
                f"MATCH (a:{kinds})-[r]->(b:{kinds}) "
                "RETURN a.uid AS start, type(r) AS relation, b.uid AS end"
            ).to_df()
        nodes = nodes.sort_values("uid", ignore_index=True)
        rows = pd.Index(nodes["uid"])
        return nodes, edges.assign(
            **{end: rows.get_indexer(edges[end]) for end in ("start", "end")}
        )

    runs = race({OURS: lambda: pull_static(city.database, schema), "to_df()": to_df}, rounds=3)
    (nodes, edges), (their_nodes, their_edges) = (run.answer for run in runs.values())
    shared = ["uid", "longitude", "latitude"]
    pd.testing.assert_frame_equal(nodes[shared], their_nodes[shared])
    pd.testing.assert_frame_equal(edges, their_edges.sort_values(list(edges), ignore_index=True))
    report(f"Pulling {city.config.name}: {len(nodes):,} nodes, {len(edges):,} edges", runs)
