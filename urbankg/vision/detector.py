"""Counts homes patch by patch. Footprints say where in a cell its homes are, which teaches far
more than one label for the cell does."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from urbankg.progress import Progress
from urbankg.vision.encoder import VIEWS, Encoder
from urbankg.vision.examples import PATCHES, Examples

MAX_PATCHES = 120_000
_LEARNT_VIEWS, _STEPS, _BATCH = 2, 800, 256


def patches(maps: list[Tensor]) -> Tensor:
    """(pictures, PATCHES², channels), from every other depth."""
    grids = [functional.adaptive_avg_pool2d(layer.float(), PATCHES) for layer in maps[::2]]
    return torch.cat(grids, 1).flatten(2).transpose(1, 2)


class Detector(nn.Module):
    centre: Tensor
    unit: Tensor

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.register_buffer("centre", torch.zeros(channels))
        self.register_buffer("unit", torch.ones(channels))
        self.layers = nn.Sequential(nn.Linear(channels, 64), nn.GELU(), nn.Linear(64, 1))

    def log_rates(self, features: Tensor) -> Tensor:
        return self.layers((features - self.centre) / self.unit)[..., 0].float() - 3

    def forward(self, maps: list[Tensor]) -> Tensor:
        """(pictures, 1): the log of the homes expected in each."""
        return self.log_rates(patches(maps)).logsumexp(1, keepdim=True)


@dataclass(frozen=True)
class Patches:
    """A sample that favours those with homes; `weight` makes up for that."""

    example: Tensor
    features: Tensor
    homes: Tensor
    weight: Tensor

    @classmethod
    def of(cls, examples: Examples, encoder: Encoder, progress: Progress) -> "Patches":
        assert examples.homes is not None
        homes, parts = torch.tensor(examples.homes).float(), []
        room = MAX_PATCHES / 2 / _LEARNT_VIEWS
        with_homes, without = (
            min(1, room / max(int((homes > 0).sum()), 1)),
            min(0.3, room / homes.numel()),
        )
        random = torch.Generator().manual_seed(encoder.recipe.seed)
        for rows, pixels in examples.pictures.batches(encoder.size, encoder.batching.size):
            progress("Looking for homes", int(rows[0]), len(examples))
            for view, (turns, mirrored) in enumerate(VIEWS[:_LEARNT_VIEWS]):
                with torch.no_grad(), encoder.mixed():
                    features = patches(encoder.maps(torch.from_numpy(pixels), view)).cpu()
                counts = (
                    (homes[rows].flip(2) if mirrored else homes[rows])
                    .rot90(turns, (1, 2))
                    .flatten(1)
                )
                chance = torch.where(counts > 0, with_homes, without)
                kept = torch.rand(chance.shape, generator=random) < chance
                example = torch.tensor(rows)[kept.nonzero()[:, 0]]
                parts.append(
                    (example, features[kept].half(), counts[kept], 1 / chance[kept] / _LEARNT_VIEWS)
                )
        return cls(*map(torch.cat, zip(*parts, strict=True)))

    def fit(self, rows: np.ndarray, seed: int) -> tuple[Detector, np.ndarray]:
        """Poisson regression on the examples at `rows`. Also the log of the homes it sees in
        each."""
        own = torch.isin(self.example, torch.tensor(rows)).nonzero()[:, 0]
        with torch.random.fork_rng():  # The caller's random state is left as it was.
            torch.manual_seed(seed)
            detector = Detector(self.features.shape[1])
            sample = self.features[own[torch.randperm(len(own))[:4_096]]].float()
            detector.centre, detector.unit = sample.mean(0), sample.std(0) + 1e-3 * sample.std()
            optimiser = torch.optim.AdamW(detector.parameters(), weight_decay=0.1, fused=True)
            schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 1e-3, total_steps=_STEPS)
            for batch in own[torch.randint(len(own), (_STEPS, _BATCH))]:
                rates = detector.log_rates(self.features[batch])
                optimiser.zero_grad()
                (self.weight[batch] * (rates.exp() - self.homes[batch] * rates)).mean().backward()
                optimiser.step()
                schedule.step()
        detector.requires_grad_(False)
        rates = torch.cat([detector.log_rates(self.features[part]) for part in own.split(4_096)])
        counts = np.bincount(self.example[own], rates.exp() * self.weight[own], rows.max() + 1)
        return detector, np.log(counts[rows] + 1e-3)
