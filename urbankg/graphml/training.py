"""Fits and runs a UKG-NN, on CUDA where there is a card. All rows stay on the device."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch

from urbankg.graphml.network import BRANCHES, UKGNN, Batch, Shape


@dataclass(frozen=True)
class Recipe:
    epochs: int
    batch_size: int
    dropout: float
    learning_rate: float
    min_steps: int
    """Small data gets more epochs, up to this many steps."""
    branches: tuple[str, ...] = BRANCHES


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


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
        for epoch in range(epochs):
            for batch in torch.randperm(count, device=device).tensor_split(per_epoch):
                error = network(rows.take(batch)) - targets[batch]
                optimiser.zero_grad()
                (weights[batch] * error**2).mean().backward()
                optimiser.step()
                schedule.step()
            report((epoch + 1) / epochs)
    return network.eval()


def run_network(network: UKGNN, rows: Batch, batch_size: int = 512) -> np.ndarray:
    with torch.inference_mode():
        starts = range(0, len(rows.paths), batch_size)
        outputs = [network(rows.take(slice(start, start + batch_size))) for start in starts]
    return torch.cat(outputs).cpu().numpy()
