"""Fine-tunes a backbone, and keeps the epoch that does best on validation."""

import copy
import time
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from urbankg.device import Batching
from urbankg.progress import Progress
from urbankg.vision.encoder import VIEWS, Encoder
from urbankg.vision.pictures import Pictures

BATCH_SIZE = 32
PAPER_FROZEN_LAYERS = 10


def tuned_parameters(encoder: Encoder) -> dict[str, nn.Parameter]:
    """The paper tunes all but the first ten layers, and the default the last third."""
    layers = [m for m in encoder.backbone.modules() if not any(m.children())]
    first = PAPER_FROZEN_LAYERS if encoder.recipe.is_paper else 2 * len(layers) // 3
    tuned = {id(parameter) for layer in layers[first:] for parameter in layer.parameters()}
    return {name: p for name, p in encoder.named_parameters() if id(p) in tuned}


def fine_tune(
    encoder: Encoder,
    pictures: Pictures,
    target: np.ndarray,
    weights: np.ndarray,
    validation: np.ndarray,
    progress: Progress,
) -> tuple[nn.Module, list[dict[str, float]]]:
    """The last layer, and each epoch's `seconds` and validation `score`.

    `target` holds the paper's classes from 0, or else normal scores. The score is the accuracy,
    or else the squared error, negated.
    """
    recipe, device, rng = encoder.recipe, encoder.device, np.random.default_rng(encoder.recipe.seed)
    training, checking = np.flatnonzero(~validation), np.flatnonzero(validation)
    targets = torch.tensor(target, device=device)
    weight = torch.tensor(weights / weights.mean(), device=device)
    last = _last_layer(encoder, pictures[rng.permutation(training)[:BATCH_SIZE]])
    parameters = [p.requires_grad_() for p in tuned_parameters(encoder).values()]
    optimiser = _optimiser(parameters, last, is_paper=recipe.is_paper)
    scaler = torch.GradScaler(device.type, enabled=encoder.precision == torch.float16)
    parameters += last.parameters()
    batching = Batching(BATCH_SIZE)

    def validate() -> float:
        batches = pictures[checking].batches(encoder.size, batching.size)
        with torch.no_grad():
            said = torch.cat([last(encoder(torch.from_numpy(p), [0])) for _, p in batches])
        if recipe.is_paper:
            return float((said.argmax(1) == targets[checking]).float().mean())
        return -float((weight[checking] * (said[:, 0] - targets[checking]) ** 2).mean())

    def losses(pixels: np.ndarray, rows: np.ndarray, view: int, part: slice) -> Tensor:
        said, rows = last(encoder(torch.from_numpy(pixels[part]), [view])), rows[part]
        if recipe.is_paper:
            return scaler.scale(functional.cross_entropy(said, targets[rows], reduction="none"))
        return scaler.scale(weight[rows] * (said[:, 0] - targets[rows]) ** 2)

    history: list[dict[str, float]] = []
    for epoch in range(recipe.epochs):
        began, order = time.perf_counter(), rng.permutation(training)
        for positions, pixels in pictures[order].batches(encoder.size, BATCH_SIZE):
            progress(
                "Fine-tuning", epoch * len(order) + int(positions[0]), recipe.epochs * len(order)
            )
            rows, view = order[positions], 0 if recipe.is_paper else int(rng.integers(len(VIEWS)))
            batching.accumulate(optimiser, len(rows), partial(losses, pixels, rows, view))
            scaler.step(optimiser)
            scaler.update()
        history.append({"score": validate(), "seconds": time.perf_counter() - began})
        if max(history, key=lambda entry: entry["score"]) is history[-1]:
            best = copy.deepcopy([p.detach() for p in parameters])
    for parameter, kept in zip(parameters, best, strict=True):
        parameter.requires_grad_(False).copy_(kept)
        parameter.grad = None
    return last.cpu(), history


class _Standardised(nn.Linear):
    """The default's embedding has channels of very different sizes."""

    def __init__(self, sample: Tensor) -> None:
        super().__init__(sample.shape[1], 1)
        nn.init.zeros_(self.weight)
        nn.init.zeros_(self.bias)
        unit = sample.std(0, correction=0)
        self._centre, self._unit = sample.mean(0), unit.clamp(min=0.05 * float(unit.mean()) + 1e-6)

    def forward(self, embeddings: Tensor) -> Tensor:
        return super().forward((embeddings - self._centre) / self._unit) / self.in_features**0.5


def _last_layer(encoder: Encoder, sample: Pictures) -> nn.Module:
    ((_, pixels),) = sample.batches(encoder.size, len(sample))
    embeddings = torch.from_numpy(encoder.embed(pixels)).to(encoder.device)
    with torch.random.fork_rng():  # The caller's random state is left as it was.
        torch.manual_seed(encoder.recipe.seed)
        if encoder.recipe.is_paper:
            return nn.Linear(embeddings.shape[1], encoder.recipe.classes).to(encoder.device)
        return _Standardised(embeddings).to(encoder.device)


def _optimiser(backbone: list[Tensor], last: nn.Module, *, is_paper: bool) -> torch.optim.Optimizer:
    if is_paper:
        every = [*backbone, *last.parameters()]
        return torch.optim.SGD(every, lr=1e-4, momentum=0.9, weight_decay=5e-4, fused=True)
    groups = [{"params": backbone, "lr": 1e-5}, {"params": list(last.parameters()), "lr": 1e-3}]
    return torch.optim.AdamW(groups, fused=True)
