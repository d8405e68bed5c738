"""One site's contributions, gathered by topic and put into words."""

import math
from collections import defaultdict
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from urbankg.graphml.graph import Roots
from urbankg.graphml.openings.columns import COLUMNS, Column
from urbankg.graphml.openings.features import FAR, Features
from urbankg.graphml.sentences import sentence
from urbankg.graphml.vocabulary import Feature, Route, Tail

_TOPICS = {
    "all": "places nearby",
    "brand": "own branches",
    "category": "rivals",
    "parent": "related places",
    "Brand": "brands nearby",
    "Category": "mix of places",
}


@dataclass(frozen=True)
class Term:
    topic: str
    contribution: float
    """In log chances, from all the model's inputs on this topic."""
    sentence: str
    """The input that contributed most, in plain words."""
    feature: Feature
    """Its paths lead to the nodes that the sentence counts."""


class Narrator:
    """For a single root."""

    def __init__(self, features: Features, root: Roots) -> None:
        self._features, self._places, self._root = features, features.places, root
        self._graph = features.places.graph
        targets = self._places.targets(root.brand, root.category)
        self._label = {whose: int(labels[0]) for whose, labels in targets.items()}

    def terms(
        self, context: list[Feature], values: np.ndarray, contributions: np.ndarray
    ) -> list[Term]:
        """The largest first. Inputs that are the same at every site are in no term."""
        inputs: list[Column | Feature] = [*COLUMNS, *context]
        topics = defaultdict(list)
        for number, column in enumerate(inputs):
            if topic := self._topic(column):
                topics[topic].append(number)
        terms = []
        for topic, members in topics.items():
            if total := float(contributions[members].sum()):
                lead = members[(contributions[members] * total).argmax()]
                terms.append(Term(topic, total, *self._words(inputs[lead], values, lead)))
        return sorted(terms, key=lambda term: -abs(term.contribution))

    def _topic(self, column: Column | Feature) -> str | None:
        if isinstance(column, Column):
            constant = column.measure == "size" or self._label[column.whose] == self._places.nothing
            return None if constant else _TOPICS[column.kind or column.whose]
        schema, kind = self._graph.schema, column.route.kind
        if kind == "Region" and column.tail:  # It goes with the things that have the same relation.
            relation = schema.relations[column.tail.relation]
            kind = relation.domain[-1] if relation.domain[1:] else relation.range[0]
        return schema.classes[kind].plural

    def _words(
        self, column: Column | Feature, values: np.ndarray, number: int
    ) -> tuple[str, Feature]:
        value = float(values[number])
        if isinstance(column, Feature):
            return sentence(self._graph, column, value, ""), column
        if column.kind:
            return self._mix(column, values[COLUMNS.index(column._replace(measure="likeness"))])
        label = self._label[column.whose]
        if column.measure == "count":
            return self._count(column.scope, label)
        if column.measure == "pull":
            return self._count(Route("Place", column.number), label)
        if value >= FAR:
            return self._count(Route("Place", round(FAR)), label)
        words, feature = self._count(Route("Place", 10 * math.floor(value / 10 + 1)), label)
        return words + (", and none much nearer" if column.number == 1 else ""), feature

    def _mix(self, column: Column, likeness: float) -> tuple[str, Feature]:
        """Names the brand or category that adds most to the likeness."""
        own, scope = self._label[column.whose], column.scope
        mix = self._features.mix(self._counts(scope), column.kind).toarray()[0]
        parts = mix * self._features.profiles(scope, column.kind, np.array([own]))[0]
        words, feature = self._count(scope, int(parts.argmax()) if parts.any() else None)
        name = self._graph.nodes["name"][self._places.nodes[own]]
        whose = f"places of {name}" if column.whose == "brand" else f'"{name}" places'
        what = "brands" if column.kind == "Brand" else "categories"
        match = f"The mix of {what} is a {likeness:.0%} match for that around {whose}"
        return f"{match}, with {words[0].lower()}{words[1:]}", feature

    def _count(self, scope: Route, label: int | None) -> tuple[str, Feature]:
        label, tail = self._places.every if label is None else label, None
        if label != self._places.every:
            node = self._places.nodes[label]
            kind = self._graph.kind[node]
            tail = Tail(
                "HAS_BRAND" if kind == "Brand" else "IN_CATEGORY", kind, self._graph.uid[node]
            )
        feature = Feature(scope, "count", tail)
        return sentence(self._graph, feature, self._counts(scope)[0, label], ""), feature

    def _counts(self, scope: Route) -> sparse.csr_array:
        return self._places.reach(self._root, [scope])[scope] @ self._features.labels
