"""A trained model set to work on a snapshot, which may be later than the one that trained it."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from urbankg.errors import InputError, NotReadyError, suggest
from urbankg.graphml.graph import Roots
from urbankg.graphml.openings.judge import OpeningsJudge
from urbankg.graphml.openings.model import OpeningsModel
from urbankg.graphml.reasons import FindPaths, WeightedNode, path_node, reason_for
from urbankg.graphml.sites.explain import scope_of
from urbankg.graphml.sites.features import CHUNK
from urbankg.graphml.sites.hours import MIN_VISITS, Hours
from urbankg.graphml.sites.judge import Judge, SiteJudge, following
from urbankg.graphml.sites.results import Explanation, NetworkTerm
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
    """`points` have `longitude` and `latitude`, and may have a `size`."""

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

    @cached_property
    def region_scores(self) -> pd.Series:
        points = self.regions[["longitude", "latitude"]]
        scores = self.quick_scores(points, Store(None, None), None, silent)
        scores.attrs["meaning"] = self.card.meaning
        return scores.set_axis(self.regions["name"][scores.index])

    def quick_scores(
        self, points: pd.DataFrame, store: Store, hour: int | None, progress: Progress
    ) -> pd.Series:
        """The `score` alone, for the points that are in the city."""
        scores = [
            pd.Series(
                self._amounts(self._judge.logs(roots, part)) * self._share(roots, hour), part.index
            )
            for part, roots in self._chunks(points, store, "Scoring sites", progress)
        ]
        return pd.concat(scores)

    def score(
        self, points: pd.DataFrame, store: Store, hour: int | None, progress: Progress
    ) -> pd.DataFrame:
        """All that a ranking says of each point, or else a `problem`."""
        chunks = self._chunks(points, store, "Explaining sites", progress)
        scores = pd.concat([self._describe(part, roots, hour) for part, roots in chunks])
        scores.insert(
            4, "rank", scores["score"].rank(ascending=False, method="min").astype("Int64")
        )
        scores = scores.reindex(points.index)
        problem = np.where(
            points[["longitude", "latitude"]].isna().any(axis=1),
            "no coordinates",
            "outside the city",
        )
        scores["problem"] = pd.Series(problem, points.index).where(scores["score"].isna())
        when = "" if hour is None else f" from {hour}:00 to {hour + 1}:00"
        scores.attrs = {
            "meaning": self.card.meaning + when,
            "holdout_brand": self.card.holdout_brand,
        }
        return scores

    def explain(
        self, point: pd.DataFrame, store: Store, reasons: int, find: FindPaths, simulated: bool
    ) -> Explanation:
        site, graph = self._inside(point, store), self._view.graph
        longitude, latitude = site[["longitude", "latitude"]].iloc[0].tolist()
        root = self._view.sites(site, self._seen(store.brand))
        scope, verdict = (
            scope_of(self._view, root, longitude, latitude),
            self._judge.verdicts(root, site, reasons),
        )
        listed, network = [reason_for(graph, term, scope, find) for term in verdict.terms[0]], None
        if isinstance(self._judge, SiteJudge):
            terms, nodes = self._judge.inside_network(root)
            network = NetworkTerm(
                float(verdict.network[0]),
                [reason_for(graph, term, scope, find) for term in terms],
                [WeightedNode(path_node(graph, row), weight) for row, weight in nodes],
            )
        score, (low, high) = float(self._amounts(verdict.logs)[0]), self._amounts(verdict.bounds)[0]
        (comparable,), (unusual,) = self._compare(verdict.surroundings, site)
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
            region_id=site["region_id"].iloc[0],
            score=score,
            low=None if np.isnan(low) else float(low),
            high=None if np.isnan(high) else float(high),
            hours=(score * self._hours(root)[0]).tolist() if self._hours else None,
            comparable=comparable,
            unusual=bool(unusual),
            log_score=float(verdict.logs[0]),
            baseline=float(verdict.baseline[0]),
            reasons=listed,
            network=network,
            other=float(verdict.logs[0] - told),
        )

    def what_if(self, point: pd.DataFrame, store: Store, minutes: float) -> Opening:
        site, (view, what_if) = self._inside(point, store), self._market
        logs = self._judge.logs(self._view.sites(site, self._seen(store.brand)), site)
        expected = None if self.card.target == "openings" else float(self._amounts(logs)[0])
        longitude, latitude = site[["longitude", "latitude"]].iloc[0].tolist()
        return what_if.at(
            view.sites(site, store.brand), longitude, latitude, minutes=minutes, expected=expected
        )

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
        self, points: pd.DataFrame, store: Store, stage: str, progress: Progress
    ) -> Iterator[tuple[pd.DataFrame, Roots]]:
        inside = self._inside(points, store)
        for start in range(0, len(inside), CHUNK):
            part = inside.iloc[start : start + CHUNK]
            yield part, self._view.sites(part, self._seen(store.brand))
            if len(inside) > CHUNK:
                progress(stage, start + len(part), len(inside))

    def _describe(self, sites: pd.DataFrame, roots: Roots, hour: int | None) -> pd.DataFrame:
        verdicts = self._judge.verdicts(roots, sites, REASONS)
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
        comparable, unusual = self._compare(verdicts.surroundings, sites)
        columns = {
            "region_id": sites["region_id"],
            "score": score,
            "low": bounds[:, 0],
            "high": bounds[:, 1],
            "reasons": ["; ".join(texts) for texts in reasons],
            "comparable": ["; ".join(map(str, stores)) for stores in comparable],
            "unusual": pd.array(unusual, "boolean"),
        }
        return pd.DataFrame(columns, sites.index)

    def _amounts(self, logs: np.ndarray) -> np.ndarray:
        return np.exp(logs) if self.card.target == "openings" else np.expm1(logs).clip(min=0)

    def _seen(self, brand: str | None) -> str | None:
        """A held-out brand is scored as the newcomer that it is to this model."""
        holdout = self._view.holdout
        return None if holdout and brand and holdout.is_called(brand) else brand

    def _inside(self, points: pd.DataFrame, store: Store) -> pd.DataFrame:
        """The points in the city, with their regions and sizes. There must be one."""
        if store.size is not None:
            if "size" not in self.card.elasticities:
                raise InputError("This model does not allow for size, as its stores have none.")
            if not 0 < store.size < np.inf:
                raise InputError(f"A size of {store.size:g} is impossible. Give one above 0.")
            points = points.assign(size=points.reindex(columns=["size"])["size"].fillna(store.size))
        found = self.map.locate(points["longitude"], points["latitude"])
        if points[["longitude", "latitude"]].isna().any(axis=1).all():
            raise InputError("No site has coordinates. Give each a longitude and a latitude.")
        if (found < 0).all():
            first, (west, south, east, north) = (
                points.sort_values("longitude").iloc[0],
                self.map.bounds,
            )
            raise InputError(
                f"Longitude {first['longitude']:g}, latitude {first['latitude']:g} is outside the "
                f"city. Choose a point on its land, between longitudes {west:.3f} and {east:.3f} "
                f"and latitudes {south:.3f} and {north:.3f}."
            )
        uids = self.regions["uid"].to_numpy()
        return points.assign(region=uids[found], region_id=self.map.ids[found])[found >= 0]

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
