"""Runs a user's Cypher so that it can only read the graph, on any Neo4j.

Community has no roles, so the guard has layers: a READ session, a plan that Neo4j calls read-only
and that loads no file and calls nothing unlisted, limits of time, rows and size, and a rollback.
"""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timezone
from itertools import islice
from typing import Any

from neo4j.graph import Node, Path, Relationship
from neo4j.spatial import Point
from neo4j.time import Duration

from urbankg.errors import DatabaseError, InputError
from urbankg.store.database import Database
from urbankg.store.meter import metered

MAX_CHARACTERS = 1_000_000
MAX_NESTING = 32
PROCEDURES = (
    "db.labels",
    "db.relationshipTypes",
    "db.propertyKeys",
    "db.schema.visualization",
    "db.schema.nodeTypeProperties",
    "db.schema.relTypeProperties",
)
_FORBIDDEN_STEP = re.compile(r"LoadCSV|Terminate|Transaction|Show(?!Indexes|Constraints)")
_REFUSAL = (
    "Only queries that read the graph are run: this one writes, loads a file or calls a procedure "
    "or a plugin. To change the graph, change the sources and run `urbankg build`."
)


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
    if database.server is None and _names_any(cypher, plugin_functions(database)):
        raise InputError(_REFUSAL)
    try:
        with (
            database.session() as session,
            session.begin_transaction(timeout=limits.seconds) as reading,
            metered(reading, limits.size, limits.seconds),
        ):
            plan = reading.run(f"EXPLAIN {cypher}", parameters).consume()
            if (
                plan.query_type != "r"
                or not plan.plan
                or not all(map(_only_reads, _steps(plan.plan)))
            ):
                raise InputError(_REFUSAL)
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
    except (RecursionError, ValueError, OverflowError) as error:
        if isinstance(error, InputError):
            raise
        raise InputError(
            "The result is nested too deeply, or holds a time out of range."
        ) from error
    if len(rows) > limits.rows:
        raise InputError(f"The query returns over {limits.rows:,} rows. Aggregate, or add a LIMIT.")
    return columns, rows


def plugin_functions(database: Database) -> list[str]:
    """A user's own Neo4j may have some, and they can do anything."""
    return [name for (name,) in database.read("SHOW USER DEFINED FUNCTIONS YIELD name")]


def _names_any(cypher: str, functions: list[str]) -> bool:
    """Whether all the parts of one's name are there, however they are quoted, escaped or spaced."""
    unescaped = re.sub(r"\\u+([0-9a-fA-F]{4})", lambda code: chr(int(code[1], 16)), cypher)
    words = set(re.findall(r"\w+", unescaped.casefold()))
    return any(words.issuperset(re.findall(r"\w+", name.casefold())) for name in functions)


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


def _steps(plan: dict[str, Any]) -> Iterator[dict[str, Any]]:
    yield plan
    for child in plan.get("children", ()):
        yield from _steps(child)


def _only_reads(step: dict[str, Any]) -> bool:
    operator, details = step["operatorType"], step["args"].get("Details", "")
    if operator.startswith("ProcedureCall"):
        return details.split("(")[0] in PROCEDURES
    return not _FORBIDDEN_STEP.search(operator)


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
