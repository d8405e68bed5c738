"""CUDA against the CPU. The data is made up here, so that these run on a bare GPU host."""

import numpy as np
import pytest
import torch
from scipy import sparse

from urbankg.graphml import products
from urbankg.graphml.network import UKGNN, Batch, Shape
from urbankg.graphml.subgraphs import FIELD_SIZE, FIELDS, MAX_EDGES, MAX_NODES, NUMBERS
from urbankg.graphml.training import Recipe, fit_network, run_networks, weigh_networks

pytestmark = [
    pytest.mark.gpu,
    pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA card"),
]
SHAPE, ROWS, NODES, CUDA = (
    Shape(paths=20, manual=5, functions=3, tokens=9, relations=4),
    64,
    30,
    "cuda",
)


@pytest.fixture
def batch():
    torch.manual_seed(0)
    edges = torch.randint(NODES, (ROWS, MAX_EDGES, 3), dtype=torch.int16)
    edges[..., 1] %= SHAPE.relations
    edges[:, 100:] = -1
    return Batch(
        *(torch.randn(ROWS, width) for width in SHAPE[:3]),
        torch.randint(1, SHAPE.tokens, (ROWS, MAX_NODES)).int() * (torch.arange(MAX_NODES) < NODES),
        torch.randn(ROWS, MAX_NODES, NUMBERS),
        edges,
        torch.randint(-1, NODES, (ROWS, FIELDS, FIELD_SIZE), dtype=torch.int16),
    )


def on_card(batch):
    return Batch(*(part.to(CUDA) for part in batch))


def test_sfes_products(monkeypatch):
    monkeypatch.setattr(products, "LARGE", 1)
    matrix = sparse.random_array((300, 200), density=0.05, format="csr", rng=0)
    dense = np.random.default_rng(0).normal(size=(200, 7))
    np.testing.assert_allclose(products.product(matrix, dense), matrix @ dense, atol=1e-12)


def test_the_networks_outputs_weights_and_gradients(batch):
    def everything(network, rows):
        used = [p for name, p in network.named_parameters() if "decode" not in name]
        slopes = torch.autograd.grad(network(network.join(rows)).sum(), used)
        return [*weigh_networks([network], rows), *(slope.cpu() for slope in slopes)]

    network = UKGNN(SHAPE, dropout=0)
    on_cpu = everything(network, batch)
    torch.testing.assert_close(
        everything(network.to(CUDA), on_card(batch)), on_cpu, atol=1e-3, rtol=1e-3
    )


def test_a_network_trained_on_cuda_gives_the_same_on_the_cpu(batch):
    target, recipe = batch.paths[:, 0].numpy(), Recipe(60, 32, 0.1, 3e-3, 0)
    settings = {"shape": SHAPE, "recipe": recipe, "seed": 1, "report": lambda _: None}
    network = fit_network(on_card(batch), target, np.ones(ROWS), **settings)
    on_cuda = run_networks([network], on_card(batch))
    assert np.mean((on_cuda - target) ** 2) < 0.2 * target.var()
    assert run_networks([network.cpu()], batch) == pytest.approx(on_cuda, abs=1e-2)


def test_trees():
    xgboost = pytest.importorskip("xgboost")
    from urbankg.graphml.boosting import grow_trees

    table = np.random.default_rng(0).integers(10, size=(2_000, 4))
    data = xgboost.DMatrix(table, table[:, 0] * table[:, 1])
    on_cpu = xgboost.train({"max_depth": 3}, data, 30).inplace_predict(table)
    assert grow_trees({"max_depth": 3}, data, 30).inplace_predict(table) == pytest.approx(
        on_cpu, abs=0.5
    )
