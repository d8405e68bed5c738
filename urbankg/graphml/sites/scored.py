"""The rows of a ranking."""

from typing import NamedTuple

import numpy as np
import pandas as pd


class Scored(NamedTuple):
    region_id: str | None = None
    score: float | None = None
    low: float | None = None
    high: float | None = None
    rank: int | None = None
    reasons: str | None = None
    comparable: str | None = None
    unusual: bool | None = None
    problem: str | None = None


_TYPES = dict.fromkeys(Scored._fields, "str") | dict.fromkeys(["score", "low", "high"], "float64")
_TYPES |= {"rank": "Int64", "unusual": "boolean"}


def ranked(sites: list[Scored]) -> list[Scored]:
    """Equal scores share the better rank."""
    costs = -np.array([site.score for site in sites], float)
    ranks = (np.searchsorted(np.sort(costs), costs) + 1).tolist()
    return [s if s.problem else s._replace(rank=rank) for s, rank in zip(sites, ranks, strict=True)]


def as_table(sites: list[Scored], index: pd.Index) -> pd.DataFrame:
    return pd.DataFrame(sites, index).astype(_TYPES)
