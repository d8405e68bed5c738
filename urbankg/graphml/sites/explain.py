"""Turns a prediction's contributions into terms: a topic each, with a sentence and its paths."""

from functools import cached_property

import numpy as np
import pandas as pd

from urbankg.graphml.cypher import Scope
from urbankg.graphml.graph import Roots
from urbankg.graphml.reasons import Term
from urbankg.graphml.sentences import sentence
from urbankg.graphml.sites.manual import PRICE_METRES
from urbankg.graphml.sites.view import View
from urbankg.graphml.topics import Topics, kind_topic
from urbankg.graphml.vocabulary import Feature, Route, Step, Tail

Column = Feature | str


def _in_region(kind: str, *, alike: bool = False) -> Route:
    return Route(kind, steps=(Step("IN_REGION", False, kind),), alike=alike)


# The paths that stand behind each input that is no path feature.
_EVIDENCE = {
    "transit": Feature(_in_region("Station")),
    "price": Feature(Route("PriceObservation", PRICE_METRES), "typical"),
    "competition": Feature(_in_region("Place", alike=True)),
    "area_popularity": Feature(_in_region("Place"), "total"),
    "category_popularity": Feature(_in_region("Place", alike=True), "typical"),
    "function": Feature(_in_region("Place")),
}


def scope_of(view: View, root: Roots, longitude: float, latitude: float) -> Scope:
    graph, holdout = view.graph, view.holdout
    hidden = [*graph.uid[root.hidden.indices], *(holdout.namesakes["uid"] if holdout else [])]
    region, category = graph.uid[root.region[0]], graph.uid[root.category[0]]
    return Scope(longitude, latitude, [region], category, hidden, holdout.uid if holdout else None)


class Explainer:
    def __init__(self, view: View, columns: list[Column]) -> None:
        self._view, self._columns = view, columns
        self._function_of = view.graph.target("HAS_REGION_TYPE")
        self._parent = view.graph.target("SUBCATEGORY_OF")
        self._topics = Topics(list(map(self._topic, columns)))

    def terms(
        self, regions: np.ndarray, values: np.ndarray, contributions: np.ndarray, count: int
    ) -> list[list[Term]]:
        """For each site, the `count` topics that contribute most, either way.

        `contributions` are to all the columns, or to the first ones.
        """
        leading, terms = self._topics.leading(contributions, count), []
        for function, row, topics in zip(self._function_of[regions], values, leading, strict=True):
            terms.append(
                [
                    Term(
                        topic,
                        total,
                        *self._evidence(self._columns[lead], float(row[lead]), function),
                    )
                    for topic, total, lead in topics
                ]
            )
        return terms

    def _topic(self, column: Column) -> str:
        if isinstance(column, str):
            if column in ("function", "category_popularity"):
                return "region function"
            return self._topic(_EVIDENCE[column])
        route, tail, graph = column.route, column.tail, self._view.graph
        if route.kind != "Place":
            return kind_topic(graph.schema, column)
        if column.measure in ("lift", "strong", "weak"):
            return "how neighbours do"
        if route.alike:
            return "rivals"
        if tail and tail.kind == "Category" and tail.uid in graph.row:
            row = graph.row[tail.uid]
            while self._parent[row] >= 0:
                row = self._parent[row]
            return f"{graph.names[row].lower()} nearby"
        return "places nearby" if column.measure == "count" and not tail else "visits nearby"

    def _evidence(
        self, column: Column, value: float, function: int
    ) -> tuple[str, Feature, list[str] | None]:
        graph = self._view.graph
        category = graph.names[self._view.category]
        feature = _EVIDENCE[column] if isinstance(column, str) else column
        kind = f'"{graph.names[function]}"' if function >= 0 else "unknown"
        if column == "function":
            tail = Tail("IN_CATEGORY", "Category", graph.uid[function]) if function >= 0 else None
            return f"The region's main function is {kind}", feature._replace(tail=tail), None
        if column == "category_popularity":
            mean = "have no known visits" if np.isnan(value) else f"average {value:,.0f} visits"
            words = f'Where the main function is {kind}, "{category}" places {mean}'
            return words, feature, self._regions_by_function.get(function, [])
        if column == "competition":
            return f'{value:.0%} of the places in the region are "{category}"', feature, None
        if column == "price" and not np.isnan(value):
            return f"The nearest property prices average {value:,.0f}", feature, None
        return sentence(graph, feature, value, category), feature, None

    @cached_property
    def _regions_by_function(self) -> dict[int, list[str]]:
        """Those with a store of the category whose visits are known."""
        view = self._view
        regions = np.unique(view.region_of[view.is_store & ~np.isnan(view.visits)])
        return (
            pd.Series(view.graph.uid[regions])
            .groupby(self._function_of[regions])
            .agg(list)
            .to_dict()
        )
