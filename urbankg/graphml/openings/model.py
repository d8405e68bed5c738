"""A fitted openings model, and the files that store it. Neither is a pickle."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import xgboost

from urbankg.graphml.graph import Graph, Roots
from urbankg.graphml.openings.features import Features
from urbankg.graphml.sfe import PathFeatures
from urbankg.graphml.vocabulary import Feature
from urbankg.workspace import read_json, write_json

CHUNK = 4_000


def context_values(graph: Graph, context: list[Feature]) -> PathFeatures:
    """With no anchors, since visits play no part."""
    return PathFeatures(graph, context, np.full(graph.size, np.nan))


@dataclass(frozen=True)
class OpeningsModel:
    context: list[Feature]
    booster: xgboost.Booster

    def utilities(self, features: Features, roots: Roots) -> np.ndarray:
        """The log chance of an opening at each root, up to a constant for each target."""
        scores = np.empty(len(roots))
        for start in range(0, len(roots), CHUNK):
            rows = slice(start, start + CHUNK)
            scores[rows] = self.booster.inplace_predict(features(roots[rows]))
        return scores

    def save(self, folder: Path) -> None:
        self.booster.save_model(folder / "booster.ubj")
        write_json(folder / "context.json", self.context)

    @classmethod
    def open(cls, folder: Path) -> "OpeningsModel":
        context = [Feature.from_json(data) for data in read_json(folder / "context.json")]
        return cls(context, xgboost.Booster(model_file=folder / "booster.ubj"))
