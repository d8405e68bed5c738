"""The best sites that keep their distance from each other."""

import numpy as np
from scipy.spatial import KDTree


def pick(xyz: np.ndarray, scores: np.ndarray, spacing: float, top: int | None) -> np.ndarray:
    """Positions, best first: each is the best that is at least `spacing` metres from those
    before."""
    tree, free, picks = KDTree(xyz), np.ones(len(xyz), bool), []
    for site in np.argsort(-scores, kind="stable"):
        if free[site]:
            picks.append(site)
            if len(picks) == top:
                break
            if spacing:
                free[tree.query_ball_point(xyz[site], spacing * (1 - 1e-9))] = False
    return np.array(picks, int)
