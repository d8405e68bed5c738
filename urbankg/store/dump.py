"""The whole database as lines of JSON, and back. It works on any Neo4j, while that runs.

A property is [name, null, value]. Times and points are [name, type, items, whether it is a list],
with times as text and points as maps, both converted by Neo4j itself. Bytes are {"hex": digits}.
"""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

from urbankg.store.database import Database
from urbankg.store.stamp import OURS

BATCH = 2_000
_PARSERS = {
    "DATE": "date",
    "ZONED DATETIME": "datetime",
    "LOCAL DATETIME": "localdatetime",
    "ZONED TIME": "time",
    "LOCAL TIME": "localtime",
    "DURATION": "duration",
    "POINT": "point",
}
_SPECIAL = str([f"{kind} NOT NULL" for kind in _PARSERS])
_TYPE = "valueType(([] + e[k])[0])"
_PLAIN = (
    "CASE WHEN NOT x IS :: POINT THEN toString(x) WHEN x.srid IN [4326, 7203] THEN "
    "{srid: x.srid, x: x.x, y: x.y} ELSE {srid: x.srid, x: x.x, y: x.y, z: x.z} END"
)
_ENCODED = (
    f"[k IN keys(e) | CASE WHEN {_TYPE} IN {_SPECIAL} "
    f"THEN [k, {_TYPE}, [x IN [] + e[k] | {_PLAIN}], valueType(e[k]) STARTS WITH 'LIST'] "
    "ELSE [k, null, e[k]] END]"
)
_CASES = " ".join(f"WHEN '{kind} NOT NULL' THEN {parser}(x)" for kind, parser in _PARSERS.items())
_PARSED = f"[x IN p[2] | CASE p[1] {_CASES} END]"
_SET = (
    "FOREACH (p IN row[-1] | SET e[p[0]] = "
    f"CASE WHEN p[1] IS NULL THEN p[2] WHEN p[3] THEN {_PARSED} ELSE {_PARSED}[0] END)"
)
_NOT_STAMP = f"NOT (e:{OURS} AND e:Stamp)"
_SCHEMA = re.compile(r"CREATE (\w+ )?(INDEX|CONSTRAINT) `(?:[^`]|``)+`")
_encode = json.JSONEncoder(separators=(",", ":"), default=lambda data: {"hex": data.hex()}).encode
_decode = json.JSONDecoder(
    object_hook=lambda found: bytes.fromhex(found["hex"]) if "hex" in found else found
).decode


def dump_nodes(database: Database) -> Iterator[bytes]:
    """All but the stamp."""
    return _lines(
        database, f"MATCH (e) WHERE {_NOT_STAMP} RETURN elementId(e), labels(e), {_ENCODED}"
    )


def dump_edges(database: Database) -> Iterator[bytes]:
    return _lines(
        database, f"MATCH (a)-[e]->(b) RETURN elementId(a), elementId(b), type(e), {_ENCODED}"
    )


def dump_indexes(database: Database) -> list[str]:
    indexes = "SHOW INDEXES YIELD * WHERE owningConstraint IS NULL AND type <> 'LOOKUP'"
    listings = (f"{what} RETURN createStatement" for what in ("SHOW CONSTRAINTS YIELD *", indexes))
    return [statement for listing in listings for (statement,) in database.read(listing)]


def is_empty(database: Database) -> bool:
    return not database.read(f"MATCH (e) WHERE {_NOT_STAMP} RETURN 1 LIMIT 1")


def load_dump(database: Database, nodes: Iterable[bytes], edges: Iterable[bytes]) -> Iterator[int]:
    """Erase all but the stamp, and write the dump. Yields the size of each batch."""
    listing = f"SHOW CONSTRAINTS YIELD name, labelsOrTypes WHERE labelsOrTypes <> ['{OURS}']"
    for name, _ in database.read(listing):  # The dump need not meet them, and has its own.
        database.write("DROP CONSTRAINT $name", name=name)
    for match in ("MATCH ()-[e]->()", f"MATCH (e) WHERE {_NOT_STAMP}"):
        while database.write(f"{match} WITH e LIMIT 50000 DELETE e RETURN count(*)")[0][0]:
            yield 0
    ids: dict[str, str] = {}
    create = (
        f"UNWIND $rows AS row CREATE (e:$(row[1])) {_SET} RETURN collect([row[0], elementId(e)])"
    )
    for rows in _batches(nodes):
        ids.update(database.write(create, rows=rows)[0][0])
        yield len(rows)
    link = (
        "UNWIND $rows AS row MATCH (a) WHERE elementId(a) = row[0] MATCH (b) WHERE "
        f"elementId(b) = row[1] CREATE (a)-[e:$(row[2])]->(b) {_SET}"
    )
    for rows in _batches(edges):
        database.write(
            link, rows=[[ids.get(start), ids.get(end), *rest] for start, end, *rest in rows]
        )
        yield len(rows)


def load_indexes(database: Database, statements: list[str]) -> None:
    for statement in statements:
        if head := _SCHEMA.match(statement):
            database.write(f"{head[0]} IF NOT EXISTS{statement[head.end() :]}")


def _lines(database: Database, query: str) -> Iterator[bytes]:
    with database.session() as session, session.begin_transaction(timeout=0) as reading:
        for row in reading.run(query):
            yield _encode(tuple(row)).encode() + b"\n"


def _batches(lines: Iterable[bytes]) -> Iterator[list[Any]]:
    rows = (_decode(line.decode()) for line in lines)
    while batch := list(islice(rows, BATCH)):
        yield batch
