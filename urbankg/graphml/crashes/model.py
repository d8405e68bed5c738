"""A trained crash model, and the folder that stores it. Nothing in the folder is a pickle."""

from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load_file, save_file

from urbankg.graphml.crashes.results import CrashCard
from urbankg.graphml.crashes.risk import Risk
from urbankg.graphml.crashes.when import When
from urbankg.graphml.crashes.where import Where
from urbankg.graphml.vocabulary import Feature
from urbankg.workspace import read_json, require_format, write_json

FORMAT = 1


@dataclass(frozen=True)
class CrashModel:
    """The regions are frozen, so it keeps what the networks and trees said of each, not them."""

    risk: Risk
    card: CrashCard
    vocabulary: list[Feature]
    contributions: np.ndarray
    """See `Prior`."""
    heavy_nodes: list[list[tuple[str, float]]]
    """For each region, the uids that weighed most in the s-GGNN."""

    def save(self, folder: Path) -> None:
        arrays = (
            asdict(self.risk.when) | asdict(self.risk.where) | {"contributions": self.contributions}
        )
        save_file(
            {n: np.ascontiguousarray(a) for n, a in arrays.items()}, folder / "arrays.safetensors"
        )
        write_json(
            folder / "paths.json", {"vocabulary": self.vocabulary, "nodes": self.heavy_nodes}
        )
        write_json(folder / "model.json", {"format": FORMAT, **asdict(self.card)})

    @classmethod
    def open(cls, folder: Path) -> "CrashModel":
        stored = read_json(folder / "model.json")
        require_format(f"The model in {folder}", stored.pop("format"), FORMAT)
        arrays, paths = load_file(folder / "arrays.safetensors"), read_json(folder / "paths.json")

        def part(kind: Any) -> Any:
            return kind(*(arrays[field.name] for field in fields(kind)))

        card, vocabulary = CrashCard(**stored), list(map(Feature.from_json, paths["vocabulary"]))
        risk = Risk(part(When), part(Where), card.apart)
        return cls(risk, card, vocabulary, arrays["contributions"], paths["nodes"])
