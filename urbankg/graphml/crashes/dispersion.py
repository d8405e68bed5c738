"""How much more counts of crashes vary than chance would have them."""

import numpy as np
import scipy


def overdispersion(observed: np.ndarray, predicted: np.ndarray) -> float:
    """The k of a negative binomial whose variance is mean + k * mean², by maximum likelihood."""

    def cost(log_k: float) -> float:
        k = np.exp(log_k)
        return -scipy.stats.nbinom.logpmf(observed, 1 / k, 1 / (1 + k * predicted)).sum()

    return float(np.exp(scipy.optimize.minimize_scalar(cost, bounds=(-7, 5)).x))
