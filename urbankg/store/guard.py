"""Refuses Cypher that would write, load a file, or call a procedure or a plugin.

Neo4j's plan shows most of that, but not what is nested in an expression, such as a subquery in a
list comprehension. So the text is searched too, with no attempt to tell strings and comments from
code: a mistake there would let something through.
"""

import re
from collections.abc import Iterator
from itertools import accumulate
from typing import Any

from neo4j import ResultSummary

from urbankg.errors import InputError
from urbankg.store.database import Database

MAX_BRACKETS = 200
PROCEDURES = (
    "db.labels",
    "db.relationshipTypes",
    "db.propertyKeys",
    "db.schema.visualization",
    "db.schema.nodeTypeProperties",
    "db.schema.relTypeProperties",
)
_FORBIDDEN_STEP = re.compile(r"LoadCSV|Terminate|Transaction|Show(?!Indexes|Constraints)")
_LOAD = re.compile(r"load[^!-~]*+(csv|/[*/])")
_REFUSAL = (
    "Only queries that read the graph are run: this one writes, loads a file or calls a procedure "
    "or a plugin. To change the graph, change the sources and run `urbankg build`. If it only has "
    "such words in a string, pass that as a parameter."
)


def check_text(database: Database, cypher: str) -> None:
    """A procedure or function counts as named if all the parts of its name are there, however they
    are quoted, escaped or spaced."""
    text = "\n".join([cypher, once := _unescaped(cypher), _unescaped(once)]).casefold()
    steps = (1 if mark in "([{" else -1 for mark in re.findall(r"[][(){}]", once))
    if max(accumulate(steps), default=0) > MAX_BRACKETS:  # Neo4j's parser would take minutes.
        raise InputError(f"Brackets may be nested at most {MAX_BRACKETS} deep.")
    names = plugin_functions(database) if database.server is None else []
    if "call" in text:
        names += [n for (n,) in database.read("SHOW PROCEDURES YIELD name") if n not in PROCEDURES]
    words = set(re.findall(r"\w+", text))
    named = any(words.issuperset(re.findall(r"\w+", name.casefold())) for name in names)
    if named or ("csv" in text and _LOAD.search(text)):
        raise InputError(_REFUSAL)


def check_plan(explained: ResultSummary) -> None:
    if (
        explained.query_type != "r"
        or not explained.plan
        or not all(map(_only_reads, _steps(explained.plan)))
    ):
        raise InputError(_REFUSAL)


def plugin_functions(database: Database) -> list[str]:
    """A user's own Neo4j may have some, and they can do anything."""
    return [name for (name,) in database.read("SHOW USER DEFINED FUNCTIONS YIELD name")]


def _unescaped(cypher: str) -> str:
    return re.sub(r"\\u++([0-9a-fA-F]{4})", lambda code: chr(int(code[1], 16)), cypher)


def _steps(plan: dict[str, Any]) -> Iterator[dict[str, Any]]:
    yield plan
    for child in plan.get("children", ()):
        yield from _steps(child)


def _only_reads(step: dict[str, Any]) -> bool:
    operator, details = step["operatorType"], step["args"].get("Details", "")
    if operator.startswith("ProcedureCall"):
        return details.split("(")[0] in PROCEDURES
    return not _FORBIDDEN_STEP.search(operator)
