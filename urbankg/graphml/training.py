"""Fits and runs a UKG-NN, on CUDA where there is a card. All rows stay on the device."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch

from urbankg.device import Batching
from urbankg.graphml.network import BRANCHES, UKGNN, Batch, Joined, Shape

AT_ONCE = {"cpu": 256, "cuda": 8_192}
"""Rows in a batch that is only run. A CPU is quickest on what its cache holds."""


@dataclass(frozen=True)
class Recipe:
    epochs: int
    batch_size: int
    dropout: float
    learning_rate: float
    min_steps: int
    """Small data gets more epochs, up to this many steps."""
    branches: tuple[str, ...] = BRANCHES


def fit_network(
    rows: Batch,
    target: np.ndarray,
    weight: np.ndarray,
    *,
    shape: Shape,
    recipe: Recipe,
    seed: int,
    report: Callable[[float], None],
    start: UKGNN | None = None,
) -> UKGNN:
    """Minimise the weighted squared error. `report` is told the share of the work done.

    From the weights of `start`, it goes at a tenth of the pace.
    """
    device, count = rows.paths.device, len(target)
    targets, weights = (
        torch.tensor(a, dtype=torch.float32, device=device)
        for a in (target, weight / weight.mean())
    )
    per_epoch = math.ceil(count / recipe.batch_size)
    epochs = max(recipe.epochs, min(math.ceil(recipe.min_steps / per_epoch), 5 * recipe.epochs))
    with torch.random.fork_rng():  # The caller's random state is left as it was.
        torch.manual_seed(seed)
        network = UKGNN(shape, recipe.dropout, recipe.branches).to(device)
        if start:
            network.load_state_dict(start.state_dict())
        else:
            network.pretrain(rows)
        optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.1, fused=True)
        schedule = torch.optim.lr_scheduler.OneCycleLR(
            optimiser, recipe.learning_rate / (10 if start else 1), total_steps=epochs * per_epoch
        )
        batching = Batching(recipe.batch_size)

        def losses(batch: torch.Tensor, part: slice) -> torch.Tensor:
            error = network(network.join(rows.take(batch[part]))) - targets[batch[part]]
            return weights[batch[part]] * error**2

        for epoch in range(epochs):
            for batch in torch.randperm(count, device=device).tensor_split(per_epoch):
                batching.accumulate(optimiser, len(batch), partial(losses, batch))
                optimiser.step()
                schedule.step()
            report((epoch + 1) / epochs)
    return network.eval()


def run_networks(networks: list[UKGNN], rows: Batch) -> np.ndarray:
    """Their mean output."""
    with torch.inference_mode():
        return _mean_over(networks, rows, lambda network, batch: (network(batch),))[0]


def weigh_networks(networks: list[UKGNN], rows: Batch) -> list[np.ndarray]:
    """The means of what `UKGNN.weights` gives."""
    return _mean_over(networks, rows, UKGNN.weights)


def _mean_over(
    networks: list[UKGNN], rows: Batch, ask: Callable[[UKGNN, Joined], tuple[torch.Tensor, ...]]
) -> list[np.ndarray]:
    def of_part(part: Batch) -> list[torch.Tensor]:
        batch = networks[0].join(part)
        answers = zip(*(ask(network, batch) for network in networks), strict=True)
        return [torch.stack(answer).mean(0) for answer in answers]

    def in_parts(size: int) -> list[np.ndarray]:
        parts = (of_part(rows.take(slice(n, n + size))) for n in range(0, len(rows.paths), size))
        return [torch.cat(answer).cpu().numpy() for answer in zip(*parts, strict=True)]

    return Batching(AT_ONCE[rows.paths.device.type]).run(in_parts)
