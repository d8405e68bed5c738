"""Ranks candidates under an analyst's constraints."""

from dataclasses import dataclass

import geopandas as gpd
import numpy as np
import pandas as pd

from urbankg.city.candidates import (
    Candidates,
    Rows,
    excluded,
    grid_candidates,
    read_candidates,
    with_scores,
)
from urbankg.errors import InputError
from urbankg.graphml.graph import on_sphere
from urbankg.graphml.sites.picks import pick
from urbankg.graphml.sites.predictor import Predictor, Store
from urbankg.progress import Progress


@dataclass(frozen=True)
class Search:
    """See `Sites.rank`."""

    shortlist: Rows | None
    grid: float | None
    exclude: Rows | None
    margin: float
    spacing: float
    top: int | None
    size_columns: list[str]
    """What the city's own sources call a store's size."""
    most: int

    def __post_init__(self) -> None:
        if self.shortlist is not None and self.grid is not None:
            raise InputError("Give either a shortlist or a grid, not both.")
        if not (0 <= self.margin < np.inf and 0 <= self.spacing < np.inf):
            raise InputError("The margin and the spacing are metres, from 0 up.")
        if self.margin and self.exclude is None:
            raise InputError("A margin is kept from exclusion zones. Name some to exclude.")
        if self.top is not None and self.top < 1:
            raise InputError("Ask for at least one site.")


def rank_sites(
    predictor: Predictor, search: Search, store: Store, hour: int | None, progress: Progress
) -> gpd.GeoDataFrame:
    cells, points, problems, notes = _candidates(predictor, search)
    if search.shortlist is not None and len(cells) > search.most:
        raise InputError(f"That is {len(cells):,} sites, and the limit is {search.most:,}.")
    if search.exclude is not None:
        banned, remarks = excluded(points, search.exclude, search.margin, predictor.map)
        notes += remarks
        problems = problems.mask(banned & problems.isna(), "in an exclusion zone")
        if problems.notna().all():
            raise InputError(
                "No site is left outside the exclusion zones. Check them, and the margin."
            )
    allowed, picking = points[problems.isna()], bool(search.spacing or search.top)
    if picking:
        of_regions = search.shortlist is None and search.grid is None
        score = predictor.scores_of_regions if of_regions else predictor.quick_scores
        quick = score(allowed, store, hour, progress)
        xyz = on_sphere(*allowed.loc[quick.index, ["longitude", "latitude"]].to_numpy().T)
        picks = quick.index[pick(xyz, quick.to_numpy(), search.spacing, search.top)]
    if search.shortlist is None:  # Nobody asked about the rest.
        cells = points = allowed = allowed.loc[picks] if picking else allowed
    scores = predictor.score(allowed, store, hour, progress).reindex(points.index)
    scores["problem"] = problems.reindex(points.index).fillna(scores["problem"])
    if picking and search.shortlist is not None:
        scores.insert(5, "pick", pd.Series(range(1, len(picks) + 1), picks, "Int64"))
    ranked = with_scores(cells, points[["longitude", "latitude"]], scores)
    if search.shortlist is None:
        ranked = ranked.sort_values("rank", kind="stable", ignore_index=True)
    ranked.attrs = {"notes": notes, **scores.attrs}
    return ranked


def _candidates(predictor: Predictor, search: Search) -> Candidates:
    if search.shortlist is not None:
        sized = "size" in predictor.card.elasticities
        return read_candidates(
            search.shortlist, predictor.map, search.size_columns if sized else None
        )
    if search.grid is not None:
        return grid_candidates(predictor.map, search.grid, search.most)
    return Candidates.at(predictor.regions[["longitude", "latitude"]])
