"""The graph as one site model sees it: without its held-out brand, and from its category."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from urbankg.errors import InputError, suggest
from urbankg.graphml.graph import Graph, Roots, links, on_sphere
from urbankg.graphml.snapshot import Snapshot
from urbankg.ontology.schema import Schema
from urbankg.text import key, stem, words

DUPLICATE_METRES = 100.0
"""A place this near a store, with its name or brand, is taken to be the store over again."""
MIN_KNOWN = 0.1
"""Where a smaller share of the places have visits, sums of their visits say little but chance."""


def find_category(nodes: pd.DataFrame, schema: Schema, name: str) -> int:
    """A category's row, by its name or else by its class's label, such as `Cafe`."""
    by_label = {key(label): cls.plural for label, cls in schema.classes.items()}
    for candidate in (name, by_label.get(key(name), name)):
        with suppress(InputError):
            return find_node(nodes, "Category", candidate)
    return find_node(nodes, "Category", name)


def find_node(nodes: pd.DataFrame, kind: str, name: str) -> int:
    """The row of the category or brand called `name`, in any spelling."""
    names = nodes["name"][nodes["kind"] == kind]
    keys = names.map(key).astype("str")
    for found in (keys == key(name), keys.str.removesuffix("s") == stem(name)):
        if found.any():
            return int(found.idxmax())
    advice = suggest(name, names) or f"Add places with a {kind.lower()} to the city, and build."
    raise InputError(f"The city has no {kind.lower()} {name!r}. {advice}")


@dataclass(frozen=True)
class Holdout:
    """A brand, or a fold of stores, that is absent from a model's graph."""

    uid: str | None
    """The brand's."""
    name: str
    stores: pd.DataFrame
    """Its places: rows of the snapshot's nodes, with their `region` uid."""
    namesakes: pd.DataFrame
    """The places that go with them and lack the brand, such as its head office."""

    @classmethod
    def find(cls, snapshot: Snapshot, name: str) -> "Holdout":
        nodes, edges = snapshot.nodes, snapshot.edges
        brand = nodes.iloc[find_node(nodes, "Brand", name)]
        rows = edges["start"][(edges["end"] == brand.name) & (edges["relation"] == "HAS_BRAND")]
        region = edges[edges["relation"] == "IN_REGION"].set_index("start")["end"][rows]
        stores = nodes.iloc[rows].assign(region=nodes["uid"].to_numpy()[region])
        others = nodes[(nodes["kind"] == "Place") & nodes["name"].notna()].drop(
            rows, errors="ignore"
        )
        phrase = f" {' '.join(words(brand['name']))} "
        named = np.array([phrase in f" {' '.join(words(n))} " for n in others["name"]], bool)
        return cls(brand["uid"], brand["name"], stores, others[named])

    def is_called(self, name: str) -> bool:
        return stem(name) == stem(self.name)


class View:
    """`holdout` may be a brand's name. `target` is what a model predicts."""

    def __init__(
        self,
        snapshot: Snapshot,
        category: str,
        holdout: Holdout | str | None,
        target: str = "visits",
    ) -> None:
        self.target, self.column = target, "sales" if target == "sales" else "value"
        holdout = holdout or None
        self.holdout = Holdout.find(snapshot, holdout) if isinstance(holdout, str) else holdout
        if self.holdout:
            snapshot = snapshot.without(
                self.holdout.stores.index.union(self.holdout.namesakes.index)
            )
        self.graph = graph = Graph.of(snapshot)
        self.category = find_category(graph.nodes, graph.schema, category)
        self.is_store = graph.matrix("IN_CATEGORY")[:, [self.category]].toarray().ravel() > 0
        self.category_of = np.where(self.is_store, self.category, graph.target("HAS_CATEGORY"))
        self.region_of, self.brand_of = graph.target("IN_REGION"), graph.target("HAS_BRAND")
        self.visits = np.where(graph.kind == "Place", np.log1p(graph.value), np.nan)
        """Log visits; NaN where they are unknown."""
        self.labels = np.log1p(graph.nodes[self.column].where(graph.kind == "Place").to_numpy())
        """The same for what is predicted."""
        self.is_example = self.is_store & ~np.isnan(self.labels)
        self._brands: dict[str, int] = {}
        self._footprints = graph.nodes["footprint"].to_numpy()
        self._names = pd.factorize(
            graph.nodes["name"].where(graph.kind == "Place").map(key, na_action="ignore")
        )[0]

    @property
    def knows_visits(self) -> bool:
        return bool(np.mean(~np.isnan(self.visits[self.graph.members("Place")])) >= MIN_KNOWN)

    @cached_property
    def lineage(self) -> list[int]:
        """The category, its parent, and so on."""
        parent, lineage = self.graph.target("SUBCATEGORY_OF"), [self.category]
        while parent[lineage[-1]] >= 0:
            lineage.append(int(parent[lineage[-1]]))
        return lineage

    @cached_property
    def usual_label(self) -> float:
        """The median over the narrowest of `lineage` that has a few labels, or else over all."""
        known = ~np.isnan(self.labels)
        members = self.graph.matrix("IN_CATEGORY")[:, self.lineage].toarray().T > 0
        peers = next((part for part in members & known if part.sum() >= 5), known)
        return float(np.median(self.labels[peers]))

    def stores(self, rows: np.ndarray) -> Roots:
        """Places of the graph, each as it would have looked before it opened."""
        links_ = self.region_of[rows], self.category_of[rows], self.brand_of[rows]
        return self._roots(self.graph.xyz[rows], *links_, self._names[rows])

    def sites(self, points: pd.DataFrame, brand: str | None = None) -> Roots:
        """New stores at `longitude` and `latitude`, in the regions whose uids `region` holds."""
        regions = np.array([self.graph.row[uid] for uid in points["region"]], int)
        return self.at(points["longitude"], points["latitude"], regions, brand)

    def at(
        self, longitude: ArrayLike, latitude: ArrayLike, regions: np.ndarray, brand: str | None
    ) -> Roots:
        """As `sites`, in regions by their rows."""
        category, chain, name = np.repeat(
            [[self.category], [self._brand(brand)], [-1]], len(regions), 1
        )
        return self._roots(on_sphere(longitude, latitude), regions, category, chain, name)

    def _brand(self, name: str | None) -> int:
        if name and key(name) not in self._brands:
            self._brands[key(name)] = find_node(self.graph.nodes, "Brand", name)
        return self._brands[key(name)] if name else -1

    def _roots(
        self,
        xyz: np.ndarray,
        region: np.ndarray,
        category: np.ndarray,
        brand: np.ndarray,
        name: np.ndarray,
    ) -> Roots:
        """Hidden from a root are the places on its spot or inside it, and its duplicates."""
        footprint = self._footprints[category]
        root, place, metres = self.graph.within(
            xyz, "Place", footprint.max(initial=DUPLICATE_METRES)
        )
        namesake = (name[root] >= 0) & (self._names[place] == name[root])
        branch = (brand[root] >= 0) & (self.brand_of[place] == brand[root])
        hide = (metres <= footprint[root]) | ((namesake | branch) & (metres <= DUPLICATE_METRES))
        hidden = links(root[hide], place[hide], (len(xyz), self.graph.size))
        return Roots(xyz, region, category, brand, hidden)
