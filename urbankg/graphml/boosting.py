"""Grows XGBoost's trees, on CUDA where there is a card."""

from collections.abc import Mapping
from typing import Any

import xgboost

from urbankg.device import best_device


def grow_trees(
    settings: Mapping[str, Any], data: xgboost.DMatrix, trees: int, **options: Any
) -> xgboost.Booster:
    """The booster predicts on the CPU, as predictions are few and start from host arrays."""
    booster = xgboost.train({**settings, "device": best_device().type}, data, trees, **options)
    booster.set_param({"device": "cpu"})
    return booster
