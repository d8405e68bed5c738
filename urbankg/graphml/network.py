"""UKG-NN (Zhang et al., 2018): three graph branches and the manual features, fused twice."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from urbankg.graphml.autoencoder import DenoisingAutoencoder
from urbankg.graphml.bundles import TypedEdges
from urbankg.graphml.gcnn import FieldConvolution
from urbankg.graphml.ggnn import GatedPropagation, GatedReadout
from urbankg.graphml.subgraphs import FIELD_SIZE, FIELDS, MAX_NODES, NUMBERS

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
        if isinstance(rows, slice):
            return Batch(*(part[rows] for part in self))
        return Batch(*(part.index_select(0, rows) for part in self))

    def where(self, mask: np.ndarray) -> "Batch":
        return self.take(torch.from_numpy(np.flatnonzero(mask)).to(self.paths.device))


class Joined(NamedTuple):
    """A batch without its padding: its subgraphs are one graph of N nodes."""

    paths: Tensor
    manual: Tensor
    function: Tensor
    tokens: Tensor
    numbers: Tensor
    slots: Tensor
    """Each node's place in the batch's flattened `tokens`."""
    owner: Tensor
    bounds: Tensor
    """(B + 1): where each subgraph starts."""
    edges: TypedEdges
    fields: Tensor

    @classmethod
    def of(cls, batch: Batch, relations: int) -> "Joined":
        slots = batch.tokens.flatten().nonzero().squeeze(1)
        bounds = nn.functional.pad((batch.tokens > 0).sum(1).cumsum(0), (1, 0))
        stated = (batch.edges[..., 0].flatten() >= 0).nonzero().squeeze(1)
        edges = batch.edges.flatten(0, 1).index_select(0, stated).long()
        edges[:, ::2] += bounds.take(stated // batch.edges.shape[1])[:, None]
        return cls(
            batch.paths,
            batch.manual,
            batch.function,
            batch.tokens.take(slots),
            batch.numbers.flatten(0, 1).index_select(0, slots),
            slots,
            slots // batch.tokens.shape[1],
            bounds,
            TypedEdges.of(edges, len(slots), relations),
            torch.where(batch.fields >= 0, batch.fields + bounds[:-1, None, None], len(slots)),
        )


class Shape(NamedTuple):
    paths: int
    manual: int
    functions: int
    tokens: int
    relations: int


class Dropout(nn.Dropout):
    """A CPU draws random numbers one by one, so each draw is cut into four."""

    def forward(self, input: Tensor) -> Tensor:
        if not self.training:
            return input
        if input.is_cuda:
            return super().forward(input)
        draws = torch.empty(input.numel() // 4 + 1, dtype=torch.int64).random_(-(2**63), None)
        kept = draws.view(torch.int16)[: input.numel()].float().ge_(2**16 * self.p - 2**15)
        return input * kept.div_(1 - self.p).view_as(input)


def two_dense(inputs: int, dropout: float) -> nn.Sequential:
    return nn.Sequential(
        nn.Linear(inputs, DENSE), nn.ReLU(), Dropout(dropout), nn.Linear(DENSE, DENSE), nn.ReLU()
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

        self.sfe = nn.Sequential(Dropout(dropout), two_dense(shape.paths, dropout))
        self.propagate, self.readout = (
            GatedPropagation(shape.relations, WIDTH, STEPS),
            GatedReadout(WIDTH),
        )
        self.ggnn = two_dense(2 * WIDTH, dropout)
        self.gcnn = FieldConvolution(WIDTH, FIELDS, FIELD_SIZE)
        self.early_fusion = nn.Sequential(
            Dropout(dropout), two_dense(2 * DENSE + self.gcnn.outputs, dropout)
        )
        self.autoencoder = DenoisingAutoencoder(shape.manual + shape.functions, WIDTH)
        self.manual = two_dense(WIDTH, dropout)
        self.late_fusion = nn.Linear(2 * DENSE + shape.functions, 1)

    def pretrain(self, training: Batch) -> None:
        self.autoencoder.pretrain(torch.cat([training.manual, training.function], dim=1))

    def join(self, batch: Batch) -> Joined:
        """The result serves any network of this shape."""
        return Joined.of(batch, self.shape.relations)

    def forward(self, batch: Joined) -> Tensor:
        """One number for each root: a value, or a logit."""
        return self._fuse(batch, *self._subgraphs(batch)[:2])

    def weights(self, batch: Joined) -> tuple[Tensor, Tensor, Tensor]:
        """The output, what it owes to each path feature, as gradient times input (B, paths), and
        each slot's weight in the s-GGNN's readout (B, slots)."""
        with torch.no_grad():
            ggnn, gcnn, gates = self._subgraphs(batch)
        paths = batch.paths.clone().requires_grad_()
        output = self._fuse(batch._replace(paths=paths), ggnn, gcnn)
        (slopes,) = torch.autograd.grad(output.sum(), paths)
        slots = gates.new_zeros(len(paths), MAX_NODES).put_(batch.slots, gates)
        return output.detach(), slopes * batch.paths, slots

    def _subgraphs(self, batch: Joined) -> tuple[Tensor, Tensor, Tensor]:
        """What the s-GGNN and the GCNN make of them, and each node's weight in the former."""
        states = self.embed_token.weight.index_select(0, batch.tokens)
        states = states + self.embed_numbers(batch.numbers)
        has_gcnn = "gcnn" in self.branches
        gcnn = self.gcnn(states, batch.fields) if has_gcnn else _zeros(batch, self.gcnn.outputs)
        if "ggnn" not in self.branches:
            return _zeros(batch, DENSE), gcnn, states.new_zeros(len(states))
        pooled, gates = self.readout(self.propagate(states, batch.edges), batch.owner, batch.bounds)
        return self.ggnn(pooled), gcnn, gates

    def _fuse(self, batch: Joined, ggnn: Tensor, gcnn: Tensor) -> Tensor:
        sfe = self.sfe(batch.paths) if "sfe" in self.branches else _zeros(batch, DENSE)
        graph = self.early_fusion(torch.cat([sfe, ggnn, gcnn], dim=1))
        manual = self.manual(self.autoencoder.encode(torch.cat([batch.manual, batch.function], 1)))
        return self.late_fusion(torch.cat([graph, manual, batch.function], dim=1)).squeeze(1)


def _zeros(batch: Joined, width: int) -> Tensor:
    return batch.paths.new_zeros(len(batch.paths), width)
