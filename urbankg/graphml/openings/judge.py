"""An openings model set to work on a graph, which may be later than the one that fitted it."""

from dataclasses import replace

import numpy as np
import pandas as pd
import xgboost
from numpy.typing import ArrayLike
from scipy.special import logsumexp

from urbankg.graphml.graph import Roots
from urbankg.graphml.openings.columns import COLUMNS
from urbankg.graphml.openings.features import Features
from urbankg.graphml.openings.model import OpeningsModel, context_values
from urbankg.graphml.openings.places import Places
from urbankg.graphml.openings.spots import Spots
from urbankg.graphml.openings.terms import Narrator
from urbankg.graphml.scale import Scale
from urbankg.graphml.sites.judge import Verdicts
from urbankg.graphml.sites.view import View
from urbankg.regions import RegionMap

SCALE_STORES = 2_000


class OpeningsJudge:
    """Roots come from `view.sites`. The first of each brand costs a pass over the whole city."""

    def __init__(self, model: OpeningsModel, view: View, regions: RegionMap) -> None:
        places = Places(view.graph)
        self._model, self._cells = model, Spots.grid(view, regions).roots
        self._features = Features(places, context_values(view.graph, model.context), places.mask)
        self._averages: dict[int, float] = {}
        stores = self._features(view.stores(np.flatnonzero(view.is_store)[:SCALE_STORES]))
        of_site = [column.whose != "brand" for column in COLUMNS] + [True] * len(model.context)
        self._scale = Scale.fit(stores, np.array(of_site))
        gains = model.booster.get_score(importance_type="total_gain")
        self._importance = np.array([gains.get(f"f{n}", 0) for n in range(len(of_site))]) ** 0.25

    def logs(self, roots: Roots, size: ArrayLike | None = None) -> np.ndarray:
        """The log of how many times as likely an opening is there as on the average spot."""
        brands, brand = np.unique(roots.brand, return_inverse=True)
        averages = np.array([self._average(int(row)) for row in brands])
        return self._model.utilities(self._features, roots) - averages[brand]

    def verdicts(self, roots: Roots, size: ArrayLike | None, reasons: int) -> Verdicts:
        """By TreeSHAP, for roots of one brand.

        The baseline holds what no topic does: the trees' mean, and the size of brand and category.
        """
        table, booster = self._features(roots), self._model.booster
        parts = booster.predict(xgboost.DMatrix(table), pred_contribs=True)[:, :-1].astype(float)
        narrator = Narrator(self._features, self._model.context, roots)
        logs = booster.inplace_predict(table).astype(float) - self._average(int(roots.brand[0]))
        return Verdicts(
            logs,
            np.full((len(roots), 2), np.nan),
            logs - parts[:, pd.notna(np.array(narrator.topics, object))].sum(axis=1),
            np.zeros(len(roots)),
            narrator.terms(table, parts, reasons),
            self._scale(table) * self._importance,
        )

    def explained(self, root: Roots, size: ArrayLike, reasons: int) -> tuple[Verdicts, None]:
        return self.verdicts(root, size, reasons), None

    def surroundings(self, roots: Roots) -> np.ndarray:
        return self._scale(self._features(roots)) * self._importance

    def _average(self, brand: int) -> float:
        if brand not in self._averages:
            cells = replace(self._cells, brand=np.full(len(self._cells), brand))
            utilities = self._model.utilities(self._features, cells)
            self._averages[brand] = float(logsumexp(utilities) - np.log(len(cells)))
        return self._averages[brand]
