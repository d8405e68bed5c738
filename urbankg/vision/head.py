"""From embeddings to a belief about the label, and to how unlike the training set they are."""

from dataclasses import dataclass, fields, replace

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from urbankg.vision.scale import Scale, calibrate, normal_scores

MAX_LANDMARKS = 2_048
BANDWIDTH = 0.25
PENALTIES = (0.01, 0.03, 0.1, 0.3, 1.0, 3.0)
USUAL = 0.99
"""The share of pictures like the training set that are not flagged."""
_ROWS = 1_024


@dataclass(frozen=True)
class Head:
    """Kernel ridge regression on distances to landmarks, which are training pictures, with an
    ordered probit on top. The paper's has no `spread`: it is a softmax layer on the embedding."""

    centre: Tensor
    unit: Tensor
    landmarks: Tensor
    """Standardised by `centre` and `unit`."""
    reach: Tensor
    """The furthest that a usual picture is from its nearest landmark."""
    weight: Tensor
    bias: Tensor
    spread: Tensor | None = None

    @classmethod
    def around(cls, embeddings: np.ndarray, groups: np.ndarray, seed: int) -> "Head":
        """Its landmarks and reach, with nothing learnt from labels yet."""
        rows = np.random.default_rng(seed).permutation(len(groups))[:MAX_LANDMARKS]
        sample = torch.from_numpy(embeddings[rows]).float()
        centre, unit, nothing = sample.mean(0), sample.std(0), torch.zeros(())
        unit = unit.clamp(min=0.05 * float(unit.mean()) + 1e-6)
        head = cls(centre, unit, ((sample - centre) / unit).half().float(), *[nothing] * 3)
        apart = head.distances(sample).numpy()
        same = groups[rows, None] == groups[rows]
        apart[np.eye(len(rows), dtype=bool) if same.all() else same] = np.inf
        return replace(head, reach=torch.tensor(np.quantile(apart.min(axis=1), USUAL)))

    def distances(self, embeddings: Tensor) -> Tensor:
        """(pictures, landmarks): mean squared differences."""
        points, marks = (embeddings - self.centre) / self.unit, self.landmarks
        squares = points.square().sum(1, keepdim=True) + marks.norm(dim=1).square()
        return (squares - 2 * points @ marks.T) / marks.shape[1]

    def __call__(self, embeddings: Tensor) -> Tensor:
        """A column for the mean normal score or for each class's logit, and last the strangeness,
        which is over 1 for an unusual picture."""
        apart = self.distances(embeddings)
        inputs = embeddings if self.spread is None else torch.exp(-BANDWIDTH * apart)
        strangeness = apart.min(1).values / self.reach.clamp(min=1e-6)
        return torch.column_stack([inputs @ self.weight + self.bias, strangeness])

    def outputs(self, embeddings: np.ndarray) -> np.ndarray:
        parts = torch.from_numpy(embeddings).split(_ROWS)
        return torch.cat([self(part.float()) for part in parts]).double().numpy()

    def table(self, outputs: np.ndarray, scale: Scale) -> pd.DataFrame:
        if self.spread is None:
            table = scale.from_probabilities(torch.tensor(outputs[:, :-1]).softmax(1).numpy())
        else:
            table = scale.from_normal(outputs[:, 0], float(self.spread))
        return table.assign(unusual=outputs[:, -1] > 1)

    def fitted(
        self, embeddings: np.ndarray, labels: np.ndarray, weights: np.ndarray, folds: np.ndarray
    ) -> "Head":
        """The penalty and the probit are fitted out of fold. Fold -1 is never held out."""
        values, vectors = torch.linalg.eigh(self._kernel(self.landmarks * self.unit + self.centre))
        basis = vectors[:, values > 1e-4] / values[values > 1e-4].sqrt()
        parts = torch.from_numpy(embeddings).split(_ROWS)
        features = torch.cat([self._kernel(part.float()) @ basis for part in parts])
        weights = weights / weights.mean()
        target, weight = torch.tensor(normal_scores(labels)), torch.tensor(weights)
        level = target @ weight / len(weight)

        def moments(rows: np.ndarray | slice) -> Tensor:
            both = torch.column_stack([features[rows], target[rows] - level])
            return (features[rows].T * weight[rows]) @ both

        def solve(sums: Tensor, penalty: float) -> Tensor:
            factor = torch.linalg.cholesky(sums[:, :-1] + penalty * torch.eye(len(sums)))
            return torch.cholesky_solve(sums[:, -1:], factor)[:, 0]

        whole, guesses = moments(slice(None)), np.full((len(PENALTIES), len(labels)), np.nan)
        for held in (folds == fold for fold in np.unique(folds[folds >= 0])):
            rest = whole - moments(held)
            guesses[:, held] = [
                (features[held] @ solve(rest, p) + level).numpy() for p in PENALTIES
            ]
        best = np.nansum(weights * (guesses - target.numpy()) ** 2, axis=1).argmin()
        slope, intercept, spread = calibrate(guesses[best], labels, weights)
        return replace(
            self,
            weight=(basis @ solve(whole, PENALTIES[best]) * slope)[:, None].float(),
            bias=(level * slope + intercept).float(),
            spread=torch.tensor(spread),
        )

    def tensors(self) -> dict[str, Tensor]:
        """To store; `from_tensors` is the reverse."""
        parts = {part.name: getattr(self, part.name) for part in fields(self)}
        parts["landmarks"] = self.landmarks.half()
        return {name: tensor.contiguous() for name, tensor in parts.items() if tensor is not None}

    @classmethod
    def from_tensors(cls, tensors: dict[str, Tensor]) -> "Head":
        return cls(**tensors | {"landmarks": tensors["landmarks"].float()})

    def _kernel(self, embeddings: Tensor) -> Tensor:
        return torch.exp(-BANDWIDTH * self.distances(embeddings).double())
