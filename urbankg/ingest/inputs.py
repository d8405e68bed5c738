"""Finds or fetches each source's files, and tells by digests which sources have changed."""

import hashlib
from collections.abc import Collection, Iterable
from functools import cache
from pathlib import Path

import shapely

from urbankg.config import CityConfig, Source, find_files
from urbankg.errors import InputError
from urbankg.ingest.pipeline import Files, read_tables
from urbankg.ingest.readers.geometry import Bounds, read_shapes
from urbankg.ingest.remote import overpass
from urbankg.ingest.remote.downloads import Downloads
from urbankg.ingest.sources.imagery import stored_cells
from urbankg.ontology.schema import Schema
from urbankg.workspace import Workspace

GROUND = ("boundary", "regions", "roads")
_NO_BEARING = {"schedule", "retrain", "token_env"}


class Inputs:
    """`refresh` names the remote sources to fetch anew; the others keep their last download."""

    def __init__(
        self,
        config: CityConfig,
        folder: Path,
        schema: Schema,
        workspace: Workspace,
        refresh: Collection[str],
    ) -> None:
        self._config, self._folder, self._schema, self._refresh = config, folder, schema, refresh
        self.downloads = Downloads(workspace.folder("downloads"), cache(self._extent))
        self._workspace = workspace

    def files(self, sources: Iterable[Source]) -> Files:
        found = {}
        for source in sources:
            if source.kind == "imagery":
                found[source.name] = stored_cells(self._workspace.folder("imagery"), source.name)
            elif source.path:
                found[source.name] = find_files(source.path, source, self._folder)
            else:
                found[source.name] = [
                    self.downloads.file(source, refresh=source.name in self._refresh)
                ]
            if source.zones:
                found[f"{source.name}/zones"] = find_files(source.zones, source, self._folder)
        return found

    def digest(self, source: Source) -> str:
        """Of the source's files and settings, and of our own code."""
        paths = [
            part
            for paths in self.files([source]).values()
            for path in paths
            for part in _parts(path)
        ]
        shared = f"{_code()} {self._config.timezone} {self._config.categories}"
        return _digest(
            [shared, source.model_dump_json(exclude=_NO_BEARING), *map(_file_digest, paths)]
        )

    def _extent(self) -> Bounds:
        for source in (s for kind in GROUND for s in self._config.sources if s.kind == kind):
            if not overpass.serves(source.url or ""):
                tables = read_tables(source, self.files([source])[source.name], self._schema)
                shapes = [shape for t in tables for shape in read_shapes(t, None)[t.kept]]
                west, south, east, north = shapely.total_bounds(shapes).round(5).tolist()
                return west, south, east, north
        raise InputError(
            'A service has to be told where the city is. Add a source of kind "boundary".'
        )


def origin_digest(source: Source) -> str:
    return _digest([source.kind, str(source.path or source.url)])


def _parts(path: Path) -> list[Path]:
    if path.is_dir():
        return sorted(filter(Path.is_file, path.rglob("*")))
    if path.suffix.lower() == ".shp":  # Its attributes and CRS lie in the files beside it.
        return sorted(
            other for other in path.parent.iterdir() if other.stem == path.stem and other.is_file()
        )
    return [path]


def _file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@cache
def _code() -> str:
    """An upgrade can change the facts that the same files give."""
    package = Path(__file__).parents[1]
    return _digest(
        map(_file_digest, sorted([*package.glob("*.py"), *package.glob("ingest/**/*.py")]))
    )


def _digest(parts: Iterable[str]) -> str:
    return hashlib.sha256("\n".join(parts).encode()).hexdigest()[:24]
