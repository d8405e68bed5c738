"""What if a store opens here: its walking catchment, and whose custom it takes."""

from threading import Lock

import numpy as np
import shapely

from urbankg.errors import InputError
from urbankg.graphml.graph import Roots
from urbankg.graphml.sites.view import View
from urbankg.graphml.whatif.catchment import LEG_LIMITS, Walker, polygons
from urbankg.graphml.whatif.huff import Huff
from urbankg.graphml.whatif.residents import Residents
from urbankg.graphml.whatif.results import Catchment, Loss, Opening, Shares
from urbankg.regions import RegionMap

DEFAULT_MINUTES, MIN_MINUTES, MAX_MINUTES = 10.0, 1.0, 60.0
METRES_PER_MINUTE = 80.0
LISTED = 5
"""Of the brand's own stores, and as many rivals."""
LEAST_SHARE = 0.001
"""A store that gives less of the newcomer's custom than this is not listed."""
COVERED = 0.9
"""A census that covers less of a catchment than this earns a note."""
HEMMED_IN = 0.1
"""So does a catchment that fills less than this of its straight-line circle."""


class WhatIf:
    """Does its slow work on the first call. Threads may share one."""

    def __init__(self, view: View, regions: RegionMap) -> None:
        self._view, self._regions = view, regions
        self._lock = Lock()
        self._parts: tuple[Walker, Residents | None, Huff] | None = None

    def prepare(self) -> tuple[Walker, Residents | None, Huff]:
        with self._lock:
            if self._parts is None:
                graph = self._view.graph
                self._parts = (
                    Walker(graph, self._regions),
                    Residents.of(graph),
                    Huff.fit(self._view),
                )
            return self._parts

    def at(
        self,
        root: Roots,
        longitude: float,
        latitude: float,
        *,
        minutes: float = DEFAULT_MINUTES,
        expected: float | None = None,
    ) -> Opening:
        """For the one site in `root`. Losses are scaled to its `expected` visits, if given."""
        if not MIN_MINUTES <= minutes <= MAX_MINUTES:
            raise InputError(
                f"A walk of {minutes:g} minutes is out of range. Choose minutes from "
                f"{MIN_MINUTES:g} to {MAX_MINUTES:g}."
            )
        if expected is not None and not 0 <= expected < np.inf:
            raise InputError(f"Expected visits of {expected:g} are impossible. Give 0 or more.")
        walker, residents, huff = self.prepare()
        own = (self._view.brand_of[huff.market.stores] == root.brand[0]) & (root.brand[0] >= 0)
        notes: list[str] = []
        catchment = self._catchment(walker, residents, longitude, latitude, minutes, own, notes)
        visits, shares, losses = self._takings(huff, root, expected, own, notes)
        return Opening(
            longitude=float(longitude),
            latitude=float(latitude),
            catchment=catchment,
            visits=visits,
            shares=shares,
            losses=losses,
            huff=huff.summary,
            notes=notes + huff.notes,
        )

    def _catchment(
        self,
        walker: Walker,
        residents: Residents | None,
        longitude: float,
        latitude: float,
        minutes: float,
        own: np.ndarray,
        notes: list[str],
    ) -> Catchment:
        metres = float(minutes * METRES_PER_MINUTE)
        walk = walker.walk(self._regions.xy([longitude], [latitude])[0], metres)
        if not walk.on_roads:
            notes.append("No mapped road is within the walk, so it is drawn over open ground.")
        elif walk.leg > LEG_LIMITS[1] / 2:
            notes.append("Few roads are mapped here, so the walk between them is estimated.")
        if walk.shape.area < HEMMED_IN * np.pi * metres**2:
            notes.append(
                "Water, motorways or the city's edge hem the site in. The map may lack a way out."
            )
        (per_degree,) = self._regions.xy([1], [1])
        shape = shapely.transform(walk.shape, lambda xy: xy / per_degree)
        shape = shapely.orient_polygons(polygons(shapely.set_precision(shape, 1e-7)))

        count, covered = residents.inside(shape) if residents else (0.0, 0.0)
        if not residents:
            notes.append(
                "The city has no census, so residents are not counted, and the shares take homes "
                "to be spread evenly over the land."
            )
        elif covered < COVERED:
            notes.append(f"The census covers only {covered:.0%} of the catchment.")
        stores = self._view.graph.nodes[["longitude", "latitude"]].to_numpy()[self._view.is_store]
        inside = shapely.intersects_xy(shape, *stores.T)
        rings = [
            [shapely.get_coordinates(ring).round(7).tolist() for ring in shapely.get_rings(part)]
            for part in shape.geoms
        ]
        return Catchment(
            minutes=float(minutes),
            metres=metres,
            geometry={"type": "MultiPolygon", "coordinates": rings},
            area_km2=walk.shape.area / 1e6,
            residents=round(count) if covered else None,
            own_stores=int((inside & own).sum()),
            rival_stores=int((inside & ~own).sum()),
        )

    def _takings(
        self, huff: Huff, root: Roots, expected: float | None, own: np.ndarray, notes: list[str]
    ) -> tuple[float | None, Shares, list[Loss]]:
        """The model sets the share taken from stores in all; busier stores give more of it."""
        market, entry = huff.market, huff.enter(root)
        visits = entry.visits if expected is None else float(expected)
        scaled = huff.fitted or expected is not None
        had = entry.before if huff.fitted else entry.before * visits / (entry.visits or 1.0)
        if scaled:
            had = np.where(market.known, np.expm1(market.labels), had)
        taken = _ratio(entry.taken, entry.before) * had
        taken *= entry.taken.sum() / (taken.sum() or 1.0)
        if (emptied := taken * visits > had).any():
            taken[emptied] = had[emptied] / visits
            notes.append(
                "Some stores have fewer visits than the model would take from them. They lose "
                "them all, and the rest is counted as new demand."
            )
        ours, theirs = float(taken[own].sum()), float(taken[~own].sum())

        order = np.argsort(-taken, kind="stable")[: (taken >= LEAST_SHARE).sum()]
        listed = np.append(order[own[order]][:LISTED], order[~own[order]][:LISTED])
        share_lost, graph = _ratio(taken * visits, had).clip(max=1), self._view.graph
        losses = []
        for store in order[np.isin(order, listed)]:
            node = graph.nodes.iloc[row := market.stores[store]]
            loss = Loss(
                uid=str(node["uid"]),
                name=node["name"] if isinstance(node["name"], str) else None,
                own_brand=bool(own[store]),
                longitude=float(node["longitude"]),
                latitude=float(node["latitude"]),
                metres=float(np.linalg.norm(graph.xyz[row] - root.xyz[0])),
                visits_lost=float(share_lost[store] * had[store]) if scaled else None,
                share_lost=float(share_lost[store]),
            )
            losses.append(loss)
        return visits if scaled else None, Shares(ours, theirs, 1 - ours - theirs), losses


def _ratio(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    return np.divide(part, whole, out=np.zeros(len(part)), where=whole > 0)
