"""The s-GGNN, and an epoch of the whole network, beside the same built from PyG's own parts."""

import copy
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn
from torch_geometric.data import Batch as Graphs
from torch_geometric.data import Data
from torch_geometric.loader import DataLoader
from torch_geometric.nn import FastRGCNConv, RGCNConv, global_add_pool

from peers.race import OURS, race, report
from urbankg.device import best_device
from urbankg.graphml.bundles import TypedEdges
from urbankg.graphml.network import BRANCHES, STEPS, UKGNN, WIDTH
from urbankg.graphml.scale import Scale
from urbankg.graphml.sites.features import Featuriser, Inputs, Vocabulary
from urbankg.graphml.sites.presets import PRESETS
from urbankg.graphml.sites.view import View
from urbankg.graphml.training import Recipe, fit_network, run_networks

PLACES = 4_096
LAYERS = RGCNConv, FastRGCNConv


class StockPropagation(nn.Module):
    def __init__(self, ours: UKGNN, layer: type[RGCNConv]) -> None:
        super().__init__()
        types = len(ours.propagate.weights)
        self.convolution = layer(WIDTH, WIDTH, types, root_weight=False, bias=False)
        self.convolution.weight.data = ours.propagate.weights.detach().clone()
        self.update = nn.GRUCell(WIDTH, WIDTH)
        self.update.load_state_dict(ours.propagate.update.state_dict())

    def forward(self, states: Tensor, graphs: Graphs) -> Tensor:
        for _ in range(STEPS):
            states = self.update(
                self.convolution(states, graphs.edge_index, graphs.edge_type), states
            )
        return states


class StockNetwork(nn.Module):
    """It starts from the same weights."""

    def __init__(self, ours: UKGNN, layer: type[RGCNConv]) -> None:
        super().__init__()
        self.plain, self.propagate = copy.deepcopy(ours), StockPropagation(ours, layer)

    def forward(self, graphs: Graphs) -> Tensor:
        net, roots = self.plain, graphs.ptr[:-1]
        states = net.embed_token(graphs.tokens) + net.embed_numbers(graphs.x)
        spread = self.propagate(states, graphs)
        gates = torch.sigmoid(net.readout.gate(spread)) + 1e-6
        pooled = global_add_pool(spread * gates, graphs.batch) / global_add_pool(
            gates, graphs.batch
        )
        patches = states[graphs.fields + roots[:, None, None]] * (graphs.fields >= 0)[..., None]
        local = net.gcnn.across(net.gcnn.within(patches.flatten(2)).relu().transpose(1, 2))
        branches = net.sfe(graphs.paths), net.ggnn(torch.cat([spread[roots], pooled], 1))
        graph = net.early_fusion(torch.cat([*branches, local.relu().flatten(1)], 1))
        manual = net.manual(net.autoencoder.encode(torch.cat([graphs.manual, graphs.function], 1)))
        return net.late_fusion(torch.cat([graph, manual, graphs.function], 1)).squeeze(1)


def networks(view: View) -> None:
    vocabulary = Vocabulary.of(view)
    rows = np.random.default_rng(0).permutation(np.flatnonzero(~np.isnan(view.visits)))[:PLACES]
    raw = Featuriser(view, vocabulary)(view.stores(rows))
    inputs = raw.scaled(Scale.fit(raw.table, vocabulary.readable(view, BRANCHES)))
    target = (view.visits[rows] - inputs.usual).astype(np.float32)
    graphs = [
        _as_data(inputs, row, target[row], vocabulary.shape.relations) for row in range(len(rows))
    ]
    for device in dict.fromkeys([torch.device("cpu"), best_device()]):
        name = torch.cuda.get_device_name() if device.type == "cuda" else "CPU"
        ours = UKGNN(vocabulary.shape, PRESETS["default"].recipe.dropout).to(device)
        _propagation(ours, Graphs.from_data_list(graphs[:256]).to(device), name)
        _epoch(ours, inputs, target, graphs, name)


