"""Checks on a model beyond its ranking: its explanations, and its hours."""

from dataclasses import replace

import numpy as np
import pandas as pd

from urbankg.graphml.graph import links
from urbankg.graphml.reasons import FindPaths, reason_for
from urbankg.graphml.sites.evaluation.splits import Split
from urbankg.graphml.sites.explain import scope_of
from urbankg.graphml.sites.hours import Hours
from urbankg.graphml.sites.judge import SiteJudge
from urbankg.graphml.sites.model import SiteModel
from urbankg.graphml.vocabulary import RADII, located_kinds

TOP_REASONS, DRAWS = 3, 5
EVENING = 20


def deletions(split: Split, model: SiteModel, find: FindPaths, sites: int) -> pd.DataFrame:
    """How far log predictions move when the paths shown for a site's top reasons are deleted.

    A path is deleted by hiding the place, station or other thing that it reaches. `random` hides as
    many things of each kind, drawn from those that the model reads around the site.
    """
    view, rng = split.view, np.random.default_rng(0)
    graph, judge, moves = view.graph, SiteJudge(model, view), []
    for site in rng.permutation(len(split.roots))[:sites]:
        root, store = split.roots[site : site + 1], split.stores.iloc[[site]]
        scope = scope_of(view, root, *store[["longitude", "latitude"]].iloc[0].tolist())
        (terms,) = judge.verdicts(root, store["size"], TOP_REASONS).terms
        paths = [path for term in terms for path in reason_for(graph, term, scope, find).paths]
        shown = np.unique([graph.row[node.uid] for path in paths for node in path.nodes]).astype(
            int
        )
        hidden: list[list[int]] = [[] for _ in range(2 + DRAWS)]
        for kind in located_kinds(graph):
            top = shown[graph.kind[shown] == kind]
            pool = np.union1d(graph.near(root, kind, RADII[-1])[1], top)
            for nodes, chosen in zip(
                hidden[1:],
                [top, *(rng.choice(pool, len(top), False) for _ in range(DRAWS))],
                strict=True,
            ):
                nodes.extend(chosen)
        copies = root[np.zeros(len(hidden), int)]
        copy = np.repeat(np.arange(len(hidden)), list(map(len, hidden)))
        deleted = links(copy, np.concatenate(hidden).astype(int), copies.hidden.shape)
        logs = judge.logs(replace(copies, hidden=copies.hidden + deleted), store["size"].item())
        top_move, *random_moves = np.abs(logs[1:] - logs[0])
        moves.append({"paths": len(hidden[1]), "top": top_move, "random": np.mean(random_moves)})
    return pd.DataFrame(moves)


def by_hour(split: Split, logs: np.ndarray) -> pd.DataFrame:
    """For each tested store whose visits have times: how its hours were foreseen."""
    timed = split.stores["hours"].notna().to_numpy()
    hours = Hours.of(split.view) if timed.any() and split.view.target == "visits" else None
    if not hours:
        return pd.DataFrame()
    counts, shares = np.stack(split.stores["hours"][timed].tolist()), hours(split.roots[timed])
    columns = {
        "visits": counts.sum(axis=1),
        "loss": -(counts * np.log(shares)).sum(axis=1),
        "category_loss": -counts @ np.log(hours.usual(np.array([split.view.category]))[0]),
        "evening": counts[:, EVENING],
        "by_hour": np.expm1(logs[timed]) * shares[:, EVENING],
        "all_day": logs[timed],
    }
    return pd.DataFrame(columns)
