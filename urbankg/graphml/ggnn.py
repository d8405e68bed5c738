"""The s-GGNN: gated propagation (Li et al., 2016) with weights for each relation and direction."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from urbankg.graphml.gru import GatedUpdate
from urbankg.graphml.sparse import SparseRows, tally

MAX_BLOCK = 128


class TypedEdges(NamedTuple):
    """Edges in bundles, so that a step is three products however many types there are.

    A bundle's edges have one type and share their start or their end, so they need one product
    with that type's weights between them. Each type's bundles are padded to whole blocks, and one
    batched product serves all blocks.
    """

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
        start, relation, end = edges.T.int().contiguous()
        # An edge joins the bundle at whichever of its two ends has more edges of its kind.
        sides = (torch.stack([end, start + nodes]) + relation * (2 * nodes)).flatten()
        degrees = tally(sides, 2 * nodes * relations).index_select(0, sides).view(2, -1)
        at_end, at_start = sides.chunk(2)
        keys, order = torch.where(degrees[0] >= degrees[1], at_end, at_start).sort(stable=True)
        keys, bundle, sizes = keys.unique_consecutive(return_inverse=True, return_counts=True)
        start, relation, end, *degree = (
            part.index_select(0, order) for part in (start, relation, end, *degrees)
        )
        counts, block = tally((keys // (2 * nodes)).long(), relations), _block(len(keys), relations)
        padding = -counts % block
        types = torch.repeat_interleave((counts + padding) // block)
        row, half = (
            bundle + (padding.cumsum(0) - padding).index_select(0, relation),
            len(types) * block,
        )

        # From here on, the edges run forward and then back.
        sources, targets = torch.cat([start, end]), torch.cat([end, start])
        rows, opposite = torch.cat([row, row + half]), torch.cat([row + half, row])
        within, into = (1 / sizes).index_select(0, bundle).repeat(2), 1 / torch.cat(degree)
        by_row, by_node = tally(rows + 1, 2 * half + 1), tally(targets + 1, nodes + 1)
        by_row, by_node, order = (
            by_row.cumsum(0),
            by_node.cumsum(0),
            targets.int().argsort(stable=True),
        )
        return cls(
            SparseRows(
                by_row,
                sources,
                within,
                SparseRows(by_node, opposite.index_select(0, order), within.index_select(0, order)),
            ),
            SparseRows(
                by_node,
                rows.index_select(0, order),
                into.index_select(0, order),
                SparseRows(by_row, targets, into),
            ),
            torch.cat([types, types + relations]),
            block,
        )


def _block(bundles: int, relations: int) -> int:
    return min(MAX_BLOCK, 4 + bundles // (4 * relations))


class GatedPropagation(nn.Module):
    """h_v <- GRU(sum_t mean_{u in N_t(v)} h_u W_t, h_v), with the same weights at every step."""

    def __init__(self, relations: int, width: int, steps: int) -> None:
        super().__init__()
        self.steps = steps
        self.weights = nn.Parameter(torch.randn(2 * relations, width, width) / width**0.5)
        self.update = GatedUpdate(width, width)

    def forward(self, states: Tensor, edges: TypedEdges) -> Tensor:
        """(N, width) -> (N, width)."""
        weights, width = self.weights.index_select(0, edges.types), states.shape[1]
        for _ in range(self.steps):
            means = (edges.gather @ states).view(-1, edges.block, width)
            states = self.update(edges.scatter @ torch.bmm(means, weights).view(-1, width), states)
        return states


class GatedReadout(nn.Module):
    """The root's state beside a mean of all states, each weighted by a learned gate."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.gate = nn.Linear(width, 1)

    def forward(self, states: Tensor, owner: Tensor, bounds: Tensor) -> tuple[Tensor, Tensor]:
        """(B, 2 * width), and each node's weight (N,); a subgraph's weights add up to one.

        Subgraph b is the nodes from `bounds[b]`, its root, up to `bounds[b + 1]`.
        """
        every = torch.arange(len(states) + 1, device=states.device)
        total = SparseRows(bounds, every[:-1], None, SparseRows(every, owner))
        gates = torch.sigmoid(self.gate(states)) + 1e-6
        weights = gates / (total @ gates).index_select(0, owner)
        pooled = total @ (states * weights)
        return torch.cat([states.index_select(0, bounds[:-1]), pooled], dim=1), weights.squeeze(1)
