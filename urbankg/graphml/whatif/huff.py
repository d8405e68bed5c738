"""Huff's model of store choice, with an outside option.

    P(i goes to j) = A_j f(d_ij) / (O + sum_k A_k f(d_ik)),    f(d) = exp(-d / decay)

Distances are straight lines. A store's attractiveness A comes from its chain and its size.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.stats import spearmanr

from urbankg.graphml.graph import Roots
from urbankg.graphml.sites.view import View
from urbankg.graphml.whatif.calibrate import (
    CLEARLY,
    DECAYS,
    DEFAULT_DECAY,
    SHRINKAGE,
    Calibration,
    profile,
)
from urbankg.graphml.whatif.market import CHUNK, Market
from urbankg.graphml.whatif.residents import Residents
from urbankg.graphml.whatif.results import HuffFit

MIN_STORES = 20
"""With known visits. Fewer get the defaults."""
WEAK_R2 = 0.1


@dataclass(frozen=True)
class Entry:
    """What one newcomer does to a market. The arrays are over the market's stores."""

    visits: float
    taken: np.ndarray
    """The share of the newcomer's visits that each store would otherwise have had."""
    before: np.ndarray
    """Each store's visits without the newcomer, by the model."""


class Huff:
    def __init__(
        self,
        view: View,
        calibration: Calibration,
        x: np.ndarray,
        decay_range: list[float] | None = None,
        competition_found: bool = False,
    ) -> None:
        self.market, self.fitted = calibration.market, decay_range is not None
        self._view, self._decay_range, self._competition = view, decay_range, competition_found
        self._demand, self._near = calibration.demand, calibration.near
        self._p = p = calibration.parameters(x)
        self._attraction = p.attraction(self.market)
        self._pull = p.outside + self._attraction @ self._near
        self._wanted = p.scale * self._demand.mixed(p.daytime_weight)
        self._visits = self._attraction * (self._near @ (self._wanted / self._pull))

    @classmethod
    def fit(cls, view: View) -> "Huff":
        """To the known visits of the view's stores; with too few of them, the defaults."""
        market = Market(view, Residents.of(view.graph))
        labels = market.labels[market.known]
        if len(labels) < MIN_STORES or not np.ptp(labels):
            calibration = Calibration(market, DEFAULT_DECAY)
            return cls(view, calibration, calibration.defaults)
        fits = profile(market)
        decay = min(fits, key=lambda decay: fits[decay][0])
        cost, x = fits[decay]
        close = [other for other in fits if fits[other][0] <= cost + CLEARLY]
        calibration = Calibration(market, decay)
        alone, _ = calibration.fit(x, competition=False)
        return cls(view, calibration, x, [min(close), max(close)], alone > cost + CLEARLY)

    def log_visits(self, roots: Roots) -> np.ndarray:
        """log(1 + visits) of each root as the only newcomer, without the places hidden from it."""
        parts = [self._alone(roots[start : start + CHUNK]) for start in range(0, len(roots), CHUNK)]
        return np.log1p(np.concatenate([np.zeros(0), *parts]))

    def enter(self, root: Roots) -> Entry:
        """One newcomer among all the places there are, even those on its own spot."""
        near = self._demand.nearness(self.market.plane(root.xyz)).toarray()[0]
        pull = near * self._newcomers(root.brand, sparse.csr_array((1, len(self._visits))))
        won = self._wanted * pull / (self._pull + pull)
        taken = self._attraction * (self._near @ (won / self._pull))
        return Entry(float(won.sum()), taken / (won.sum() or 1.0), self._visits)

    @cached_property
    def summary(self) -> HuffFit:
        market, p = self.market, self._p
        r2 = spearman = None
        if self.fitted:
            labels = market.labels[market.known]
            guesses = self.log_visits(self._view.stores(market.stores[market.known]))
            r2 = float(1 - np.mean((guesses - labels) ** 2) / labels.var())
            spearman = float(spearmanr(guesses, labels).statistic) if np.ptp(guesses) else 0.0
        return HuffFit(
            fitted=self.fitted,
            stores=int(market.known.sum()),
            decay_metres=self._demand.decay,
            decay_range=self._decay_range,
            outside_option=p.outside,
            unserved=float(1 - self._visits.sum() / (self._wanted.sum() or 1.0)),
            competition_found=self._competition,
            daytime_weight=p.daytime_weight,
            size_exponent=p.size_exponent if market.log_size.any() else None,
            r2=r2,
            spearman=spearman,
        )

    @property
    def notes(self) -> list[str]:
        """What a reader should know before trusting the estimates."""
        fit = self.summary
        if fit.decay_range is None or fit.r2 is None:
            return [
                f"The shares rest on defaults, as a fit needs {MIN_STORES} stores with known and "
                f"differing visits: pull falls by a factor of e every {DEFAULT_DECAY:.0f} m, and "
                "about half of a typical store's custom would otherwise go to no store."
            ]
        notes, (low, high) = [], fit.decay_range
        if low <= DECAYS[0] or high >= DECAYS[-1] or high > 3 * low:
            fits = f"{low:.0f} m fits best" if low == high else f"{low:.0f} to {high:.0f} m all fit"
            notes.append(
                f"The distance decay is poorly identified: {fits}, in a search from "
                f"{DECAYS[0]:.0f} to {DECAYS[-1]:.0f} m."
            )
        if not fit.competition_found:
            notes.append(
                "The visits show no clear sign that these stores take custom from each other, so "
                "the share taken from them rests largely on a prior. Competition can hide where "
                "stores cluster on demand that the data does not show."
            )
        if fit.r2 < WEAK_R2:
            notes.append(
                f"The Huff model explains little of the stores' visits (R² {fit.r2:.2f}), so take "
                "its shares as rough."
            )
        return notes

    def _alone(self, roots: Roots) -> np.ndarray:
        market, p = self.market, self._p
        stores, others = roots.hidden[:, market.stores], roots.hidden[:, market.others]
        gone = p.scale * p.daytime_weight * market.activity
        gone = sparse.csr_array(
            (gone, (np.arange(len(gone)), self._demand.cell_of)), shape=(len(gone), len(self._pull))
        )
        near = self._demand.nearness(market.plane(roots.xyz))
        near.sort_indices()
        root, cell = near.nonzero()
        if not len(root):
            return np.zeros(len(roots))
        wanted = self._wanted[cell] - _entries(others @ gone, root, cell)
        rest = self._pull[cell] - _entries((stores * self._attraction) @ self._near, root, cell)
        pull = near.data * self._newcomers(roots.brand, stores)[root]
        return np.bincount(root, wanted.clip(min=0) * pull / (rest + pull), len(roots))

    def _newcomers(self, brand: np.ndarray, hidden: sparse.csr_array) -> np.ndarray:
        """Each newcomer's attractiveness, by those of its chain's stores that are not `hidden`."""
        market, p = self.market, self._p
        brands = market.brands[market.chain]
        sisters = (brand[:, None] == brands) & (brands >= 0)
        seen = sisters & (hidden.toarray() == 0)
        size = seen @ market.log_size / seen.sum(axis=1).clip(min=1)
        if not self.fitted:
            return np.exp(p.size_exponent * size)
        lift = np.nan_to_num(market.labels - np.log1p(self._visits) + p.chains[market.chain])
        chain = seen @ lift / ((seen & market.known).sum(axis=1) + SHRINKAGE)
        return np.exp(chain + p.size_exponent * size)


def _entries(matrix: sparse.csr_array, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Sorted indices turn each look-up into a binary search."""
    matrix = matrix.tocsr()
    matrix.sum_duplicates()
    return matrix[rows, columns]
