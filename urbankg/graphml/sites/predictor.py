"""A trained model set to work on a snapshot, which may be later than the one that trained it."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from urbankg.errors import InputError, NotReadyError, suggest
from urbankg.graphml.graph import Roots
from urbankg.graphml.openings.judge import OpeningsJudge
from urbankg.graphml.openings.model import OpeningsModel
from urbankg.graphml.reasons import FindPaths, WeightedNode, path_node, reasons_for
from urbankg.graphml.sites.explain import scope_of
from urbankg.graphml.sites.features import CHUNK
from urbankg.graphml.sites.hours import MIN_VISITS, Hours
from urbankg.graphml.sites.judge import Judge, SiteJudge, following
from urbankg.graphml.sites.points import Points
from urbankg.graphml.sites.results import Explanation, NetworkTerm
from urbankg.graphml.sites.scored import Scored, as_table, ranked
from urbankg.graphml.sites.similar import Comparables
from urbankg.graphml.sites.trained import Trained, region_map
from urbankg.graphml.sites.view import View, find_node
from urbankg.graphml.snapshot import Snapshot
from urbankg.graphml.whatif.opening import WhatIf
from urbankg.graphml.whatif.results import Opening
from urbankg.progress import Progress, silent

REASONS = 3
"""In each row of a ranking."""


class Store(NamedTuple):
    """What is known of the new store."""

    brand: str | None = None
    size: float | None = None


class Predictor:
    """A table of points has `longitude` and `latitude`, and may have a `size`."""

    def __init__(self, trained: Trained, snapshot: Snapshot) -> None:
        self.card = card = trained.card
        if card.regions != snapshot.regions_digest:
            raise NotReadyError(
                f"The regions were redrawn after the {card.category!r} model was trained. "
                "Train it again with `urbankg sites train`."
            )
        self._stores, self.snapshot = trained.stores, snapshot
        self._view = view = View(snapshot, card.category, card.holdout_brand, card.target)
        self.regions, self.map = (
            view.graph.nodes.iloc[view.graph.members("Region")],
            region_map(snapshot),
        )
        self._judge: Judge
        if isinstance(model := trained.model, OpeningsModel):
            self._judge = OpeningsJudge(model, view, self.map)
        else:
            is_later = snapshot.load != card.snapshot
            self._judge = SiteJudge(
                following(model, view, card.median_error) if is_later else model, view
            )

    @property
    def region_scores(self) -> pd.Series:
        scores = self._plain_scores.set_axis(self.regions["name"][self._plain_scores.index])
        scores.attrs["meaning"] = self.card.meaning
        return scores

    @cached_property
    def _plain_scores(self) -> pd.Series:
        return self.quick_scores(self.regions[["longitude", "latitude"]], Store(), None, silent)

    def scores_of_regions(
        self, points: pd.DataFrame, store: Store, hour: int | None, progress: Progress
    ) -> pd.Series:
        """As `quick_scores`, for rows of `regions`. The usual store's are worked out once."""
        if store != Store() or hour is not None:
            return self.quick_scores(points, store, hour, progress)
        return self._plain_scores.reindex(points.index).dropna()

    def quick_scores(
        self, points: pd.DataFrame, store: Store, hour: int | None, progress: Progress
    ) -> pd.Series:
        """The `score` alone, for the points that are in the city."""
        scores = []
        for rows, roots, size in self._chunks(Points.of(points), store, "Scoring sites", progress):
            amounts = self._amounts(self._judge.logs(roots, size)) * self._share(roots, hour)
            scores.append(pd.Series(amounts, points.index[rows]))
        return pd.concat(scores)

    def score(
        self, points: pd.DataFrame, store: Store, hour: int | None, progress: Progress
    ) -> pd.DataFrame:
        """`scored`, as a table."""
        scores = as_table(self.scored(Points.of(points), store, hour, progress), points.index)
        scores.attrs = self.about(hour)
        return scores

    def scored(
        self, points: Points, store: Store, hour: int | None, progress: Progress
    ) -> list[Scored]:
        """All that a ranking says of each point, or else a `problem`."""
        sites = [
            Scored(problem="no coordinates" if b else "outside the city") for b in points.blank
        ]
        for rows, roots, size in self._chunks(points, store, "Explaining sites", progress):
            for row, site in zip(rows, self._describe(roots, size, hour), strict=True):
                sites[row] = site
        return ranked(sites)

    def about(self, hour: int | None) -> dict[str, Any]:
        when = "" if hour is None else f" from {hour}:00 to {hour + 1}:00"
        return {"meaning": self.card.meaning + when, "holdout_brand": self.card.holdout_brand}

    def explain(
        self, point: Points, store: Store, reasons: int, find: FindPaths, simulated: bool
    ) -> Explanation:
        ((_, root, size),), graph = self._chunks(point, store), self._view.graph
        longitude, latitude = point.longitude.item(), point.latitude.item()
        scope = scope_of(self._view, root, longitude, latitude)
        verdict, inside = self._judge.explained(root, size, reasons)
        (terms,) = verdict.terms
        found = reasons_for(graph, terms + (inside.terms if inside else []), scope, find)
        listed = found[: len(terms)]
        network = inside and NetworkTerm(
            float(verdict.network[0]),
            found[len(terms) :],
            [WeightedNode(path_node(graph, row), weight) for row, weight in inside.nodes],
        )
        score, (low, high) = float(self._amounts(verdict.logs)[0]), self._amounts(verdict.bounds)[0]
        (comparable,), (unusual,) = self._compare(verdict.surroundings, size)
        told = verdict.baseline[0] + verdict.network[0] + sum(r.contribution for r in listed)
        return Explanation(
            category=self.card.category,
            target=self.card.target,
            meaning=self.card.meaning,
            brand=store.brand,
            holdout_brand=self.card.holdout_brand,
            simulated=simulated,
            longitude=longitude,
            latitude=latitude,
            region_id=graph.names[root.region[0]],
            score=score,
            low=_known(low),
            high=_known(high),
            hours=(score * self._hours(root)[0]).tolist() if self._hours else None,
            comparable=comparable,
            unusual=bool(unusual),
            log_score=float(verdict.logs[0]),
            baseline=float(verdict.baseline[0]),
            reasons=listed,
            network=network,
            other=float(verdict.logs[0] - told),
            left_out=[path_node(graph, row) for row in root.hidden.indices],
        )

    def what_if(self, point: Points, store: Store, minutes: float) -> Opening:
        ((_, root, size),), (view, what_if) = self._chunks(point, store), self._market
        is_amount = self.card.target != "openings"
        expected = float(self._amounts(self._judge.logs(root, size))[0]) if is_amount else None
        region = np.array([view.graph.row[self._view.graph.uid[root.region[0]]]])
        site = view.at(point.longitude, point.latitude, region, store.brand)
        longitude, latitude = point.longitude.item(), point.latitude.item()
        return what_if.at(site, longitude, latitude, minutes=minutes, expected=expected)

    def stores(self, brand: str | None) -> pd.DataFrame:
        if self._stores.empty:
            raise InputError(
                f"The {self.card.category!r} model saw no store's visits or sales, so it has none "
                "to compare with their sites."
            )
        if not brand:
            return self._stores.copy()
        graph, known = self._view.graph, self._stores["brand"]
        name = graph.names[find_node(graph.nodes, "Brand", brand)]
        if not (known == name).any():
            advice = suggest(name, known.dropna())
            raise InputError(f"The model learnt from no store of {name!r}. {advice}")
        return self._stores[known == name].reset_index(drop=True)

    def _chunks(
        self, points: Points, store: Store, stage: str = "", progress: Progress = silent
    ) -> Iterator[tuple[np.ndarray, Roots, np.ndarray]]:
        """The points that are in the city: their positions, their roots and their sizes."""
        if store.size is not None:
            if "size" not in self.card.elasticities:
                raise InputError("This model does not allow for size, as its stores have none.")
            if not 0 < store.size < np.inf:
                raise InputError(f"A size of {store.size:g} is impossible. Give one above 0.")
            points = points._replace(size=np.where(np.isnan(points.size), store.size, points.size))
        found, regions = points.locate(self.map), self._view.graph.members("Region")
        inside = np.flatnonzero(found >= 0)
        for start in range(0, len(inside), CHUNK):
            rows = inside[start : start + CHUNK]
            longitude, latitude, size = points.take(rows)
            brand = self._seen(store.brand)
            yield rows, self._view.at(longitude, latitude, regions[found[rows]], brand), size
            if len(inside) > CHUNK:
                progress(stage, start + len(rows), len(inside))

    def _describe(self, roots: Roots, size: np.ndarray, hour: int | None) -> list[Scored]:
        verdicts = self._judge.verdicts(roots, size, REASONS)
        score, bounds = self._amounts(verdicts.logs), self._amounts(verdicts.bounds)
        reasons = [
            [f"{term.sentence} (x{np.exp(term.contribution):.2f})" for term in terms]
            for terms in verdicts.terms
        ]
        if hour is not None:
            shares = self._share(roots, hour)
            score = score * shares
            bounds = self._amounts(np.log1p(score)[:, None] + self._hour_ranges[:, hour])
            for texts, share in zip(reasons, shares, strict=True):
                texts.append(
                    f"{share:.1%} of the day's visits come from {hour}:00 to {hour + 1}:00"
                )
        comparable, unusual = self._compare(verdicts.surroundings, size)
        return [
            Scored(
                self._view.graph.names[region],
                float(score[n]),
                _known(bounds[n, 0]),
                _known(bounds[n, 1]),
                reasons="; ".join(reasons[n]),
                comparable="; ".join(map(str, comparable[n])),
                unusual=bool(unusual[n]),
            )
            for n, region in enumerate(roots.region)
        ]

    def _amounts(self, logs: np.ndarray) -> np.ndarray:
        return np.exp(logs) if self.card.target == "openings" else np.expm1(logs).clip(min=0)

    def _seen(self, brand: str | None) -> str | None:
        """A held-out brand is scored as the newcomer that it is to this model."""
        holdout = self._view.holdout
        return None if holdout and brand and holdout.is_called(brand) else brand

    @cached_property
    def _compare(self) -> Comparables:
        return Comparables(self._view, self._judge.surroundings)

    def _share(self, roots: Roots, hour: int | None) -> np.ndarray:
        if hour is None:
            return np.ones(len(roots))
        if not 0 <= hour <= 23:
            raise InputError(f"There is no hour {hour}. Give one from 0 to 23.")
        if not self._hours:
            raise InputError(
                f"Scores by the hour need a model of visits, and at least {MIN_VISITS} visits with "
                'their times, from a source with kind = "visits".'
            )
        return self._hours(roots)[:, hour]

    @cached_property
    def _hours(self) -> Hours | None:
        return Hours.of(self._view) if self.card.target == "visits" else None

    @cached_property
    def _hour_ranges(self) -> np.ndarray:
        assert self._hours
        return self._hours.ranges(self._stores)

    @cached_property
    def _market(self) -> tuple[View, WhatIf]:
        """A held-out brand's stores lose custom like any others."""
        card, view = self.card, self._view
        if card.holdout_brand:
            view = View(self.snapshot, card.category, None, card.target)
        return view, WhatIf(view, self.map)


def _known(amount: float) -> float | None:
    return None if np.isnan(amount) else float(amount)
