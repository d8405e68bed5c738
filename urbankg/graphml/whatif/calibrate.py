"""Fits a Huff model to stores' log visits, with weak priors that hold where visits say little."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from urbankg.graphml.whatif.market import Demand, Market

DEFAULT_DECAY = 400.0
DECAYS = 100.0 * 2 ** np.arange(6)
"""In metres. The search then looks between the best of these and its neighbours."""
DEFAULT_SIZE_EXPONENT = 0.5
SHRINKAGE = 3.0
"""A chain's attractiveness is estimated as if it had this many plain stores besides its own."""
PRIOR_SD = np.array([np.inf, 1.5, 2.0, 0.5])
"""Of the log scale, the log outside option, the daytime weight's logit and the size exponent."""
CLEARLY = 1.92
"""The gap in log likelihood that is significant at 5%."""
_NO_COMPETITION = 12.0
_TINY = 1e-12


@dataclass(frozen=True)
class Parameters:
    scale: float
    """Visits per unit of demand."""
    outside: float
    daytime_weight: float
    size_exponent: float
    chains: np.ndarray
    """Log attractiveness, for each of the market's brands."""

    def attraction(self, market: Market) -> np.ndarray:
        return np.exp(self.chains[market.chain] + self.size_exponent * market.log_size)


class Calibration:
    """The fit for one decay. Its vector holds the terms of `PRIOR_SD`, then one for each chain.

    At 0 it gives the defaults: the outside option pulls as hard as all the stores do around a
    typical store, and half of the demand is daytime activity.
    """

    def __init__(self, market: Market, decay: float) -> None:
        self.market, self.demand = market, Demand.of(market, decay)
        self.near = near = self.demand.nearness(market.xy)
        demand = self.demand.mixed(0.5)
        around = near @ demand + _TINY
        crowding = near @ (demand * near.sum(axis=0)) / around
        self._pull = max(_median(crowding), 0.1)
        level = np.exp(_median(market.labels[market.known]))
        self._scale = level / max(_median(around), _TINY)
        self._branded = market.brands >= 0
        self.defaults = np.zeros(len(PRIOR_SD) + len(market.brands))

    def parameters(self, x: np.ndarray) -> Parameters:
        outside = self._pull * np.exp(x[1])
        return Parameters(
            scale=float(self._scale * np.exp(x[0]) * (outside + self._pull)),
            outside=float(outside),
            daytime_weight=float(expit(x[2])) if len(self.market.others) else 0.0,
            size_exponent=float(DEFAULT_SIZE_EXPONENT + x[3]),
            chains=x[4:] * self._branded,
        )

    def fit(self, start: np.ndarray, *, competition: bool = True) -> tuple[float, np.ndarray]:
        """The least cost, in nats, and its vector."""
        market = self.market
        counts = np.bincount(market.chain, market.known, len(market.brands)) + SHRINKAGE
        units = np.sqrt(np.append(market.known.sum() * np.array([1, 0.01, 0.01, 0.3]), counts))
        bounds = np.tile([-8.0, 8.0], (len(units), 1))
        bounds[3] = -DEFAULT_SIZE_EXPONENT, 1.0
        sd = PRIOR_SD.copy()
        if not competition:
            bounds[1], sd[1] = _NO_COMPETITION, np.inf

        def scaled(z: np.ndarray) -> tuple[float, np.ndarray]:
            cost, gradient = self.cost(z / units, sd)
            return cost, gradient / units

        found = minimize(
            scaled,
            start.clip(*bounds.T) * units,
            jac=True,
            method="L-BFGS-B",
            bounds=bounds * units[:, None],
            options={"maxiter": 60, "ftol": 0.0, "gtol": 0.03},
        )
        return float(found.fun), found.x / units

    def cost(self, x: np.ndarray, sd: np.ndarray) -> tuple[float, np.ndarray]:
        """Minus the log posterior, with normal errors of unknown spread, and its gradient."""
        market, near, p = self.market, self.near, self.parameters(x)
        attraction = p.attraction(market)
        pull = p.outside + attraction @ near
        served = self.demand.mixed(p.daytime_weight) / pull
        drawn = near @ served + _TINY
        visits = p.scale * attraction * drawn
        error = np.where(market.known, np.log1p(visits) - market.labels, 0.0)
        count = market.known.sum()
        squares = error @ error + SHRINKAGE * p.chains @ p.chains + _TINY
        cost = count / 2 * np.log(squares) + ((x[:4] / sd) ** 2).sum() / 2

        by_log_visits = count / squares * error * visits / (1 + visits)
        by_demand = (by_log_visits / drawn) @ near / pull
        by_pull = -by_demand * served
        by_log_attraction = by_log_visits + attraction * (near @ by_pull)
        by_scale, weight = by_log_visits.sum(), p.daytime_weight
        shared = [
            by_scale,
            p.outside * (by_pull.sum() + by_scale / (p.outside + self._pull)),
            by_demand @ (self.demand.activity - self.demand.homes) * weight * (1 - weight),
            by_log_attraction @ market.log_size,
        ]
        chains = np.bincount(market.chain, by_log_attraction) * self._branded
        chains += count / squares * SHRINKAGE * p.chains
        return float(cost), np.append(shared + x[:4] / sd**2, chains)


def profile(market: Market) -> dict[float, tuple[float, np.ndarray]]:
    """The least cost and its vector at each decay tried."""
    fits: dict[float, tuple[float, np.ndarray]] = {}

    def attempt(decays: np.ndarray) -> float:
        for decay in decays[(decays >= DECAYS[0]) & (decays <= DECAYS[-1])].tolist():
            calibration = Calibration(market, decay)
            nearest = min(fits, key=lambda other: abs(np.log(other / decay)), default=None)
            fits[decay] = calibration.fit(fits[nearest][1] if nearest else calibration.defaults)
        return min(fits, key=lambda decay: fits[decay][0])

    best = attempt(DECAYS)
    for step in (2**0.5, 2**0.25):
        best = attempt(np.array([best / step, best * step]))
    return fits


def _median(values: np.ndarray) -> float:
    return float(np.median(values)) if len(values) else 0.0
