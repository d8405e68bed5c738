"""A trained site model, and its files. None of them is a pickle."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import xgboost
from safetensors import numpy as arrays
from safetensors.torch import load_file, save_file

from urbankg.device import best_device
from urbankg.graphml.network import UKGNN
from urbankg.graphml.scale import Scale
from urbankg.graphml.sites.effect import Effect
from urbankg.graphml.sites.features import Inputs, Vocabulary
from urbankg.graphml.sites.level import Level, Stores
from urbankg.graphml.sites.ranges import Range
from urbankg.workspace import read_json, write_json


class Terms(NamedTuple):
    """A row per site. They add up to its log visits or sales."""

    baseline: np.ndarray
    columns: np.ndarray
    """TreeSHAP plus the linear terms, for each of the vocabulary's columns."""
    network: np.ndarray

    @property
    def total(self) -> np.ndarray:
        return self.baseline + self.columns.sum(axis=1, dtype=float) + self.network


@dataclass(frozen=True)
class SiteModel:
    vocabulary: Vocabulary
    scale: Scale
    effect: Effect
    linear_share: float
    level: Level
    own: np.ndarray
    """The category's own weights on the scaled columns, beyond the shared effect."""
    ranges: dict[str, Range]

    def predict(self, inputs: Inputs, stores: Stores) -> np.ndarray:
        """Log visits or sales."""
        scaled = inputs.scaled(self.scale)
        effect = self.effect.parts(scaled).blend(self.linear_share)
        return self.level(stores, effect) + scaled.table @ self.own

    def terms(self, scaled: Inputs, stores: Stores, network: np.ndarray) -> Terms:
        """`network` is the networks' output for the `scaled` inputs."""
        terms = self.level.slope * self.effect.contributions(scaled, network, self.linear_share)
        columns = terms[:, :-2] + scaled.table * self.own
        return Terms(self.level(stores) + terms[:, -1], columns, terms[:, -2])

    def range(self, logs: np.ndarray, stores: Stores) -> np.ndarray:
        """(sites, 2): the ends of the 80% range, on the log scale."""
        is_branch = self.level.of_brand(stores)[:, None] != 0
        return np.where(is_branch, self.ranges["branch"](logs), self.ranges["newcomer"](logs))

    def save(self, folder: Path) -> None:
        for number, network in enumerate(self.effect.networks):
            save_file(network.state_dict(), folder / f"network-{number}.safetensors")
        self.effect.booster.save_model(folder / "booster.ubj")
        columns = asdict(self.scale) | {
            "linear": self.effect.linear,
            "blind": self.effect.blind,
            "own": self.own,
        }
        arrays.save_file(columns, folder / "columns.safetensors")
        write_json(folder / "vocabulary.json", self.vocabulary.to_json())
        terms = {"linear_share": self.linear_share, "ranges": self.ranges}
        write_json(folder / "level.json", terms | {"level": asdict(self.level)})

    @classmethod
    def open(cls, folder: Path) -> "SiteModel":
        vocabulary = Vocabulary.from_json(read_json(folder / "vocabulary.json"))
        networks = []
        for file in sorted(folder.glob("network-*.safetensors")):
            network = UKGNN(vocabulary.shape, dropout=0)
            network.load_state_dict(load_file(file))
            networks.append(network.to(best_device()).eval())
        columns = arrays.load_file(folder / "columns.safetensors")
        terms = read_json(folder / "level.json")
        return cls(
            vocabulary,
            Scale(columns["mean"], columns["factor"]),
            Effect(
                networks,
                xgboost.Booster(model_file=folder / "booster.ubj"),
                columns["linear"],
                columns["blind"],
            ),
            terms["linear_share"],
            Level(**terms["level"]),
            columns["own"],
            {name: Range(*parts) for name, parts in terms["ranges"].items()},
        )
