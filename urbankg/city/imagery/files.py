"""Finds the files that imagery is given, or that the city's sources name, and opens its tables."""

import glob
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from urbankg.config import CityConfig, Source, find_files
from urbankg.errors import InputError
from urbankg.ingest.inputs import Inputs
from urbankg.ingest.readers.table import Roles, Table
from urbankg.ontology.cache import load_schema
from urbankg.vision.rasters import Mosaic, find_rasters
from urbankg.workspace import Workspace

Where: TypeAlias = str | PathLike[str]
Paths: TypeAlias = Where | Sequence[Where]
_ADVICE = {
    r": nothing lies in the city.*": ": its shapes match no image. Check its CRS and the rasters'.",
    r" Name the right one in `columns = .*?`\.": "",
    r"(?<=\.)[^.]*(the source's `|its `columns`).*": (
        " Give positions in degrees, and numbers as 1500.5."
    ),
}


def find_paths(given: Paths) -> list[Path]:
    """Absolute, with globs expanded."""
    found = []
    for one in [given] if isinstance(given, str | PathLike) else given:
        path = Path(one).expanduser().absolute()
        matches = [path] if path.exists() else sorted(map(Path, glob.glob(str(path))))  # noqa: PTH207
        if not matches:
            raise InputError(f"There is no file or folder {one}.")
        found += matches
    if not found:
        raise InputError("Name a raster, a tile, or a folder or zip of tiles.")
    return list(dict.fromkeys(found))


def absolute(options: dict[str, Any]) -> dict[str, Any]:
    """The options with their paths as absolute text, fit for a job and for a model's card."""
    whole = dict(options)
    for name in ("labels", "buildings", "points", "heat_maps", "backbone"):
        path = Path(options.get(name) or "").expanduser()
        if options.get(name) and (name != "backbone" or path.is_dir()):
            whole[name] = str(path.absolute())
    if options.get("images"):
        whole["images"] = list(map(str, find_paths(options["images"])))
    return whole


@contextmanager
def without_settings() -> Iterator[None]:
    """The readers advise on a source's settings, and a file named in an option has none."""
    try:
        yield
    except InputError as error:
        message = str(error)
        for pattern, advice in _ADVICE.items():
            message = re.sub(pattern, advice, message)
        raise InputError(message) from error


def open_table(
    rows: Where | pd.DataFrame, roles: Roles, columns: dict[str, str | list[str]] | None = None
) -> Table:
    source = Source(kind="census", path="", columns=columns or {})
    if isinstance(rows, pd.DataFrame):
        return Table(rows.reset_index(drop=True), "The table", source, roles)
    if not Path(rows).is_file():
        raise InputError(f"There is no file {rows}.")
    return Table.read(Path(rows), source, roles)


class CityFiles:
    def __init__(self, config: CityConfig, folder: Path, workspace: Workspace) -> None:
        self._config, self._folder, self._workspace = config, folder, workspace

    def imagery(self, otherwise: str) -> dict[str, Mosaic]:
        """By source."""
        if not (sources := self._config.of_kind("imagery")):
            raise InputError(f'Add a [[source]] with kind = "imagery" to the city file{otherwise}.')
        return {source.name: Mosaic(self._rasters(source)) for source in sources}

    def census(
        self, roles: Roles, columns: dict[str, str | list[str]], otherwise: str
    ) -> list[Table]:
        """The files of the first census source."""
        for source in self._config.of_kind("census"):
            own = self._config.ontology
            schema = load_schema(self._folder / own if own else None)
            inputs = Inputs(self._config, self._folder, schema, self._workspace, ())
            known = {role: name for role, name in source.columns.items() if role in roles}
            mapped = source.model_copy(update={"columns": known | columns})
            return [Table.read(path, mapped, roles) for path in inputs.files([source])[source.name]]
        raise InputError(f'Add a [[source]] with kind = "census" to the city file, or {otherwise}.')

    def _rasters(self, source: Source) -> list[Path]:
        if not (found := find_rasters(find_files(str(source.path), source, self._folder))):
            raise InputError(f"Source {source.name!r} has no GeoTIFF. Correct its `path`.")
        return found
