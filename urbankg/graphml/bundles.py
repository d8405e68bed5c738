"""Lays typed edges out so that a step of the s-GGNN is three products, however many the types.

A bundle's edges have one type and share their start or their end, so between them they need one
product with that type's weights. Each type's bundles are padded to whole blocks, and one batched
product serves all blocks.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from urbankg.graphml.sparse import SparseRows, tally

MAX_BLOCK = 128


class TypedEdges(NamedTuple):
    gather: SparseRows
    """(bundles, nodes): the mean over each bundle's sources."""
    scatter: SparseRows
    """(nodes, bundles): an edge counts as one over its target's number of edges of its type."""
    types: Tensor
    """Each block's type."""
    block: int

    @classmethod
    def of(cls, edges: Tensor, nodes: int, relations: int) -> "TypedEdges":
        """`edges` is (E, 3): start, relation, end. Type r runs forward and r + relations back."""
        start, relation, end = edges.T.contiguous()
        # An edge joins the bundle at whichever of its two ends has more edges of its type.
        keys = (torch.stack([end, start + nodes]) + relation * (2 * nodes)).int().flatten()
        degrees = tally(keys, 2 * nodes * relations).index_select(0, keys).view(2, -1)
        at_end, at_start = keys.view(2, -1)
        keys, order = torch.where(degrees[0] >= degrees[1], at_end, at_start).sort(stable=True)
        keys, bundle, sizes = keys.unique_consecutive(return_inverse=True, return_counts=True)
        start, relation, end, *degree = _picked(order, start, relation, end, *degrees)

        counts = tally(keys.long() // (2 * nodes), relations)
        block = min(MAX_BLOCK, 4 + len(keys) // (4 * relations))
        padding = -counts % block
        types = torch.repeat_interleave((counts + padding) // block)
        row = bundle + (padding.cumsum(0) - padding).index_select(0, relation)
        shares = (1 / sizes).index_select(0, bundle).repeat(2), 1 / torch.cat(degree)
        matrices = _both_ways(start, end, row, *shares, nodes, len(types) * block)
        return cls(*matrices, torch.cat([types, types + relations]), block)


def _both_ways(
    start: Tensor, end: Tensor, row: Tensor, within: Tensor, into: Tensor, nodes: int, rows: int
) -> tuple[SparseRows, SparseRows]:
    """`gather` and `scatter` for edges that are sorted by their bundle's `row`, forward and then
    back. As each edge has its opposite, one more sort gives both matrices and their transposes."""
    sources, targets = torch.cat([start, end]), torch.cat([end, start])
    own, opposite = torch.cat([row, row + rows]), torch.cat([row + rows, row])
    by_row, by_node = (
        tally(own + 1, 2 * rows + 1).cumsum(0),
        tally(targets + 1, nodes + 1).cumsum(0),
    )
    order = targets.int().argsort(stable=True)
    own, opposite, within_by_node, into_by_node = _picked(order, own, opposite, within, into)
    return (
        SparseRows(by_row, sources, within, SparseRows(by_node, opposite, within_by_node)),
        SparseRows(by_node, own, into_by_node, SparseRows(by_row, targets, into)),
    )


def _picked(order: Tensor, *columns: Tensor) -> list[Tensor]:
    return [column.index_select(0, order) for column in columns]
