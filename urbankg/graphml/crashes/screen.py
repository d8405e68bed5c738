"""Ranks road segments and junctions by the crashes to expect on them."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from urbankg.errors import InputError, suggest
from urbankg.graphml.crashes.bayes import expect, predict, severity_shares
from urbankg.graphml.crashes.dispersion import overdispersion
from urbankg.graphml.crashes.history import SEVERITIES, severities
from urbankg.graphml.crashes.roads import RoadSites

WEIGHTS = dict(zip(SEVERITIES, (30.0, 15.0, 5.0, 1.0), strict=True))
LEAST_METRES = 25.0
"""A shorter segment is ranked as if it were this long, or every stub at a corner would lead."""
ORDERS = ("expected", "excess")


@dataclass(frozen=True)
class Priorities:
    weights: Mapping[str, float] = field(default_factory=dict)
    """The cost of one crash of each severity. The defaults hold only if none is given."""
    by: str = "expected"

    def __post_init__(self) -> None:
        if self.by not in ORDERS:
            raise InputError(f"Cannot rank by {self.by!r}. {suggest(self.by, ORDERS)}")
        for name in set(self.weights) - set(SEVERITIES):
            raise InputError(f"There is no severity {name!r}. {suggest(name, SEVERITIES)}")
        if self.weights and not (
            all(0 <= w < np.inf for w in self.weights.values()) and any(self.weights.values())
        ):
            raise InputError("Weights are numbers from 0 up, and one must be above 0.")

    def costs(self, present: list[str]) -> np.ndarray:
        weights = self.weights or WEIGHTS
        if missing := [name for name in present if name not in weights]:
            raise InputError(
                f"Give a weight for every severity that the crashes have: {', '.join(present)}. "
                f"There is none for {missing[0]}."
            )
        return np.array([weights[name] for name in present], float)


def screen_sites(
    sites: RoadSites,
    crashes: pd.DataFrame,
    chosen: np.ndarray,
    years: float,
    priorities: Priorities,
) -> pd.DataFrame:
    """A row for each site, in the graph's order. All but the `observed` counts are for a year.

    The `chosen` crashes are screened. A site's others only help to predict them.
    """
    graph, where = sites.graph, crashes["road" if sites.kind == "RoadSegment" else "junction"]
    severity = severities(crashes)[0]
    counts = np.column_stack(
        [sites.counts(where[chosen & (severity == s)]) for s in range(len(SEVERITIES))]
    )
    present = [name for name, total in zip(SEVERITIES, counts.sum(axis=0), strict=True) if total]
    counts, costs = counts[:, counts.any(axis=0)], priorities.costs(present)
    observed, others = counts.sum(axis=1), sites.counts(where[~chosen])
    features = np.column_stack([sites.features(observed), others])
    predicted = predict(features, observed, sites.exposure, graph.xyz[sites.rows])
    expected = expect(observed, predicted, k := overdispersion(observed, predicted))
    road_class = graph.target("HAS_ROAD_CLASS")[sites.rows]
    usual, own = severity_shares(counts, road_class)

    nodes = graph.nodes.iloc[sites.rows].reset_index(drop=True)
    table = nodes[["uid"]].assign(name=sites.names())
    length = np.ones(len(table))
    if sites.kind == "RoadSegment":
        table["road_class"] = graph.names[road_class]
        table["metres"], length = nodes["value"], sites.exposure.clip(min=LEAST_METRES)
        if nodes["volume"].notna().any():
            table["volume"] = nodes["volume"]
    table = table.assign(
        observed=observed,
        predicted=predicted / years,
        expected=expected / years,
        excess=(expected - predicted) / years,
        **{f"observed_{name}": counts[:, n] for n, name in enumerate(present)},
        **{f"expected_{name}": expected * own[:, n] / years for n, name in enumerate(present)},
        expected_cost=expected * (own @ costs) / years,
        excess_cost=(expected * (own @ costs) - predicted * (usual @ costs)) / years,
    )
    order = table[f"{priorities.by}_cost"] / length
    table.insert(0, "rank", order.rank(ascending=False, method="first").astype(int))
    table.attrs = {"overdispersion": k, "weights": dict(zip(present, costs.tolist(), strict=True))}
    return table


def capture(
    scores: np.ndarray, metres: np.ndarray, later: np.ndarray, shares: np.ndarray
) -> np.ndarray:
    """The share of `later` crashes on each best share of the road length. Ties count in part."""
    ties = pd.DataFrame({"metres": metres, "later": later}).groupby(-np.asarray(scores)).sum()
    length, caught = (np.append(0, ties[name].cumsum() / ties[name].sum()) for name in ties)
    return np.interp(shares, length, caught)


def backtest(
    segments: pd.DataFrame, later: np.ndarray, shares: np.ndarray
) -> dict[str, np.ndarray]:
    """Capture by expected crashes, and by past ones in the best of three usual ways."""
    metres, observed = segments["metres"].to_numpy().clip(min=0.1), segments["observed"].to_numpy()
    floored = metres.clip(min=LEAST_METRES)
    past = [capture(observed / per, metres, later, shares) for per in (1, metres, floored)]
    return {
        "expected": capture(segments["expected"].to_numpy() / floored, metres, later, shares),
        "past": np.max(past, axis=0),
    }
