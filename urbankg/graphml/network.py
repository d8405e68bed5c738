"""UKG-NN (Zhang et al., 2018): three graph branches and the manual features, fused twice."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from urbankg.graphml.autoencoder import DenoisingAutoencoder
from urbankg.graphml.gcnn import FieldConvolution
from urbankg.graphml.ggnn import GatedPropagation, GatedReadout, TypedEdges
from urbankg.graphml.subgraphs import FIELD_SIZE, FIELDS, NUMBERS

WIDTH, STEPS, DENSE = 32, 3, 64
BRANCHES = ("gcnn", "sfe", "ggnn")


class Batch(NamedTuple):
    """A row per root. The first two are scaled, and the last four are as in `Subgraphs`."""

    paths: Tensor
    manual: Tensor
    function: Tensor
    """The region's function, one-hot."""
    tokens: Tensor
    numbers: Tensor
    edges: Tensor
    fields: Tensor

    def take(self, rows: Tensor | slice) -> "Batch":
        return Batch(*(part[rows] for part in self))


class Shape(NamedTuple):
    paths: int
    manual: int
    functions: int
    tokens: int
    relations: int


def two_dense(inputs: int, dropout: float) -> nn.Sequential:
    return nn.Sequential(
        nn.Linear(inputs, DENSE), nn.ReLU(), nn.Dropout(dropout), nn.Linear(DENSE, DENSE), nn.ReLU()
    )


class UKGNN(nn.Module):
    """A graph branch that is not among `branches` gives zeros, for an ablation."""

    def __init__(self, shape: Shape, dropout: float, branches: tuple[str, ...] = BRANCHES) -> None:
        super().__init__()
        self.shape, self.branches = shape, branches
        self.embed_token, self.embed_numbers = (
            nn.Embedding(shape.tokens, WIDTH),
            nn.Linear(NUMBERS, WIDTH),
        )
        nn.init.normal_(self.embed_token.weight, std=0.1)

        self.sfe = nn.Sequential(nn.Dropout(dropout), two_dense(shape.paths, dropout))
        self.propagate, self.readout = (
            GatedPropagation(shape.relations, WIDTH, STEPS),
            GatedReadout(WIDTH),
        )
        self.ggnn = two_dense(2 * WIDTH, dropout)
        self.gcnn = FieldConvolution(WIDTH, FIELDS, FIELD_SIZE)
        self.early_fusion = nn.Sequential(
            nn.Dropout(dropout), two_dense(2 * DENSE + self.gcnn.outputs, dropout)
        )
        self.autoencoder = DenoisingAutoencoder(shape.manual + shape.functions, WIDTH)
        self.manual = two_dense(WIDTH, dropout)
        self.late_fusion = nn.Linear(2 * DENSE + shape.functions, 1)

    def pretrain(self, training: Batch) -> None:
        self.autoencoder.pretrain(torch.cat([training.manual, training.function], dim=1))

    def forward(self, batch: Batch) -> Tensor:
        """One number for each root: a value, or a logit."""
        return self._run(batch)[0]

    def weights(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """What the output owes to each path feature, as gradient times input (B, paths), and each
        slot's weight in the s-GGNN's readout (B, slots)."""
        paths = batch.paths.clone().requires_grad_()
        output, gates = self._run(batch._replace(paths=paths))
        (slopes,) = torch.autograd.grad(output.sum(), paths)
        slots = gates.new_zeros(batch.tokens.shape).masked_scatter(batch.tokens > 0, gates)
        return (slopes * paths).detach(), slots.detach()

    def _run(self, batch: Batch) -> tuple[Tensor, Tensor]:
        # Padding is dropped: the subgraphs become one graph of N nodes.
        present = batch.tokens > 0
        states = self.embed_token(batch.tokens[present]) + self.embed_numbers(
            batch.numbers[present]
        )
        sizes = present.sum(1)
        roots = sizes.cumsum(0) - sizes
        sfe = ggnn = states.new_zeros(len(roots), DENSE)
        gcnn, gates = states.new_zeros(len(roots), self.gcnn.outputs), states.new_zeros(len(states))
        if "sfe" in self.branches:
            sfe = self.sfe(batch.paths)
        if "ggnn" in self.branches:
            shift = torch.stack([roots, torch.zeros_like(roots), roots], dim=1)[:, None]
            edges = TypedEdges.of(
                (batch.edges + shift)[batch.edges[..., 0] >= 0], len(states), self.shape.relations
            )
            pooled, gates = self.readout(
                self.propagate(states, edges), torch.repeat_interleave(sizes), roots
            )
            ggnn = self.ggnn(pooled)
        if "gcnn" in self.branches:
            fields = batch.fields + roots[:, None, None]
            gcnn = self.gcnn(states, torch.where(batch.fields >= 0, fields, len(states)))
        graph = self.early_fusion(torch.cat([sfe, ggnn, gcnn], dim=1))
        manual = self.manual(self.autoencoder.encode(torch.cat([batch.manual, batch.function], 1)))
        return self.late_fusion(torch.cat([graph, manual, batch.function], dim=1)).squeeze(1), gates
