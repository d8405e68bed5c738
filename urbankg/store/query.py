"""Runs a user's Cypher so that it can only read the graph, on any Neo4j.

Community has no roles, so there are layers: the checks of `guard`, a READ session, limits of time,
rows and size, and a rollback.
"""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timezone
from itertools import islice
from typing import Any

from neo4j.graph import Node, Path, Relationship
from neo4j.spatial import Point
from neo4j.time import Duration

from urbankg.errors import DatabaseError, InputError
from urbankg.store.database import Database
from urbankg.store.guard import check_plan, check_text
from urbankg.store.meter import metered

MAX_CHARACTERS = 1_000_000
MAX_NESTING = 32


@dataclass(frozen=True)
class Limits:
    seconds: float
    rows: int
    size: int
    """In bytes, as Neo4j sends them."""


LIMITS = Limits(seconds=120, rows=1_000_000, size=1024**3)


def read_only_query(
    database: Database,
    cypher: str,
    parameters: dict[str, Any] | None = None,
    limits: Limits = LIMITS,
) -> tuple[list[str], list[list[Any]]]:
    """The column names and the rows, in plain values that JSON can hold."""
    if len(cypher) > MAX_CHARACTERS or not cypher.strip():
        raise InputError(f"Give a Cypher query of at most {MAX_CHARACTERS:,} characters.")
    cypher, parameters = _sendable(cypher), _sendable(parameters)
    check_text(database, cypher)
    try:
        with (
            database.session() as session,
            session.begin_transaction(timeout=limits.seconds) as reading,
            metered(reading, limits.size, limits.seconds),
        ):
            check_plan(reading.run(f"EXPLAIN {cypher}", parameters).consume())
            result = reading.run(cypher, parameters)
            columns = list(result.keys())
            rows = [[plain(value) for value in row] for row in islice(result, limits.rows + 1)]
            reading.rollback()
    except DatabaseError as error:
        code = getattr(error.__cause__, "code", "")  # Too much memory, or too deep a stack.
        if (
            code.startswith(("Neo.DatabaseError.Statement", "Neo.TransientError.General"))
            and "Unavailable" not in code
        ):
            raise InputError(str(error)) from error
        raise
    except RecursionError as error:
        raise InputError("The result is nested too deeply.") from error
    if len(rows) > limits.rows:
        raise InputError(f"The query returns over {limits.rows:,} rows. Aggregate, or add a LIMIT.")
    return columns, rows


def _sendable(value: Any, depth: int = 0) -> Any:
    """Times get a fixed offset, because a `zoneinfo` zone can crash the driver."""
    if depth > MAX_NESTING:
        raise InputError(f"Parameters may be nested at most {MAX_NESTING} deep.")
    match value:
        case str() if re.search("[\ud800-\udfff]", value):
            raise InputError("The query or a parameter holds text that is not valid Unicode.")
        case int() if not -(2**63) <= value < 2**63:
            raise InputError("A parameter holds a whole number that does not fit in 64 bits.")
        case datetime() if (offset := value.utcoffset()) is not None:
            return datetime.fromtimestamp(value.timestamp(), timezone(offset))
        case dict():
            return {_sendable(name): _sendable(item, depth + 1) for name, item in value.items()}
        case list() | tuple() if not isinstance(value, Point | Duration):
            return [_sendable(item, depth + 1) for item in value]
    return value


def plain(value: Any) -> Any:
    """Nodes, relationships and paths become objects, points GeoJSON, and times ISO 8601."""
    match value:
        case None | str() | int():
            return value
        case float():
            return value if math.isfinite(value) else None
        case Node():
            return {
                "id": _identity(value),
                "labels": sorted(value.labels),
                "properties": plain(dict(value)),
            }
        case Relationship():
            start, end = (_identity(node) if node is not None else None for node in value.nodes)
            return {
                "type": value.type,
                "start": start,
                "end": end,
                "properties": plain(dict(value)),
            }
        case Path():
            nodes, relationships = plain([*value.nodes]), plain([*value.relationships])
            steps = [(r.type, r.start_node == n) for n, r in zip(value.nodes, value, strict=False)]
            return {
                "text": path_text(value.nodes, steps),
                "nodes": nodes,
                "relationships": relationships,
            }
        case Point():
            return {"type": "Point", "coordinates": list(value)}
        case dict():
            return {name: plain(value[name]) for name in sorted(value)}
        case list():
            return [plain(item) for item in value]
    return value.iso_format() if hasattr(value, "iso_format") else str(value)


def _identity(node: Node) -> str:
    """Its uid or, where the query did not return that, Neo4j's own id."""
    return str(node.get("uid") or node.element_id)


def path_text(nodes: Iterable[Any], steps: Iterable[tuple[str, bool]]) -> str:
    """As `(Clark/Lake)-[HAS_SUBWAY_INFLOW]->(high inflow)`. A step is a type, and if it is
    forward."""
    names = [f"({node.get('name') or _kind_and_time(node)})" for node in nodes]
    arrows = [f"-[{name}]->" if forward else f"<-[{name}]-" for name, forward in steps]
    return names[0] + "".join(arrow + name for arrow, name in zip(arrows, names[1:], strict=True))


def _kind_and_time(node: Any) -> str:
    when = str(node.get("time") or node.get("date") or "")[:16]
    return f"{str(node.get('uid', '')).split(':')[0]} {when}".strip()
