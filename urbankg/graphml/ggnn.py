"""The s-GGNN: gated propagation (Li et al., 2016) with weights for each relation and direction."""

import torch
from torch import Tensor, nn

from urbankg.graphml.bundles import TypedEdges
from urbankg.graphml.gru import GatedUpdate
from urbankg.graphml.sparse import SparseRows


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