def _as_data(inputs: Inputs, row: int, target: float, relations: int) -> Data:
    size, edges = int((inputs.tokens[row] > 0).sum()), torch.tensor(inputs.edges[row]).long()
    start, relation, end = edges[edges[:, 0] >= 0].T
    return Data(
        x=torch.tensor(inputs.numbers[row, :size]),
        tokens=torch.tensor(inputs.tokens[row, :size]),
        edge_index=torch.stack([torch.cat([start, end]), torch.cat([end, start])]),
        edge_type=torch.cat([relation, relation + relations]),
        fields=torch.tensor(inputs.fields[[row]]).long(),
        y=torch.tensor([target]),
        **{
            name: torch.tensor(getattr(inputs, name)[[row]])
            for name in ("paths", "manual", "function")
        },
    )


def _propagation(ours: UKGNN, graphs: Graphs, device: str) -> None:
    """Our time includes bundling the edges."""
    states = torch.randn(graphs.num_nodes, WIDTH, device=graphs.x.device, requires_grad=True)
    relations = ours.shape.relations
    (start, end), kind = graphs.edge_index, graphs.edge_type
    edges = torch.stack([start, kind, end], 1)[kind < relations]

    def both_ways(layer: nn.Module, given: Callable[[], object]) -> Callable[[], list[Tensor]]:
        def run() -> list[Tensor]:
            output = layer(states, given())
            slopes = torch.autograd.grad(output.sum(), [states, *layer.parameters()])
            slopes[0][0, 0].item()  # A card must finish.
            return [output.detach(), *slopes]

        return run

    ways = {OURS: both_ways(ours.propagate, lambda: TypedEdges.of(edges, len(states), relations))}
    for layer in LAYERS:
        stock = StockPropagation(ours, layer).to(states.device)
        ways[f"{layer.__name__} + GRUCell"] = both_ways(stock, lambda: graphs)
    runs = race(ways, rounds=15)
    for run in runs.values():
        for theirs, mine in zip(run.answer, runs[OURS].answer, strict=True):
            assert (theirs - mine).abs().max() <= 1e-4 * mine.abs().max()
    report(f"s-GGNN, forward and backward, 256 subgraphs, {device}", runs)


def _epoch(ours: UKGNN, inputs: Inputs, target: np.ndarray, graphs: list[Data], name: str) -> None:
    device, usual = next(ours.parameters()).device, PRESETS["default"].recipe
    rows, recipe = inputs.batch(device), Recipe(1, usual.batch_size, usual.dropout, 3e-3, 0)

    def run_ours() -> None:
        settings = {"shape": ours.shape, "recipe": recipe, "seed": 0, "start": ours}
        fitted = fit_network(rows, target, np.ones_like(target), **settings, report=lambda _: None)
        fitted.late_fusion.bias.item()

    def stock(layer: type[RGCNConv]) -> Callable[[], None]:
        network = StockNetwork(ours, layer).to(device).eval()
        said = network(Graphs.from_data_list(graphs[:256]).to(device)).detach().cpu()
        np.testing.assert_allclose(said, run_networks([ours.eval()], rows)[:256], atol=1e-4)
        optimiser = torch.optim.AdamW(
            network.train().parameters(), 3e-4, weight_decay=0.1, fused=True
        )

        def run() -> None:
            for batch in DataLoader(graphs, recipe.batch_size, shuffle=True):
                batch = batch.to(device)
                optimiser.zero_grad()
                nn.functional.mse_loss(network(batch), batch.y).backward()
                optimiser.step()
            network.plain.late_fusion.bias.item()

        return run

    ways = {OURS: run_ours} | {f"DataLoader + {layer.__name__}": stock(layer) for layer in LAYERS}
    report(f"A training epoch, {len(graphs):,} places, {name}", race(ways, rounds=3))
