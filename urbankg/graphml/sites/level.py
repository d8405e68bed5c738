"""From a site's effect to a store's log visits or sales: its chain, its size and its age."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from urbankg.graphml.sites.usual import BRAND_PRIOR
from urbankg.graphml.sites.view import View

SLOPE_PRIOR = 5.0
"""The pull of the category's slope towards the one that is usual, as a ridge penalty."""
TRAITS = ("size", "age")


@dataclass(frozen=True)
class Stores:
    """What is known of stores beside their sites. NaN and "" stand for the usual."""

    brand: np.ndarray
    """Uids."""
    traits: np.ndarray
    """(stores, TRAITS), on the log scale."""

    @classmethod
    def of(cls, view: View, rows: np.ndarray) -> "Stores":
        return cls.new(
            view, view.brand_of[rows], *view.graph.nodes[list(TRAITS)].to_numpy()[rows].T
        )

    @classmethod
    def new(
        cls, view: View, brand: np.ndarray, size: ArrayLike = np.nan, age: ArrayLike = np.nan
    ) -> "Stores":
        traits = np.empty((len(brand), len(TRAITS)))
        traits[:, 0], traits[:, 1] = size, age
        return cls(np.where(brand >= 0, view.graph.uid[brand], ""), np.log1p(traits))

    def __getitem__(self, rows: np.ndarray) -> "Stores":
        return Stores(self.brand[rows], self.traits[rows])


@dataclass(frozen=True)
class Level:
    intercept: float
    slope: float
    """Log visits or sales for each unit of a site's effect."""
    brands: dict[str, float]
    usual_traits: list[float]
    elasticities: list[float]
    """For each of TRAITS."""

    def __call__(self, stores: Stores, effect: np.ndarray | float = 0.0) -> np.ndarray:
        traits = np.nan_to_num(stores.traits - self.usual_traits) @ self.elasticities
        return self.intercept + self.of_brand(stores) + traits + self.slope * effect

    def of_brand(self, stores: Stores) -> np.ndarray:
        return np.array([self.brands.get(brand, 0.0) for brand in stores.brand])

    def with_chains(self, stores: Stores, labels: np.ndarray, effect: np.ndarray) -> "Level":
        """Adds the chains that only other categories have."""
        errors = pd.Series(labels - self(stores, effect)).groupby(stores.brand)
        offsets = (errors.sum() / (errors.size() + BRAND_PRIOR)).drop("", errors="ignore")
        return replace(self, brands=offsets.to_dict() | self.brands)


def fit_level(
    stores: Stores,
    labels: np.ndarray,
    effect: np.ndarray | None = None,
    *,
    slope: float = 0.0,
    intercept: float | None = None,
) -> Level:
    """A ridge regression that outliers move little. Few stores leave it near the given terms."""
    effect = np.zeros(len(labels)) if effect is None else effect
    intercept = float(np.median(labels)) if intercept is None else intercept
    usual = np.ma.median(np.ma.masked_invalid(stores.traits), axis=0).filled(0)
    brands = np.unique(stores.brand[stores.brand != ""])
    design = np.column_stack(
        [
            np.ones(len(labels)),
            effect,
            np.nan_to_num(stores.traits - usual),
            stores.brand[:, None] == brands,
        ]
    )
    penalty = np.diag([0.5, SLOPE_PRIOR, *[0.5] * len(TRAITS), *[BRAND_PRIOR] * len(brands)])
    rest, weight = labels - intercept - slope * effect, np.ones(len(labels))
    for _ in range(8):  # Huber's loss, by reweighting
        terms = np.linalg.solve(design.T * weight @ design + penalty, design.T * weight @ rest)
        errors = np.abs(rest - design @ terms) + 1e-9
        weight = np.minimum(1, 1.5 * np.median(errors) / errors) if len(errors) else weight
    (shift, tilt), elasticities, offsets = np.split(terms, [2, 2 + len(TRAITS)])
    return Level(
        intercept + float(shift),
        max(slope + float(tilt), 0.1 * slope),
        dict(zip(brands.tolist(), offsets.tolist(), strict=True)),
        usual.tolist(),
        elasticities.tolist(),
    )
