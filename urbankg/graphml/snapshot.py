"""One whole load of the graph, as tables that never change."""

import hashlib
import json
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from urbankg.ontology.schema import Schema

FORMAT = 2


@dataclass(frozen=True)
class Snapshot:
    """See `store.pull.pull_static` for the columns of `nodes` and `edges`."""

    load: str
    margin: float
    schema: Schema
    nodes: pd.DataFrame
    edges: pd.DataFrame
    kept: dict[str, Any] = field(default_factory=dict, init=False, repr=False, compare=False)
    """What has been worked out from it, for all its users to share."""

    @cached_property
    def regions(self) -> pd.DataFrame:
        return self.nodes[self.nodes["kind"] == "Region"]

    @cached_property
    def regions_digest(self) -> str:
        return hashlib.sha256("".join(self.regions["wkt"]).encode()).hexdigest()

    def save(self, folder: Path) -> None:
        self.nodes.to_parquet(folder / "nodes.parquet")
        self.edges.to_parquet(folder / "edges.parquet")
        about = {"format": FORMAT, "load": self.load, "margin": self.margin}
        (folder / "snapshot.json").write_text(json.dumps(about | {"schema": asdict(self.schema)}))

    @classmethod
    def open(cls, folder: Path) -> "Snapshot":
        about = json.loads((folder / "snapshot.json").read_text())
        tables = (pd.read_parquet(folder / f"{name}.parquet") for name in ("nodes", "edges"))
        return cls(about["load"], about["margin"], Schema.from_dict(about["schema"]), *tables)

    def without(self, rows: np.ndarray) -> "Snapshot":
        """The graph as it would be if the nodes at `rows` had never been there."""
        kept = np.ones(len(self.nodes), bool)
        kept[rows] = False
        position = np.cumsum(kept) - 1
        edges = self.edges[kept[self.edges["start"]] & kept[self.edges["end"]]]
        edges = edges.assign(start=position[edges["start"]], end=position[edges["end"]])
        return replace(self, nodes=self.nodes[kept].reset_index(drop=True), edges=edges)

    def without_visits(self, places: np.ndarray) -> "Snapshot":
        """As it would be if nobody had counted the visits of the places that the mask marks."""
        nodes = self.nodes.assign(**{c: self.nodes[c].mask(places) for c in ("value", "hours")})
        levels = places[self.edges["start"]] & (self.edges["relation"] == "HAS_VISIT_LEVEL")
        return replace(self, nodes=nodes, edges=self.edges[~levels])

    def without_sales(self, places: np.ndarray) -> "Snapshot":
        return replace(self, nodes=self.nodes.assign(sales=self.nodes["sales"].mask(places)))
