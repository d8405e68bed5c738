"""Sites' contributions, gathered by topic and put into words."""

import math

import numpy as np
from scipy import sparse

from urbankg.graphml.graph import Roots
from urbankg.graphml.openings.columns import COLUMNS, SCOPES, Column
from urbankg.graphml.openings.features import FAR, Features
from urbankg.graphml.reasons import Term
from urbankg.graphml.sentences import sentence
from urbankg.graphml.topics import Topics, kind_topic
from urbankg.graphml.vocabulary import Feature, Route, Tail

_TOPICS = {
    "all": "places nearby",
    "brand": "own branches",
    "category": "rivals",
    "parent": "related places",
    "Brand": "brands nearby",
    "Category": "mix of places",
}


class Narrator:
    """For roots of one brand and category."""

    def __init__(self, features: Features, context: list[Feature], roots: Roots) -> None:
        self._features, self._places, self._roots = features, features.places, roots
        self._graph = features.places.graph
        targets = self._places.targets(roots.brand, roots.category)
        self._label = {whose: int(labels[0]) for whose, labels in targets.items()}
        self._inputs: list[Column | Feature] = [*COLUMNS, *context]
        self.topics = list(map(self._topic, self._inputs))
        """For each input; None if it is the same at every site."""
        reached = self._places.reach(roots, SCOPES)
        self._counted = {scope: (reached[scope] @ features.labels).tocsr() for scope in SCOPES}

    def terms(self, values: np.ndarray, contributions: np.ndarray, count: int) -> list[list[Term]]:
        return [
            [
                Term(topic, total, *self._words(site, values[site], lead))
                for topic, total, lead in topics
            ]
            for site, topics in enumerate(Topics(self.topics).leading(contributions, count))
        ]

    def _topic(self, column: Column | Feature) -> str | None:
        if isinstance(column, Column):
            constant = column.measure == "size" or self._label[column.whose] == self._places.nothing
            return None if constant else _TOPICS[column.kind or column.whose]
        return kind_topic(self._graph.schema, column)

    def _words(self, site: int, values: np.ndarray, number: int) -> tuple[str, Feature]:
        column, value = self._inputs[number], float(values[number])
        if isinstance(column, Feature):
            return sentence(self._graph, column, value, ""), column
        if column.kind:
            return self._mix(
                site, column, values[COLUMNS.index(column._replace(measure="likeness"))]
            )
        label = self._label[column.whose]
        if column.measure == "count":
            return self._count(site, column.scope, label)
        if column.measure == "pull":
            return self._count(site, Route("Place", column.number), label)
        if value >= FAR:
            return self._count(site, Route("Place", round(FAR)), label)
        words, feature = self._count(site, Route("Place", 10 * math.floor(value / 10 + 1)), label)
        return words + (", and none much nearer" if column.number == 1 else ""), feature

    def _mix(self, site: int, column: Column, likeness: float) -> tuple[str, Feature]:
        """Names the brand or category that adds most to the likeness."""
        own, scope = self._label[column.whose], column.scope
        mix = self._features.mix(self._counts(site, scope), column.kind).toarray()[0]
        parts = mix * self._features.profiles(scope, column.kind, np.array([own]))[0]
        words, feature = self._count(site, scope, int(parts.argmax()) if parts.any() else None)
        name = self._graph.names[self._places.nodes[own]]
        whose = f"places of {name}" if column.whose == "brand" else f'"{name}" places'
        what = "brands" if column.kind == "Brand" else "categories"
        match = f"The mix of {what} matches that around {whose} by {likeness:.0%}"
        return f"{match}, with {words[0].lower()}{words[1:]}", feature

    def _count(self, site: int, scope: Route, label: int | None) -> tuple[str, Feature]:
        label, tail = self._places.every if label is None else label, None
        if label != self._places.every:
            node = self._places.nodes[label]
            kind = self._graph.kind[node]
            tail = Tail(
                "HAS_BRAND" if kind == "Brand" else "IN_CATEGORY", kind, self._graph.uid[node]
            )
        feature = Feature(scope, "count", tail)
        return sentence(self._graph, feature, self._counts(site, scope)[0, label], ""), feature

    def _counts(self, site: int, scope: Route) -> sparse.csr_array:
        if scope in self._counted:
            return self._counted[scope][site : site + 1]
        root = self._roots[site : site + 1]
        return self._places.reach(root, [scope])[scope] @ self._features.labels
