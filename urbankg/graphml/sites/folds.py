"""Folds that keep each block of the city whole, as neighbours read each other's visits."""

import numpy as np
import pandas as pd

from urbankg.graphml.graph import EARTH_RADIUS
from urbankg.graphml.sites.view import View


def spatial_folds(view: View, rows: np.ndarray, count: int, seed: int) -> np.ndarray:
    """Each place's fold.

    Blocks are 1 km across, or less in a town too small for that. Each fold gets its share of the
    category's stores, then of the other places.
    """
    nodes, is_store = view.graph.nodes.iloc[rows], view.is_store[rows]
    east, north = EARTH_RADIUS * np.radians(nodes[["longitude", "latitude"]].to_numpy().T)
    east *= np.cos(np.radians(nodes["latitude"].iloc[0]))
    counted = is_store | (is_store.sum() < 2 * count)
    for size in (1000, 500, 250, 100, 1):
        block = pd.factorize(east // size * 1e8 + north // size)[0]
        if len(set(block[counted])) >= 2 * count:
            break
    weight = np.bincount(block, 1 + is_store * len(rows) / max(is_store.sum(), 1))
    order = np.argsort(-weight * np.random.default_rng(seed).uniform(0.7, 1.3, len(weight)))
    load, fold = np.zeros(count), np.zeros(len(weight), int)
    for index in order:
        fold[index] = load.argmin()
        load[fold[index]] += weight[index]
    return fold[block]
