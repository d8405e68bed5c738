"""A model's reasons, each backed by its paths in the graph and the Cypher that returns them."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import pandas as pd

from urbankg.graphml.cypher import Scope, paths_query, relation_path
from urbankg.graphml.graph import Graph
from urbankg.graphml.vocabulary import Feature

FindPaths = Callable[[str], list[dict[str, Any]]]
"""Runs Cypher, and returns the paths as `store.paths.read_paths` gives them."""
_asking = ThreadPoolExecutor(2)


class Term(NamedTuple):
    """A reason, before its paths are looked up."""

    topic: str
    contribution: float
    sentence: str
    feature: Feature
    regions: list[str] | None = None
    """The uids of the regions that its paths start from, if not the site's own."""


@dataclass(frozen=True)
class PathNode:
    uid: str
    kind: str
    name: str | None
    longitude: float | None
    latitude: float | None
    value: float | None
    """Its quantity, such as visits, entries a day or price."""


@dataclass(frozen=True)
class GraphPath:
    text: str
    nodes: list[PathNode]
    relationships: list[str]


@dataclass(frozen=True)
class Reason:
    topic: str
    contribution: float
    """On the log scale, from all the model's inputs on this topic."""
    sentence: str
    """The input that contributed most, in plain words."""
    relation_path: str
    paths: list[GraphPath]
    cypher: str
    """Returns `paths`; without its LIMIT, every path behind the sentence."""


@dataclass(frozen=True)
class WeightedNode:
    node: PathNode
    weight: float


def reason_for(graph: Graph, term: Term, scope: Scope, find: FindPaths) -> Reason:
    where = scope if term.regions is None else replace(scope, regions=term.regions)
    cypher = paths_query(graph, term.feature, where)
    return reason_with(graph, *term[:3], relation_path(term.feature), cypher, find)


def reasons_for(graph: Graph, terms: list[Term], scope: Scope, find: FindPaths) -> list[Reason]:
    """Neo4j looks for several terms' paths at once."""
    return list(_asking.map(lambda term: reason_for(graph, term, scope, find), terms))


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
            path["relationships"],
        )
        for path in find(cypher)
    ]
    return Reason(topic, float(contribution), sentence, relations, paths, cypher)


def _found_node(graph: Graph, node: dict[str, Any]) -> PathNode:
    """A snapshot lacks the nodes that have a time. Such a one goes by it, if it has no name."""
    if node["uid"] in graph.row:
        return path_node(graph, graph.row[node["uid"]])
    kind = next(
        name for name in ("Crash", "WeatherReading", "Flow", "Holiday") if name in node["labels"]
    )
    name = node["name"] or node["time"] or node["date"]
    return PathNode(node["uid"], kind, name, node["longitude"], node["latitude"], node["inflow"])


def path_node(graph: Graph, row: int) -> PathNode:
    parts = graph.names[row], *graph.degrees[row], graph.value[row]
    name, longitude, latitude, value = (None if pd.isna(part) else part for part in parts)
    return PathNode(graph.uid[row], graph.kind[row], name, longitude, latitude, value)


def largest_first(weights: pd.Series) -> dict[str, float]:
    """A table of weights, as a model's card holds it."""
    return weights.astype(float).sort_values(ascending=False).round(4).to_dict()
