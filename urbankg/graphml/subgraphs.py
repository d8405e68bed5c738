"""The subgraph around each root, for the s-GGNN, and its receptive fields, for the GCNN.

A subgraph holds the root, its region and category, the nearest nodes of each kind within GAMMA
metres, and what those lead to in up to HOPS steps. Nothing in it depends on how nodes are numbered.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numba
import numpy as np
import pandas as pd

from urbankg.graphml.graph import Graph, Roots
from urbankg.graphml.seeds import FAR, GAMMA, Seeds
from urbankg.graphml.vocabulary import MIN_SUPPORT, located_kinds

HOPS = 3
MAX_NODES, MAX_EDGES = 56, 160
FIELDS, FIELD_SIZE = 8, 10
NUMBERS = 4
"""Per node: closeness to the root, its quantity, whether that is known, and its lift."""


class Subgraphs(NamedTuple):
    """Padded arrays with a row per root. Slot 0 is the root; padding is -1, or token 0."""

    nodes: np.ndarray
    """(roots, MAX_NODES): rows of the graph."""
    tokens: np.ndarray
    numbers: np.ndarray
    edges: np.ndarray
    """(roots, MAX_EDGES, 3): the start's slot, the relation and the end's slot."""
    fields: np.ndarray
    """(roots, FIELDS, FIELD_SIZE): slots in canonical order."""


@dataclass(frozen=True)
class Alphabet:
    """What a trained network calls things, so that it can read a later snapshot."""

    tokens: list[str]
    """Kinds of node, and the uids of values common enough to be told apart."""
    relations: list[str]
    scales: dict[str, list[float]]
    """Per kind, the mean and spread of its log quantity."""

    @classmethod
    def of(cls, graph: Graph) -> "Alphabet":
        schema = graph.schema
        support = sum(matrix.sum(axis=0) for matrix in graph.adjacency.values())
        values = np.isin(graph.kind, schema.children("Value")) & (support >= MIN_SUPPORT)
        implied = {relation.parent for relation in schema.relations.values()}
        logs = pd.Series(np.log1p(graph.value)).groupby(graph.kind).agg(["mean", "std"]).dropna()
        return cls(
            [
                "(padding)",
                "(root)",
                "(other)",
                *sorted(set(graph.kind)),
                *sorted(graph.uid[values]),
            ],
            ["NEAR", *sorted(set(graph.adjacency) - implied)],
            {str(kind): [mean, max(spread, 0.1)] for kind, mean, spread in logs.itertuples()},
        )


class Extractor:
    def __init__(self, graph: Graph, alphabet: Alphabet) -> None:
        self._graph, self._alphabet = graph, alphabet
        tokens = pd.Index(alphabet.tokens)
        own, kind = tokens.get_indexer(graph.uid), tokens.get_indexer(graph.kind)
        self._tokens = np.where(own >= 0, own, np.where(kind >= 0, kind, 2))
        mean, spread = (
            pd.Series(graph.kind).map({k: s[i] for k, s in alphabet.scales.items()}) for i in (0, 1)
        )
        self._quantity = (np.log1p(graph.value) - mean.to_numpy(float)) / spread.to_numpy(float)

        pairs = [np.column_stack(graph.matrix(name).nonzero()) for name in alphabet.relations]
        edges = pd.DataFrame(np.concatenate(pairs), columns=["start", "end"])
        edges["relation"] = np.arange(len(pairs)).repeat(list(map(len, pairs)))
        symmetric = [name for name, kind in graph.schema.relations.items() if kind.symmetric]
        edges["follow"] = ~np.isin(alphabet.relations, symmetric)[edges["relation"]]
        # No edge leads into a place, so that no walk can come back to a hidden one.
        edges = edges[graph.kind[edges["end"]] != "Place"]
        # Nor does the search go on to other things with a position, which may lie beyond GAMMA.
        edges["follow"] &= ~np.isin(graph.kind[edges["end"]], located_kinds(graph))
        self._rank = _canonical_rank(graph, edges)
        edges = edges.assign(rank=self._rank[edges["end"]]).sort_values(
            ["start", "relation", "rank"]
        )
        self._offsets = np.searchsorted(edges["start"], np.arange(graph.size + 1))
        self._out = np.ascontiguousarray(edges[["end", "relation", "follow"]].to_numpy(np.int64))
        self._seeds = Seeds(graph, alphabet.relations, self._rank)

    def __call__(self, roots: Roots, lift: np.ndarray) -> Subgraphs:
        seeds, metres = self._seeds(roots)
        nodes, metres, edges, fields = _extract(seeds, metres, self._offsets, self._out, self._rank)
        return Subgraphs(
            nodes, *_describe(nodes, metres, self._tokens, self._quantity, lift), edges, fields
        )


def _canonical_rank(graph: Graph, edges: pd.DataFrame) -> np.ndarray:
    """Each node's place in the order of kind, then Weisfeiler-Lehman colour.

    Colours are refined along outgoing edges only, so that no node's colour depends on a place that
    points to it.
    """
    colour = pd.util.hash_pandas_object(
        graph.nodes[["kind", "name", "value", "longitude", "latitude"]], index=False
    ).to_numpy()
    start, end, relation = (edges[part].to_numpy() for part in ("start", "end", "relation"))
    for _ in range(2):
        refined = colour.copy()
        np.add.at(refined, start, pd.util.hash_array(colour[end] + relation.astype(np.uint64)))
        colour = pd.util.hash_array(refined)
    return np.lexsort((colour, pd.factorize(graph.kind, sort=True)[0])).argsort()


@numba.njit(cache=True)
def _describe(
    nodes: np.ndarray, metres: np.ndarray, token: np.ndarray, quantity: np.ndarray, lift: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    tokens = np.zeros(nodes.shape, np.int32)
    numbers = np.zeros((len(nodes), MAX_NODES, NUMBERS), np.float32)
    for root in range(len(nodes)):
        tokens[root, 0] = 1
        for slot in range(1, MAX_NODES):
            node = nodes[root, slot]
            if node < 0:
                break
            tokens[root, slot] = token[node]
            if metres[root, slot] < FAR:
                numbers[root, slot, 0] = np.exp(-metres[root, slot] / (GAMMA / 3))
            if not np.isnan(quantity[node]):
                numbers[root, slot, 1], numbers[root, slot, 2] = quantity[node], 1
            if not np.isnan(lift[node]):
                numbers[root, slot, 3] = lift[node]
    return tokens, numbers


@numba.njit(cache=True)
def _extract(
    seeds: np.ndarray,
    seed_metres: np.ndarray,
    offsets: np.ndarray,
    out: np.ndarray,
    rank: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    count = len(seeds)
    nodes = np.full((count, MAX_NODES), -1, np.int32)
    metres = np.full((count, MAX_NODES), FAR)
    edges = np.full((count, MAX_EDGES, 3), -1, np.int16)
    fields = np.full((count, FIELDS, FIELD_SIZE), -1, np.int16)
    slot, hop = np.full(len(rank), -1, np.int8), np.ones(MAX_NODES, np.int32)
    for root in range(count):
        size, joined = 1, 0
        for seed in range(min(seeds.shape[1], MAX_NODES - 1)):
            node = seeds[root, seed, 0]
            if node < 0:
                break
            nodes[root, size], metres[root, size], hop[size] = node, seed_metres[root, seed], 1
            slot[node], edges[root, joined, 0] = size, 0
            edges[root, joined, 1], edges[root, joined, 2] = seeds[root, seed, 1], size
            size, joined = size + 1, joined + 1
        seeded, here = size, 1
        while here < size:  # Breadth first.
            for edge in range(offsets[nodes[root, here]], offsets[nodes[root, here] + 1]):
                end = out[edge, 0]
                if slot[end] < 0 and out[edge, 2] and hop[here] < HOPS and size < MAX_NODES:
                    nodes[root, size], slot[end], hop[size] = end, size, hop[here] + 1
                    size += 1
            here += 1
        for here in range(1, size):
            for edge in range(offsets[nodes[root, here]], offsets[nodes[root, here] + 1]):
                if slot[out[edge, 0]] >= 0 and joined < MAX_EDGES:
                    edges[root, joined, 0], edges[root, joined, 1] = here, out[edge, 1]
                    edges[root, joined, 2] = slot[out[edge, 0]]
                    joined += 1
        ranks = np.empty(size, np.int64)
        for here in range(size):
            # Near nodes are in canonical order already. Those without a distance follow by rank.
            near = here == 0 or (here < seeded and metres[root, here] < FAR)
            ranks[here] = here if near else MAX_NODES + rank[nodes[root, here]]
        for here in range(1, size):
            slot[nodes[root, here]] = -1
        _receptive_fields(ranks, edges[root, :joined], fields[root])
    return nodes, metres, edges, fields


@numba.njit(cache=True)
def _receptive_fields(ranks: np.ndarray, edges: np.ndarray, fields: np.ndarray) -> None:
    """PATCHY-SAN: around each of the first nodes, the nearest by steps, then by canonical order."""
    order = np.argsort(ranks)
    steps = np.empty(len(ranks), np.int64)
    for field in range(min(FIELDS, len(ranks))):
        steps[:] = -1
        steps[order[field]], filled = 0, 0
        for step in range(FIELD_SIZE):
            for node in order:
                if steps[node] == step and filled < FIELD_SIZE:
                    fields[field, filled] = node
                    filled += 1
            if filled == FIELD_SIZE:
                break
            for edge in range(len(edges)):
                start, end = edges[edge, 0], edges[edge, 2]
                if steps[start] == step and steps[end] < 0:
                    steps[end] = step + 1
                elif steps[end] == step and steps[start] < 0:
                    steps[start] = step + 1
