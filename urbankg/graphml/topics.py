"""Gathers a model's many contributions into a few topics."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from urbankg.graphml.vocabulary import Feature
from urbankg.ontology.schema import Schema


def kind_topic(schema: Schema, feature: Feature) -> str:
    """The kind of thing that a feature is about. A region's level goes with its things."""
    kind = feature.route.kind
    if kind == "Region" and feature.tail:
        relation = schema.relations[feature.tail.relation]
        kind = relation.domain[-1] if relation.domain[1:] else relation.range[0]
    return schema.classes[kind].plural


class Topics:
    """`topics` has one for each column, or None to leave it out."""

    def __init__(self, topics: Sequence[str | None]) -> None:
        topic_of, self._names = pd.factorize(np.array(topics, object))
        self._member = np.arange(len(self._names))[:, None] == topic_of

    def leading(self, contributions: np.ndarray, count: int) -> list[list[tuple[str, float, int]]]:
        """For each row, the `count` topics that contribute most, either way, each with its total
        and the column that leads it. `contributions` are to all the columns, or the first ones."""
        member = self._member[:, : contributions.shape[1]]
        totals = contributions.astype(float) @ member.T
        found: list[list[tuple[str, float, int]]] = [[] for _ in totals]
        for topic in np.argsort(-np.abs(totals), axis=1, kind="stable")[:, :count].T:
            total = totals[np.arange(len(topic)), topic]
            leads = np.where(member[topic], contributions * total[:, None], -np.inf).argmax(axis=1)
            for row in np.flatnonzero(total):
                found[row].append((self._names[topic[row]], float(total[row]), int(leads[row])))
        return found
