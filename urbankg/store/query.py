"""Runs a user's Cypher so that it can only read the graph, on any Neo4j.

Community has no roles, so the guard has layers: a READ session, a plan that Neo4j calls read-only
and that loads no file and calls nothing unlisted, limits of time and rows, and a rollback.
"""

import itertools
import math
import re
from collections.abc import Iterator
from datetime import datetime, timezone
from typing import Any

from neo4j.graph import Node, Path, Relationship
from neo4j.spatial import Point
from neo4j.time import Duration

from urbankg.errors import InputError
from urbankg.store.database import Database

MAX_SECONDS = 120
MAX_ROWS = 1_000_000
MAX_CHARACTERS = 1_000_000
PROCEDURES = (
    "db.labels",
    "db.relationshipTypes",
    "db.propertyKeys",
    "db.schema.visualization",
    "db.schema.nodeTypeProperties",
    "db.schema.relTypeProperties",
)
_FORBIDDEN_STEP = re.compile(r"LoadCSV|Terminate|Transaction|Show(?!Indexes|Constraints)")
_PLUGIN_FUNCTION = re.compile(r"(?<![\w.])(apoc|gds|genai)\.[\w.]+\(", re.IGNORECASE)


def read_only_query(
    database: Database, cypher: str, parameters: dict[str, Any] | None = None
) -> tuple[list[str], list[list[Any]]]:
    """The column names and the rows, in plain values that JSON can hold."""
    if len(cypher) > MAX_CHARACTERS or not cypher.strip():
        raise InputError(f"Give a Cypher query of at most {MAX_CHARACTERS:,} characters.")
    parameters = _sendable(parameters)
    with database.session() as session, session.begin_transaction(timeout=MAX_SECONDS) as reading:
        plan = reading.run(f"EXPLAIN {cypher}", parameters).consume()
        if plan.query_type != "r" or not plan.plan or not all(map(_only_reads, _steps(plan.plan))):
            raise InputError(
                "Only queries that read the graph are run: this one writes, loads a file or calls "
                "a procedure. To change the graph, change the sources and run `urbankg build`."
            )
        result = reading.run(cypher, parameters)
        columns = list(result.keys())
        rows = [[plain(value) for value in row] for row in itertools.islice(result, MAX_ROWS + 1)]
        reading.rollback()
    if len(rows) > MAX_ROWS:
        raise InputError(f"The query returns over {MAX_ROWS:,} rows. Aggregate, or add a LIMIT.")
    return columns, rows


def _sendable(value: Any) -> Any:
    """Times get a fixed offset, because a `zoneinfo` zone can crash the driver."""
    match value:
        case datetime() if (offset := value.utcoffset()) is not None:
            return datetime.fromtimestamp(value.timestamp(), timezone(offset))
        case dict():
            return {name: _sendable(item) for name, item in value.items()}
        case list() | tuple() if not isinstance(value, Point | Duration):
            return [_sendable(item) for item in value]
    return value


def _steps(plan: dict[str, Any]) -> Iterator[dict[str, Any]]:
    yield plan
    for child in plan.get("children", ()):
        yield from _steps(child)


def _only_reads(step: dict[str, Any]) -> bool:
    operator, details = step["operatorType"], step["args"].get("Details", "")
    if operator.startswith("ProcedureCall"):
        return details.split("(")[0] in PROCEDURES
    return not _FORBIDDEN_STEP.search(operator) and not _PLUGIN_FUNCTION.search(details)


def plain(value: Any) -> Any:
    """Nodes, relationships and paths become objects, points GeoJSON, and times ISO 8601."""
    match value:
        case None | str() | int():
            return value
        case float():
            return value if math.isfinite(value) else None
        case Node():
            return {"labels": sorted(value.labels), "properties": plain(dict(value))}
        case Relationship():
            start, end = (node.get("uid") if node else None for node in value.nodes)
            return {
                "type": value.type,
                "start": start,
                "end": end,
                "properties": plain(dict(value)),
            }
        case Path():
            nodes, relationships = plain([*value.nodes]), plain([*value.relationships])
            return {"text": _text(value), "nodes": nodes, "relationships": relationships}
        case Point():
            return {"type": "Point", "coordinates": list(value)}
        case dict():
            return {name: plain(value[name]) for name in sorted(value)}
        case list():
            return [plain(item) for item in value]
    return value.iso_format() if hasattr(value, "iso_format") else str(value)


def _text(path: Path) -> str:
    """As `(Clark/Lake)-[HAS_SUBWAY_INFLOW]->(high inflow)`."""
    names = [f"({node.get('name') or _kind_and_time(node)})" for node in path.nodes]
    arrows = [
        f"-[{edge.type}]->" if edge.start_node == node else f"<-[{edge.type}]-"
        for node, edge in zip(path.nodes, path.relationships, strict=False)
    ]
    return names[0] + "".join(arrow + name for arrow, name in zip(arrows, names[1:], strict=True))


def _kind_and_time(node: Node) -> str:
    when = str(node.get("time") or node.get("date") or "")[:16]
    return f"{str(node.get('uid', '')).split(':')[0]} {when}".strip()
