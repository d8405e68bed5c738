"""Tests a recipe on grouped folds, on random ones, and on each city left out."""

import base64
import json
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd

from urbankg.errors import InputError
from urbankg.vision.examples import FOLDS, MIN_EXAMPLES
from urbankg.vision.gaps import GapFiller
from urbankg.vision.heat import encoded
from urbankg.vision.learning import Learner
from urbankg.vision.scale import Scale
from urbankg.vision.scores import scored

SPLITS = {"grouped": "group", "random": "site", "cities": "city"}
SHOWN, MAX_CITIES = 6, 30


@dataclass(frozen=True)
class ImageEvaluation:
    city: str
    simulated: bool
    target: str
    recipe: dict[str, Any]
    cuts: list[float]
    pictures: int
    groups: int
    span: float | None
    splits: list[dict[str, Any]]
    """Grouped and random folds, from pixels alone; see `scores.scored`."""
    transfer: list[dict[str, Any]]
    """Each city, by a model that learnt from the others."""
    gap_filling: dict[str, Any] | None
    """The grouped folds again, with the labels of the other folds' cells to help."""
    predictions: list[dict[str, Any]]
    """Of the first split."""
    matches: list[dict[str, Any]]
    misses: list[dict[str, Any]]
    epochs: list[list[dict[str, float]]]
    """For each fine-tuning, every epoch's seconds and validation score."""
    skipped: dict[str, int]
    notes: list[str]


def check_plan(splits: list[str], folds: int) -> None:
    if not (set(splits) <= set(SPLITS) and splits and 1 <= folds <= FOLDS):
        raise InputError(f"Choose splits from {', '.join(SPLITS)}, and run 1 to {FOLDS} folds.")


def evaluate_images(
    learner: Learner, splits: list[str], folds: int, city: str, *, simulated: bool
) -> ImageEvaluation:
    """Only the first `folds` of the five are run."""
    examples, recipe = learner.examples, learner.recipe
    tables = {
        split: learner.held_out(examples.folds(by, recipe.seed), by, run=folds)
        for split, by in SPLITS.items()
        if split in splits and split != "cities"
    }
    abroad = _cities_left_out(learner) if "cities" in splits else None
    first = next(iter(tables.values()), abroad)
    if first is None:
        raise InputError("To leave a city out, the labels need a `city` column with two or more.")
    filled = (
        _gaps_filled(tables["grouped"], recipe.classes)
        if "grouped" in tables and folds == FOLDS and examples.target != "inhabited"
        else None
    )
    matches, misses = _illustrations(learner, first)
    shown = [
        "name",
        "longitude",
        "latitude",
        "label",
        "truth",
        "class",
        "ratio",
        "low",
        "high",
        "fold",
    ]
    return ImageEvaluation(
        city=city,
        simulated=simulated,
        target=examples.target,
        recipe=asdict(recipe),
        cuts=Scale.of(examples.labels, recipe.classes).cuts,
        pictures=len(examples),
        groups=int(examples.table["group"].nunique()),
        span=examples.span,
        splits=[scored(split, table, recipe.classes) for split, table in tables.items()],
        transfer=[]
        if abroad is None
        else [scored(str(name), part, recipe.classes) for name, part in abroad.groupby("city")],
        gap_filling=None
        if filled is None
        else scored("grouped, with neighbours' labels", filled, recipe.classes),
        predictions=json.loads(first[[*shown, "city"]].to_json(orient="records")),
        matches=matches,
        misses=misses,
        epochs=learner.history,
        skipped=examples.skipped,
        notes=examples.notes,
    )


def _cities_left_out(learner: Learner) -> pd.DataFrame | None:
    cities = learner.examples.table["city"]
    counts = cities.value_counts()
    tested = counts[(counts >= MIN_EXAMPLES) & (len(cities) - counts >= MIN_EXAMPLES)][:MAX_CITIES]
    return learner.held_out(tested.index.get_indexer(cities)) if len(tested) else None


def _gaps_filled(table: pd.DataFrame, classes: int) -> pd.DataFrame | None:
    if table[["longitude", "latitude"]].isna().any(axis=None) or table["fold"].nunique() < 3:
        return None
    filled = table.copy()
    for fold, part in table.groupby("fold"):
        known = table[table["fold"] != fold]
        answers = GapFiller(known, Scale.of(known["label"].to_numpy(), classes)).fill(part)
        filled.loc[part.index, answers.columns] = answers
    return filled


def _illustrations(learner: Learner, table: pd.DataFrame) -> tuple[list[dict[str, Any]], ...]:
    """Matches across the classes, and the worst misses, each from a group of its own."""
    error = (table["class"] - table["truth"]).abs()
    right = table[error == 0].sort_values("label").drop_duplicates("group")
    spaced = np.unique(np.linspace(0, len(right) - 1, SHOWN).astype(int))[: len(right)]
    wrong = table.loc[error[error > 0].sort_values(ascending=False, kind="stable").index]

    def described(part: pd.DataFrame) -> list[dict[str, Any]]:
        rows = part[["name", "label", "truth", "class", "ratio"]].to_dict("records")
        pictures = learner.examples.pictures[part.index.to_numpy(int)].batches(224, 1)
        jpegs = (base64.b64encode(encoded(pixels[0], "jpeg")).decode() for _, pixels in pictures)
        return [row | {"jpeg": jpeg} for row, jpeg in zip(rows, jpegs, strict=True)]

    return described(right.iloc[spaced]), described(wrong.drop_duplicates("group")[:SHOWN])
