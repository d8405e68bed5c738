"""Fits classifiers to any part of a set of examples, and predicts each example out of fold."""

import copy
from collections import Counter
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from urbankg.errors import InputError
from urbankg.progress import Progress
from urbankg.vision import cache
from urbankg.vision.classifier import Classifier
from urbankg.vision.detector import Patches
from urbankg.vision.encoder import Encoder
from urbankg.vision.examples import FOLDS, MIN_EXAMPLES, Examples
from urbankg.vision.head import Head
from urbankg.vision.pictures import CHUNK, Pictures
from urbankg.vision.recipe import Recipe
from urbankg.vision.scale import Scale, logistic, normal_scores
from urbankg.vision.tuning import fine_tune


class Learner:
    """Reads every picture once with the frozen backbone, and drops those that are unusable."""

    def __init__(self, examples: Examples, recipe: Recipe, kept: Path, progress: Progress) -> None:
        require_enough(examples, recipe.classes)
        progress("Loading the backbone", 0, 1)
        self.recipe, self._progress = recipe, progress
        self.frozen = Encoder(recipe)
        self.history: list[list[dict[str, float]]] = []
        """Of each fine-tuning so far."""
        rows, self._embeddings = self._embed(self.frozen, examples.pictures, kept)
        skipped = Counter(examples.skipped) + Counter(examples.pictures.problems.values())
        self.examples = replace(examples[rows], skipped=dict(skipped))
        require_enough(self.examples, recipe.classes)

    def fit(self, rows: np.ndarray, by: str = "group", *, tune: bool = True) -> Classifier:
        """From the examples at `rows`, whose folds keep the column `by` together.

        Fine-tuning validates on a quarter of them, which with five folds is the paper's 60/20/20.
        """
        part, recipe = self.examples[rows], self.recipe
        scale, encoder = Scale.of(part.labels, recipe.classes), self.frozen
        embeddings, folds = self._embeddings[rows], part.folds(by, recipe.seed)
        if part.homes is not None and not recipe.epochs:
            return self._counting(rows, scale)
        if tune := tune and recipe.epochs > 0:
            encoder, held = copy.deepcopy(encoder), part.folds(by, recipe.seed, FOLDS - 1) == 0
            target = (
                scale.classes(part.labels) - 1 if recipe.is_paper else normal_scores(part.labels)
            )
            last, history = fine_tune(
                encoder, part.pictures, target, part.weights, held, self._progress
            )
            self.history.append(history)
            embeddings, folds = self._embed(encoder, part.pictures)[1], np.where(held, folds, -1)
        head = Head.around(embeddings, pd.factorize(part.table[by])[0], recipe.seed)
        if tune and recipe.is_paper:
            weight, bias = (parameter.detach() for parameter in last.parameters())
            return Classifier(encoder, replace(head, weight=weight.T, bias=bias), scale)
        return Classifier(encoder, head.fitted(embeddings, part.labels, part.weights, folds), scale)

    def held_out(
        self, folds: np.ndarray, by: str = "group", *, tune: bool = True, run: int | None = None
    ) -> pd.DataFrame:
        """For the examples in the first `run` folds, what a classifier fitted to the other folds
        says, with the `fold` and the `truth`: the label's class by that classifier's cuts."""
        tables, chosen = [], np.unique(folds[folds >= 0])[:run]
        for done, fold in enumerate(chosen):
            self._progress("Testing on held-out folds", done, len(chosen))
            rows = np.flatnonzero(folds == fold)
            fitted = self.fit(np.flatnonzero(folds != fold), by, tune=tune)
            embeddings = self._embeddings[rows]
            if fitted.encoder is not self.frozen:
                embeddings = self._embed(fitted.encoder, self.examples.pictures[rows])[1]
            table = fitted.table(fitted.head.outputs(embeddings)).set_axis(rows)
            truth = fitted.scale.classes(self.examples.labels[rows])
            tables.append(table.assign(fold=fold, truth=truth))
        return self.examples.table.join(pd.concat(tables), how="inner")

    def _counting(self, rows: np.ndarray, scale: Scale) -> Classifier:
        """A logistic head on the one column that a detector adds to the embedding."""
        part, encoder = self.examples[rows], copy.deepcopy(self.frozen)
        detector, counts = self._patches.fit(rows, self.recipe.seed)
        encoder.detector = detector.to(encoder.device)
        embeddings = np.column_stack([self._embeddings[rows], counts.astype(np.float16)])
        head = Head.around(embeddings, pd.factorize(part.table["group"])[0], self.recipe.seed)
        weight, bias = torch.zeros(embeddings.shape[1], 2), torch.zeros(2)
        weight[-1, 1], bias[1] = logistic(counts, part.labels)
        return Classifier(encoder, replace(head, weight=weight, bias=bias), scale)

    @cached_property
    def _patches(self) -> Patches:
        return Patches.of(self.examples, self.frozen, self._progress)

    def _embed(
        self, encoder: Encoder, pictures: Pictures, kept: Path | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        rows, parts = list[int](), []
        for positions, pixels in pictures.batches(encoder.size, max(encoder.batching.size, CHUNK)):
            self._progress("Reading pictures", int(positions[0]), len(pictures))
            rows.extend(positions)
            parts.append(cache.embed(encoder, pixels, kept))
        return np.array(rows, int), np.concatenate(parts or [np.zeros((0, 1))])


def require_enough(examples: Examples, classes: int) -> None:
    if len(examples) < MIN_EXAMPLES:
        skipped = "; ".join(f"{count:,}: {why}" for why, count in examples.skipped.items())
        raise InputError(
            f"Only {len(examples)} pictures have a usable label, and a model needs {MIN_EXAMPLES}."
            + f" Skipped: {skipped}" * bool(skipped)
        )
    counts = np.bincount(
        Scale.of(examples.labels, classes).classes(examples.labels), minlength=classes + 1
    )
    if not counts[1:].all():
        raise InputError(
            f"So many pictures have the same {examples.target} that they do not fall into "
            f"{classes} classes. Check the labels{', or ask for fewer --classes' * (classes > 2)}."
        )
