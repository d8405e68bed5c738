"""An openings model set to work on a graph, which may be later than the one that fitted it."""

from dataclasses import replace

import numpy as np
import xgboost
from scipy.special import logsumexp

from urbankg.graphml.graph import Roots
from urbankg.graphml.openings.features import Features
from urbankg.graphml.openings.model import OpeningsModel, context_values
from urbankg.graphml.openings.places import Places
from urbankg.graphml.openings.spots import Spots
from urbankg.graphml.openings.terms import Narrator, Term
from urbankg.graphml.sites.view import View
from urbankg.regions import RegionMap


class Openings:
    """Roots come from `view.sites`. The first of each brand costs a pass over the whole city."""

    def __init__(self, model: OpeningsModel, view: View, regions: RegionMap) -> None:
        places = Places(view.graph)
        self._model, self._cells = model, Spots.grid(view, regions).roots
        self._features = Features(places, context_values(view.graph, model.context), places.mask)
        self._averages: dict[int, float] = {}

    def log_scores(self, roots: Roots) -> np.ndarray:
        """The log of how many times as likely an opening is there as on the average spot."""
        brands, brand = np.unique(roots.brand, return_inverse=True)
        averages = np.array([self._average(int(row)) for row in brands])
        return self._model.utilities(self._features, roots) - averages[brand]

    def evidence(self, root: Roots) -> tuple[float, list[Term]]:
        """A baseline, and a term for each topic by TreeSHAP. They add up to the log score.

        The baseline holds what no topic does: the trees' mean, and the size of brand and category.
        """
        table, booster = self._features(root), self._model.booster
        parts = booster.predict(xgboost.DMatrix(table), pred_contribs=True)[0].astype(float)
        terms = Narrator(self._features, root).terms(self._model.context, table[0], parts)
        log_score = float(booster.inplace_predict(table)[0]) - self._average(int(root.brand[0]))
        return log_score - sum(term.contribution for term in terms), terms

    def _average(self, brand: int) -> float:
        if brand not in self._averages:
            cells = replace(self._cells, brand=np.full(len(self._cells), brand))
            utilities = self._model.utilities(self._features, cells)
            self._averages[brand] = float(logsumexp(utilities) - np.log(len(cells)))
        return self._averages[brand]
