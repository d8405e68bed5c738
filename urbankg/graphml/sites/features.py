"""All the inputs of a site model, computed under the leakage rules."""

from dataclasses import asdict, dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import torch

from urbankg.graphml.graph import Roots
from urbankg.graphml.network import Batch, Shape
from urbankg.graphml.scale import Scale
from urbankg.graphml.sfe import PathFeatures
from urbankg.graphml.sites.manual import MANUAL, ManualFeatures
from urbankg.graphml.sites.usual import Usual
from urbankg.graphml.sites.view import View
from urbankg.graphml.subgraphs import Alphabet, Extractor
from urbankg.graphml.vocabulary import Feature, path_vocabulary

CHUNK = 2_000
"""Roots computed at once, which bounds the memory for their neighbours."""


@dataclass(frozen=True)
class Vocabulary:
    """What each input of a model means."""

    paths: list[Feature]
    alphabet: Alphabet
    functions: list[str]

    @classmethod
    def of(cls, view: View) -> "Vocabulary":
        graph = view.graph
        functions = np.unique(graph.matrix("HAS_REGION_TYPE").indices)
        return cls(path_vocabulary(graph), Alphabet.of(graph), graph.uid[functions].tolist())

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> "Vocabulary":
        paths = [Feature.from_json(feature) for feature in data["paths"]]
        return cls(paths, Alphabet(**data["alphabet"]), data["functions"])

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @property
    def columns(self) -> list[Feature | str]:
        """The meaning of each column of `Inputs.table`."""
        return [*self.paths, *MANUAL, *["function"] * len(self.functions)]

    def in_city(self, view: View) -> "Vocabulary":
        """The same inputs, with the quantities of nodes measured against another city's."""
        return replace(self, alphabet=replace(self.alphabet, scales=Alphabet.of(view.graph).scales))

    def readable(self, view: View, branches: tuple[str, ...]) -> np.ndarray:
        """Which columns a model with these branches may read."""
        read = np.array([isinstance(column, str) or "sfe" in branches for column in self.columns])
        return read if view.knows_visits else read & ~self.reads_visits

    @property
    def reads_visits(self) -> np.ndarray:
        return np.array(list(map(_reads_visits, self.columns)))

    @property
    def shape(self) -> Shape:
        sizes = self.paths, MANUAL, self.functions, self.alphabet.tokens, self.alphabet.relations
        return Shape(*map(len, sizes))


def _reads_visits(column: Feature | str) -> bool:
    if isinstance(column, str):
        return column in ("category_popularity", "area_popularity")
    by_level = column.tail is not None and column.tail.relation == "HAS_VISIT_LEVEL"
    return column.route.kind == "Place" and (column.measure != "count" or by_level)


class Inputs(NamedTuple):
    """A row per root. From `paths` on, the arrays are those of a `Batch`."""

    usual: np.ndarray
    nodes: np.ndarray
    paths: np.ndarray
    manual: np.ndarray
    function: np.ndarray
    tokens: np.ndarray
    numbers: np.ndarray
    edges: np.ndarray
    fields: np.ndarray

    @classmethod
    def join(cls, parts: list["Inputs"]) -> "Inputs":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def take(self, rows: np.ndarray) -> "Inputs":
        return Inputs(*(part[rows] for part in self))

    def batch(self, device: torch.device) -> Batch:
        return Batch(*(torch.from_numpy(getattr(self, name)).to(device) for name in Batch._fields))

    @property
    def table(self) -> np.ndarray:
        return np.column_stack([self.paths, self.manual, self.function])

    def scaled(self, scale: Scale) -> "Inputs":
        ends = np.cumsum([self.paths.shape[1], self.manual.shape[1]])
        paths, manual, function = np.split(scale(self.table), ends, axis=1)
        return self._replace(paths=paths, manual=manual, function=function)


class Featuriser:
    """`withheld` are places whose visits must not enter any city-wide statistic."""

    def __init__(
        self,
        view: View,
        vocabulary: Vocabulary,
        withheld: np.ndarray | None = None,
        extractor: Extractor | None = None,
    ) -> None:
        labels = view.visits.copy()
        if withheld is not None:
            labels[withheld] = np.nan
        self._usual = Usual(view, labels)
        self._lift = view.visits - self._usual(view.category_of, view.brand_of)
        self._paths = PathFeatures(view.graph, vocabulary.paths, self._lift)
        self._manual = ManualFeatures(view, vocabulary.functions, ~np.isnan(labels))
        self._extract = extractor or Extractor(view.graph, vocabulary.alphabet)

    def __call__(self, roots: Roots) -> Inputs:
        if len(roots) <= CHUNK:
            return self._chunk(roots)
        return Inputs.join([self._chunk(roots[i : i + CHUNK]) for i in range(0, len(roots), CHUNK)])

    def _chunk(self, roots: Roots) -> Inputs:
        nodes, *subgraphs = self._extract(roots, self._lift)
        usual = self._usual(roots.category, roots.brand)
        return Inputs(usual, nodes, self._paths(roots), *self._manual(roots), *subgraphs)


def training_inputs(
    view: View, vocabulary: Vocabulary, rows: np.ndarray, folds: np.ndarray
) -> Inputs:
    """Inputs for places of the graph, in which no place's own visits play any part.

    A place is hidden from its own paths and subgraph. City-wide means are taken again for each
    fold, without the fold's places and without all that is hidden from them.
    """
    extractor, parts = Extractor(view.graph, vocabulary.alphabet), []
    for fold in np.unique(folds):
        roots = view.stores(rows[folds == fold])
        parts.append(Featuriser(view, vocabulary, roots.hidden.indices, extractor)(roots))
    return Inputs.join(parts).take(np.argsort(folds, kind="stable").argsort())
