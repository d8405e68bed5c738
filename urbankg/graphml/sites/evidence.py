"""Backs a term of an explanation with its paths in the graph, and the Cypher that returns them."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import pandas as pd

from urbankg.graphml.cypher import Scope, paths_query, relation_path
from urbankg.graphml.graph import Graph, Roots
from urbankg.graphml.sites.results import GraphPath, PathNode, Reason, Term
from urbankg.graphml.sites.view import View

FindPaths = Callable[[str], list[dict[str, Any]]]
"""Runs Cypher, and returns the paths as `store.query.plain` gives them."""


def scope_of(view: View, root: Roots, longitude: float, latitude: float) -> Scope:
    graph, holdout = view.graph, view.holdout
    hidden = [*graph.uid[root.hidden.indices], *(holdout.namesakes["uid"] if holdout else [])]
    region, category = graph.uid[root.region[0]], graph.uid[root.category[0]]
    return Scope(longitude, latitude, [region], category, hidden, holdout.uid if holdout else None)


def reason_for(graph: Graph, term: Term, scope: Scope, find: FindPaths) -> Reason:
    where = scope if term.regions is None else replace(scope, regions=term.regions)
    cypher = paths_query(graph, term.feature, where)
    return reason_with(graph, *term[:3], relation_path(term.feature), cypher, find)


def reason_with(
    graph: Graph,
    topic: str,
    contribution: float,
    sentence: str,
    relations: str,
    cypher: str,
    find: FindPaths,
) -> Reason:
    paths = [
        GraphPath(
            path["text"],
            [_found_node(graph, node) for node in path["nodes"]],
            [edge["type"] for edge in path["relationships"]],
        )
        for path in find(cypher)
    ]
    return Reason(topic, float(contribution), sentence, relations, paths, cypher)


def _found_node(graph: Graph, node: dict[str, Any]) -> PathNode:
    """A snapshot lacks the nodes that have a time. Such a one goes by it, if it has no name."""
    found = node["properties"]
    if found["uid"] in graph.row:
        return path_node(graph, graph.row[found["uid"]])
    kind = next(
        name for name in ("Crash", "WeatherReading", "Flow", "Holiday") if name in node["labels"]
    )
    name = found.get("name") or found.get("time") or found.get("date")
    longitude, latitude = found.get("location", {}).get("coordinates", (None, None))
    return PathNode(found["uid"], kind, name, longitude, latitude, found.get("inflow"))


def path_node(graph: Graph, row: int) -> PathNode:
    parts = (graph.nodes[name].iat[row] for name in ("name", "longitude", "latitude", "value"))
    name, longitude, latitude, value = (None if pd.isna(part) else part for part in parts)
    return PathNode(graph.uid[row], graph.kind[row], name, longitude, latitude, value)
