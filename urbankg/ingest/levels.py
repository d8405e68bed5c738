"""Turns numbers into level nodes."""

from itertools import pairwise

import numpy as np
import pandas as pd

from urbankg.ingest.load import DERIVED
from urbankg.ontology.facts import Facts

_GRADES = {
    1: ["medium"],
    2: ["low", "high"],
    3: ["low", "medium", "high"],
    4: ["very low", "low", "high", "very high"],
    5: ["very low", "low", "medium", "high", "very high"],
}


class Levels:
    """Levels of one class. A value belongs to the last level whose `lower` it reaches."""

    def __init__(self, cls: str, lower: np.ndarray, names: list[str]) -> None:
        self._cls = cls
        self._table = pd.DataFrame(
            {
                "uid": [f"level:{name.replace(' ', '-')}" for name in names],
                "name": names,
                "rank": np.arange(1, len(names) + 1),
                "lower": lower.astype("float64"),
                "upper": np.append(lower[1:], np.nan),
            }
        )

    @classmethod
    def fifths(cls, name: str, noun: str, values: pd.Series) -> "Levels":
        """Five levels with as many values each, or fewer where values tie."""
        known = values.dropna() if values.notna().any() else [0]
        lower = np.unique(np.quantile(known, np.arange(5) / 5, method="higher"))
        return cls(name, np.append(0, lower[1:]), [f"{g} {noun}" for g in _GRADES[len(lower)]])

    @classmethod
    def classes(cls, name: str, noun: str, cuts: list[float]) -> "Levels":
        """A level for each class, where a value on a cut is in the lower one."""
        lower = np.append(min(0, cuts[0]), np.nextafter(cuts, np.inf))
        return cls(name, lower, [f"{grade} {noun}" for grade in _GRADES[len(lower)]])

    @classmethod
    def visits(cls) -> "Levels":
        """A fixed scale of 3, 10, 30, 100 and so on.

        Visits are what the site model predicts. Quantiles would let a held-out store, or a store's
        own count, move the levels of its neighbours.
        """
        lower = np.array([0, *[step * 10**power for power in range(10) for step in (3, 10)]])
        names = [f"{low} to {high - 1} visits" for low, high in pairwise(lower)]
        return cls("VisitLevel", lower, [*names, f"{lower[-1]} or more visits"])

    def link(self, facts: Facts, uids: pd.Series, relation: str, values: pd.Series) -> None:
        """Join each uid that has a value to its level, and add the levels used."""
        ranks = np.searchsorted(self._table["lower"], values.fillna(0), side="right")
        self.link_ranks(
            facts, uids, relation, pd.Series(ranks.clip(min=1)).where(values.notna().to_numpy())
        )

    def link_ranks(self, facts: Facts, uids: pd.Series, relation: str, ranks: pd.Series) -> None:
        facts.link(uids, relation, ranks.astype(float).map(self._table.set_index("rank")["uid"]))
        used = self._table["uid"].isin(facts.edges[relation]["end"])
        facts.add(
            self._cls,
            DERIVED,
            self._table[used & ~self._table["uid"].isin(facts.of(self._cls)["uid"])],
        )
