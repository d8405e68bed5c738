"""The difference between the graph and a set of facts.

A node's digest covers its labels, its attributes and the edges that start at it, so the edges of a
node whose digest is unchanged need not be read.
"""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from urbankg.ontology.facts import Facts, Nodes
from urbankg.ontology.schema import Schema
from urbankg.store.database import Database
from urbankg.store.pull import OUR_EDGES, pull_by_uid, pull_columns
from urbankg.store.stamp import OURS

_KINDS = "nodes_added nodes_changed nodes_closed relationships_added relationships_closed"
NO_CHANGES = dict.fromkeys(_KINDS.split(), 0)
_CLOSED = 0
"""Stands for the digest that a closed node lacks. A real one is odd."""


@dataclass(frozen=True)
class Changes:
    nodes: list[Nodes]
    """New and changed ones, with their `digest` and, if they exist, their `element` id. A table's
    index is its nodes' positions in `elements`."""
    closed_nodes: pd.DataFrame
    edges: pd.DataFrame
    """`relation`, and the positions in `elements` of `start` and `end`."""
    closed_edges: pd.DataFrame
    elements: np.ndarray
    """Each node's element id, or None if it is new."""

    def counts(self) -> dict[str, int]:
        existing = sum(int(nodes.table["element"].notna().sum()) for nodes in self.nodes)
        added = sum(len(nodes.table) for nodes in self.nodes) - existing
        others = map(len, (self.closed_nodes, self.edges, self.closed_edges))
        return dict(zip(NO_CHANGES, (added, existing, *others), strict=True))

    def by_source(self) -> Counter[str]:
        """How many of each source's nodes are added, changed or closed."""
        counts = Counter(self.closed_nodes["source"])
        for nodes in self.nodes:
            counts[nodes.source] += len(nodes.table)
        return counts


def compare(
    database: Database,
    facts: Facts,
    schema: Schema,
    *,
    skipped: Collection[str] = (),
    thorough: bool = False,
) -> Changes:
    """Call it under the load lock. The `skipped` sources' nodes are left as they are.

    `thorough` reads every edge, as is needed after a load was cut short or a change made by hand.
    """
    stored = pull_columns(
        database,
        f"MATCH (n:{OURS}) WHERE n.source IS NOT NULL AND NOT n.source IN $skipped",
        {
            "uid": "n.uid",
            "element": "elementId(n)",
            "digest": f"coalesce(n.digest, {_CLOSED})",
            "source": "n.source",
        },
        skipped=list(skipped),
    ).set_index("uid")
    uids, edges = _numbered(facts)
    found = stored.index.get_indexer(uids)  # A new node's -1 picks what is appended.
    elements = np.append(stored["element"].to_numpy(object), [None])[found]
    digests = np.append(stored["digest"].to_numpy(np.int64), _CLOSED)[found]
    outgoing = np.zeros(len(uids), np.uint64)
    named = edges[["relation"]].assign(end=pd.Categorical.from_codes(edges["end"], uids))
    np.add.at(outgoing, edges["start"], pd.util.hash_pandas_object(named, index=False).to_numpy())

    nodes, touched, wanted = [], np.zeros(len(uids), bool), 0
    for part in facts.nodes:
        rows = np.arange(wanted, wanted := wanted + len(part.table))
        digest = _digest(part, outgoing[rows], schema)
        table = part.table.set_axis(rows).assign(digest=digest, element=elements[rows])
        differs = digest != digests[rows]
        nodes.append(replace(part, table=table[differs]))
        touched[rows] = differs | thorough
    gone = stored[(uids[:wanted].get_indexer(stored.index) < 0) & (stored["digest"] != _CLOSED)]

    existing = uids[touched & pd.notna(elements)].append(gone.index)
    added, closed = _edge_changes(database, edges[touched[edges["start"]]], uids, existing)
    ends = added["end"].unique()
    elsewhere = uids[ends[(ends >= wanted) & pd.isna(elements[ends])]]
    others = pull_by_uid(database, elsewhere, "n", "", {"uid": "n.uid", "element": "elementId(n)"})
    elements[uids.get_indexer(others["uid"])] = others["element"]
    return Changes(nodes, gone, added, closed, elements)


def _numbered(facts: Facts) -> tuple[pd.Index, pd.DataFrame]:
    """Every uid that the facts name, their own nodes' first, and the edges between positions."""
    own, links = [nodes.table["uid"] for nodes in facts.nodes], facts.edges.values()
    ends = [pairs[side] for side in ("start", "end") for pairs in links]
    positions, uids = pd.factorize(pd.concat([pd.Series(dtype="str"), *own, *ends]))
    start, end = np.split(positions[sum(map(len, own)) :], 2)
    types = np.arange(len(links)).repeat(list(map(len, links)))
    relation = pd.Categorical.from_codes(types, pd.Index(list(facts.edges), dtype="str"))
    return uids, pd.DataFrame({"start": start, "relation": relation, "end": end})


def _edge_changes(
    database: Database, edges: pd.DataFrame, uids: pd.Index, starts: pd.Index
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The `edges` that the graph lacks, and the `element` of each further one from `starts`."""
    columns = {
        "start": "startNode(n).uid",
        "relation": "type(n)",
        "end": "endNode(n).uid",
        "element": "elementId(n)",
    }
    present = pull_by_uid(database, starts, "a", OUR_EDGES, columns)
    relations = edges["relation"].cat.categories
    shape = len(uids) + 1, len(relations) + 1, len(uids) + 1  # The last stands for any other.
    found = [
        names.get_indexer(present[part])
        for names, part in ((uids, "start"), (relations, "relation"), (uids, "end"))
    ]
    stated = edges["start"], edges["relation"].cat.codes, edges["end"]
    have, want = (pd.Index(np.ravel_multi_index(k, shape, mode="wrap")) for k in (found, stated))
    return edges[~want.isin(have)], present[~have.isin(want)][["element"]]


def _digest(nodes: Nodes, outgoing: np.ndarray, schema: Schema) -> np.ndarray:
    def repeated(text: str) -> pd.Categorical:
        return pd.Categorical.from_codes(np.zeros(len(outgoing), np.int8), [text])

    digest, of = outgoing.copy(), " ".join([nodes.source, *schema.labels(*nodes.classes)])
    for name, values in [("", pd.Series(repeated(of))), *nodes.table.items()]:
        # A missing attribute counts for nothing, whether its column is empty there or absent.
        cells = values.astype("str") if values.dtype == object else values
        named = pd.DataFrame({"name": repeated(str(name)), "cell": cells})
        hashes = pd.util.hash_pandas_object(named, index=False)
        digest += hashes.to_numpy() * values.notna().to_numpy()
    return digest.view(np.int64) | 1
