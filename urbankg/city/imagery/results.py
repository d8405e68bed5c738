"""What a job that classifies rasters leaves in the workspace, for a week."""

import shutil
import time
import uuid
from dataclasses import dataclass
from typing import Any

import geopandas as gpd

from urbankg.errors import NotReadyError
from urbankg.workspace import Workspace, replacing

KEPT_SECONDS = 7 * 86_400


@dataclass(frozen=True)
class Classified:
    result: str
    """The name that its cells are stored under."""
    cells: int
    target: str
    cuts: list[float]
    skipped: dict[str, int]
    notes: list[str]


@dataclass(frozen=True)
class Inferred:
    sources: dict[str, dict[str, Any]]
    """For each, the number of `cells`, and the `attrs` of their table."""


class Result:
    def __init__(self, workspace: Workspace, name: str) -> None:
        self.name, self.folder = name, workspace.folder("results") / name
        self.upload, self.heat_maps = self.folder / "upload.tif", self.folder / "heat"
        self._cells = self.folder / "cells.parquet"

    @classmethod
    def new(cls, workspace: Workspace) -> "Result":
        for old in workspace.folder("results").iterdir():
            if (
                old / "cells.parquet"
            ).exists() and old.stat().st_mtime < time.time() - KEPT_SECONDS:
                shutil.rmtree(old, ignore_errors=True)
        result = cls(workspace, uuid.uuid4().hex)
        result.folder.mkdir()
        return result

    @property
    def is_done(self) -> bool:
        return self._cells.exists()

    def store(self, cells: gpd.GeoDataFrame) -> None:
        with replacing(self._cells) as draft:
            cells.to_parquet(draft)

    def cells(self) -> gpd.GeoDataFrame:
        if not self.is_done:
            raise NotReadyError("That result is not ready, or has expired after a week.")
        return gpd.read_parquet(self._cells)

    def summary(self) -> Classified:
        cells = self.cells()
        about = {name: cells.attrs[name] for name in ("target", "cuts", "skipped", "notes")}
        return Classified(self.name, len(cells), **about)

    def discard(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)
