"""Settings for training a site model."""

from dataclasses import dataclass

from urbankg.errors import InputError, suggest
from urbankg.graphml.training import Recipe


@dataclass(frozen=True)
class Preset:
    recipe: Recipe
    all_categories: bool
    """Learn from every place with visits, rather than from the category's stores alone."""
    kin_weight: float
    """What each level of the hierarchy that a place shares with the category adds to its weight."""
    chain_weight: float
    """A factor for a chain's branch, whose visits differ from its siblings' by site alone."""
    linear_share: float
    """The most of the effect that may come from the ridge."""
    folds: int
    trees: int
    boosting: dict[str, float | str]


_BOOSTING: dict[str, float | str] = {
    "eta": 0.04,
    "max_depth": 4,
    "subsample": 0.7,
    "colsample_bytree": 0.2,
    "max_bin": 64,
    "base_score": 0,
}

PRESETS = {
    "default": Preset(
        Recipe(epochs=3, batch_size=128, dropout=0.2, learning_rate=3e-3, min_steps=100),
        all_categories=True,
        kin_weight=1.0,
        chain_weight=5.0,
        linear_share=0.5,
        folds=4,
        trees=120,
        boosting=_BOOSTING | {"min_child_weight": 20, "lambda": 20},
    ),
    "paper": Preset(
        Recipe(epochs=30, batch_size=32, dropout=0.5, learning_rate=1e-3, min_steps=0),
        all_categories=False,
        kin_weight=0.0,
        chain_weight=1.0,
        linear_share=0.0,
        folds=4,
        trees=120,
        boosting=_BOOSTING,
    ),
}


def find_preset(name: str) -> Preset:
    if name not in PRESETS:
        raise InputError(f"There is no preset {name!r}. {suggest(name, PRESETS)}")
    return PRESETS[name]
