"""Runs the Cypher of an explanation, which is written to be pasted, at the least cost."""

import re
from typing import Any

from urbankg.store.database import Database
from urbankg.store.query import path_text, plain

_TEXT = r"'((?:[^'\\]|\\.)*)'"
_VALUE = re.compile(
    rf"\[{_TEXT}(?:, {_TEXT})*\]|{_TEXT}|(?<![\w.])-?\d+(?:\.\d+)?(?:e-?\d+)?\b", re.S
)
_PARTS = (
    "RETURN [n IN nodes(path) | n {.uid, .name, .time, .date, .inflow, labels: labels(n), "
    "longitude: n.location.x, latitude: n.location.y}], "
    "[i IN range(1, length(path)) | [type(relationships(path)[i - 1]), "
    "endNode(relationships(path)[i - 1]) = nodes(path)[i]]]"
)


def read_paths(database: Database, cypher: str) -> list[dict[str, Any]]:
    """For each `path` that it returns: its `text`, its `relationships`' types, and a few properties
    of its `nodes`. Whole nodes would cost more to decode than to find."""
    query, values = with_parameters(cypher)
    return [
        {
            "text": path_text(nodes, steps),
            "nodes": plain(nodes),
            "relationships": [name for name, _ in steps],
        }
        for nodes, steps in database.read(f"CALL () {{ {query} }} {_PARTS}", **values)
    ]


def with_parameters(cypher: str) -> tuple[str, dict[str, Any]]:
    """Takes out the values, so that Neo4j parses and plans each form of query once. They are
    numbers, texts as `graphml.cypher.literal` spells them, and lists of those texts."""
    values: dict[str, Any] = {}

    def name(match: re.Match[str]) -> str:
        values[key := f"v{len(values)}"] = _value(match[0])
        return f"${key}"

    return _VALUE.sub(name, cypher), values


def _value(written: str) -> Any:
    if written[0] not in "['":
        return int(written) if written.lstrip("-").isdecimal() else float(written)
    texts = [re.sub(r"\\(.)", r"\1", text) for text in re.findall(_TEXT, written, re.S)]
    return texts if written[0] == "[" else texts[0]
