"""Checks a load against the ontology, before anything is written."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from urbankg.errors import InputError
from urbankg.ontology.facts import Facts, Nodes
from urbankg.ontology.schema import Relation, Schema

_PANDAS_TYPES = {
    "str": "string",
    "float": "floating",
    "int": "integer",
    "date": "date",
    "datetime": "datetime64",
    "bool": "boolean",
    "list": "mixed",
}


def validate(facts: Facts, schema: Schema) -> None:
    for fault in _faults(facts, schema):
        raise InputError(f"The facts contradict the ontology, so nothing was written: {fault}.")


def _faults(facts: Facts, schema: Schema) -> Iterator[str]:
    starts = {name: pd.Index(pairs["start"].unique()) for name, pairs in facts.edges.items()}
    for nodes in facts.nodes:
        yield from _node_faults(nodes, starts, schema)
    uids = pd.Index(pd.concat([nodes.table["uid"] for nodes in facts.nodes + facts.known]))
    if uids.has_duplicates:
        yield f"two nodes are called {uids[uids.duplicated()][0]}"
    for name, pairs in facts.edges.items():
        if name not in schema.relations:
            yield f"{name} is not a relation"
        yield from _edge_faults(schema.relations[name], pairs, facts, uids, schema)


def _node_faults(nodes: Nodes, starts: dict[str, pd.Index], schema: Schema) -> Iterator[str]:
    for name in set(nodes.classes) - set(schema.classes):
        yield f"{name} is not a class"
    labels, table, kind = schema.labels(*nodes.classes), nodes.table, nodes.classes[0]
    for label in labels:
        for other in set(schema.classes[label].disjoint).intersection(labels):
            yield f"nothing is both a {label} and a {other}"
        for need in schema.classes[label].required:
            if need in starts:
                met = starts[need].get_indexer(table["uid"]) >= 0
            else:
                met = table.reindex(columns=[need])[need].notna().to_numpy()
            if not met.all():
                yield f"{table['uid'][~met].iloc[0]} lacks {need}"
    for name in table.columns.drop("uid"):
        attribute, values = schema.attributes.get(name), table[name].dropna()
        if attribute is None or set(attribute.domain).isdisjoint(labels):
            yield f"a {kind} has no attribute {name}"
        elif len(values) and pd.api.types.infer_dtype(values) != _PANDAS_TYPES[attribute.datatype]:
            yield f"{name} of a {kind} must be of type {attribute.datatype}"


def _edge_faults(
    relation: Relation, pairs: pd.DataFrame, facts: Facts, uids: pd.Index, schema: Schema
) -> Iterator[str]:
    every = facts.nodes + facts.known
    for side, allowed in (("start", relation.domain), ("end", relation.range)):
        fits = np.repeat(
            [any(schema.is_a(name, *allowed) for name in nodes.classes) for nodes in every],
            [len(nodes.table) for nodes in every],
        )
        found = uids.get_indexer(pairs[side])
        for uid in pairs[side][(found < 0) | ~fits[found]]:
            yield f"{relation.name} must {side} at a {' or '.join(allowed)}, which {uid} is not"
    if relation.single:
        for uid in pairs["start"][pairs["start"].duplicated()]:
            yield f"{uid} has more than one {relation.name}"
