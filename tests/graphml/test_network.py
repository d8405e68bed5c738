"""Each layer against a slow version that can be checked by eye."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from urbankg.graphml.autoencoder import DenoisingAutoencoder
from urbankg.graphml.bundles import TypedEdges
from urbankg.graphml.gcnn import FieldConvolution
from urbankg.graphml.ggnn import GatedPropagation, GatedReadout
from urbankg.graphml.gru import MANY, GatedUpdate
from urbankg.graphml.network import UKGNN, Dropout
from urbankg.graphml.training import Recipe, fit_network, run_networks

CPU = torch.device("cpu")


@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 2), st.integers(0, 5)), max_size=25))
def test_propagation_equals_a_loop_over_nodes(edges):
    torch.manual_seed(0)
    layer, start = GatedPropagation(relations=3, width=4, steps=3), torch.randn(6, 4)
    start.requires_grad_()
    typed = [*edges, *((end, relation + 3, source) for source, relation, end in edges)]
    slow = start
    for _ in range(3):
        messages = [torch.zeros(4) for _ in range(6)]
        for node in range(6):
            for kind in range(6):
                if sources := [s for s, k, e in typed if (k, e) == (kind, node)]:
                    messages[node] = messages[node] + slow[sources].mean(0) @ layer.weights[kind]
        slow = layer.update(torch.stack(messages), slow)
    fast = layer(start, TypedEdges.of(torch.tensor(edges, dtype=torch.long).view(-1, 3), 6, 3))
    torch.testing.assert_close(fast, slow)
    if edges:
        torch.testing.assert_close(
            *(torch.autograd.grad(x.sum(), [start, layer.weights]) for x in (fast, slow))
        )


def test_the_update_of_many_nodes_is_torchs_own_gru():
    torch.manual_seed(0)
    cell = GatedUpdate(4, 4).double()
    message, state, slope = (torch.randn(MANY, 4).double().requires_grad_() for _ in range(3))
    outputs = cell(message, state), torch.nn.GRUCell.forward(cell, message, state)
    torch.testing.assert_close(*outputs)
    torch.testing.assert_close(
        *(torch.autograd.grad(x, [message, state, *cell.parameters()], slope) for x in outputs)
    )


@pytest.mark.parametrize("share", [0, 0.2, 0.5])
def test_dropout_drops_its_share_and_keeps_the_mean(share):
    torch.manual_seed(0)
    kept = Dropout(share)(torch.ones(20_001, 4))
    assert (kept == 0).float().mean(0).tolist() == pytest.approx([share] * 4, abs=0.015)
    assert kept.mean() == pytest.approx(1, abs=0.015)


def test_the_readout_is_the_root_beside_a_gated_mean():
    layer, states = GatedReadout(4), torch.randn(5, 4)
    pooled, _ = layer(states, torch.tensor([0, 0, 1, 1, 1]), torch.tensor([0, 2, 5]))
    gates = torch.sigmoid(layer.gate(states[2:]))
    torch.testing.assert_close(
        pooled[1], torch.cat([states[2], (gates * states[2:]).sum(0) / gates.sum()])
    )


def test_the_gcnn_is_two_convolutions():
    layer, states = FieldConvolution(width=4, fields=5, field_size=3), torch.randn(7, 4)
    fields = torch.randint(8, (2, 5, 3))
    sequence = torch.cat([states, torch.zeros(1, 4)])[fields.flatten(1)].transpose(1, 2)
    kernel = layer.within.weight.view(64, 3, 4).transpose(1, 2)
    first = torch.conv1d(sequence, kernel, layer.within.bias, stride=3).relu()
    torch.testing.assert_close(layer(states, fields), layer.across(first).relu().flatten(1))


def test_the_autoencoder_restores_a_lost_value_from_the_others():
    torch.manual_seed(0)
    clean, layer = torch.randn(500, 1).repeat(1, 5), DenoisingAutoencoder(5, 16)
    layer.pretrain(clean)
    restored = layer.decode(layer.encode(clean * torch.tensor([0, 1, 1, 1, 1])))
    assert (restored - clean)[:, 0].pow(2).mean() < 0.1


def test_a_prediction_does_not_depend_on_its_batch(vocabulary, inputs):
    network, batch = UKGNN(vocabulary.shape, dropout=0.5).eval(), inputs.batch(CPU)
    alone = [
        run_networks([network], batch.take(slice(n, n + 1)))[0] for n in range(len(batch.paths))
    ]
    assert alone == pytest.approx(run_networks([network], batch), abs=1e-5)


def test_every_branch_reaches_the_output(vocabulary, inputs):
    network = UKGNN(vocabulary.shape, dropout=0)
    network(network.join(inputs.batch(CPU))).sum().backward()
    idle = {name for name, p in network.named_parameters() if p.grad is None or not p.grad.any()}
    assert idle == {"autoencoder.decode.weight", "autoencoder.decode.bias"}


def fit(vocabulary, inputs, device, epochs=60):
    target = np.random.default_rng(0).normal(size=len(inputs.usual))
    recipe = Recipe(epochs, batch_size=32, dropout=0, learning_rate=3e-3, min_steps=0)
    batch, settings = inputs.batch(device), {"shape": vocabulary.shape, "recipe": recipe, "seed": 1}
    network = fit_network(batch, target, np.ones_like(target), **settings, report=lambda _: None)
    return network, run_networks([network], batch), target


def test_training_fits_and_repeats_itself(vocabulary, inputs):
    _, first, target = fit(vocabulary, inputs, CPU)
    assert np.mean((first - target) ** 2) < 0.1 * target.var()
    assert (fit(vocabulary, inputs, CPU)[1] == first).all()


def test_a_card_short_of_memory_gives_the_same_network_in_smaller_batches(
    vocabulary, inputs, monkeypatch
):
    roomy, join = fit(vocabulary, inputs, CPU, epochs=2)[1], UKGNN.join

    def cramped(self, batch):
        if len(batch.paths) > 5:
            raise torch.OutOfMemoryError
        return join(self, batch)

    monkeypatch.setattr(UKGNN, "join", cramped)
    assert fit(vocabulary, inputs, CPU, epochs=2)[1] == pytest.approx(roomy, abs=1e-3)
