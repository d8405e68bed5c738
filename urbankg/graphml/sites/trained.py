"""A trained model with its card, and the folder that stores them."""

from dataclasses import asdict, dataclass
from pathlib import Path

import pandas as pd

from urbankg.errors import NotReadyError
from urbankg.graphml.openings.model import OpeningsModel
from urbankg.graphml.sites.model import SiteModel
from urbankg.graphml.sites.results import ModelCard
from urbankg.graphml.snapshot import Snapshot
from urbankg.regions import RegionMap
from urbankg.workspace import read_json, require_format, write_json

FORMAT = 2


@dataclass(frozen=True)
class Trained:
    model: SiteModel | OpeningsModel
    card: ModelCard
    stores: pd.DataFrame
    """The stores that it learnt from, each as predicted without its block of the city."""

    def save(self, folder: Path) -> None:
        self.model.save(folder)
        self.stores.to_parquet(folder / "stores.parquet")
        write_json(folder / "model.json", {"format": FORMAT, **asdict(self.card)})

    @classmethod
    def open(cls, folder: Path) -> "Trained":
        stored = read_json(folder / "model.json")
        require_format(f"The model in {folder}", found := stored.pop("format"), FORMAT)
        if found < FORMAT:
            raise NotReadyError(
                f"The model in {folder} has format {found}, and this urbankg reads {FORMAT}. "
                "Train it again with `urbankg sites train`."
            )
        card = ModelCard(**stored)
        model = (OpeningsModel if card.target == "openings" else SiteModel).open(folder)
        return cls(model, card, pd.read_parquet(folder / "stores.parquet"))


def region_map(snapshot: Snapshot) -> RegionMap:
    return RegionMap(snapshot.regions["name"], snapshot.regions["wkt"], snapshot.margin)
