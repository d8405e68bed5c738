"""One zip file with a city's graph, models and jobs."""

import io
import json
import shutil
import tempfile
import zipfile
import zlib
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime
from pathlib import Path, PurePosixPath
from typing import Any

from urbankg.errors import InputError
from urbankg.ontology.schema import Schema
from urbankg.progress import Progress
from urbankg.store import dump
from urbankg.store.database import Database
from urbankg.store.stamp import FORMAT as GRAPH_FORMAT
from urbankg.store.stamp import (
    Stamp,
    load_lock,
    read_schema,
    read_stamp,
    stamp_between_loads,
    write_stamp,
)
from urbankg.workspace import Workspace, replacing, require_format, require_space

FORMAT = 2
FOLDERS = ("models", "jobs", "forecasts", "runs", "imagery")
_PASSING = (".lock", ".log", ".sqlite", ".sqlite-journal")
_BYTES_EACH = 400


@dataclass(frozen=True)
class Contents:
    city: str
    made: str
    nodes: int
    relationships: int
    models: int
    jobs: int


def write_backup(
    database: Database, workspace: Workspace, city: str, path: Path, progress: Progress
) -> Contents:
    with (
        load_lock(database),
        replacing(path) as draft,
        zipfile.ZipFile(
            draft, "w", zipfile.ZIP_DEFLATED, compresslevel=1, strict_timestamps=False
        ) as archive,
    ):
        stamp, schema, counts = (
            stamp_between_loads(database, city),
            read_schema(database),
            list[int](),
        )
        for name, lines in (("nodes", dump.dump_nodes), ("edges", dump.dump_edges)):
            count = 0
            with (
                archive.open(f"{name}.jsonl", "w", force_zip64=True) as member,
                io.BufferedWriter(member) as out,
            ):
                for count, line in enumerate(lines(database), 1):
                    out.write(line)
                    if count % 10_000 == 1:
                        progress("Copying the graph", sum(counts) + count, sum(stamp.size))
            counts.append(count)
        # Jobs, and the pointers to models, go first: whatever they name is there to follow them.
        for pattern in ("jobs/*", "models/*", "models/*/*", *(f"{name}/*" for name in FOLDERS[2:])):
            for file in workspace.root.glob(pattern):
                if file.is_file() and _is_kept(name := file.relative_to(workspace.root).as_posix()):
                    archive.write(file, name)
        names = [PurePosixPath(name) for name in archive.namelist()]
        models, jobs = (sum(name.match(p) for name in names) for p in ("model.json", "jobs/*.json"))
        contents = Contents(
            city,
            datetime.now(UTC).isoformat(timespec="seconds"),
            counts[0],
            counts[1],
            models,
            jobs,
        )
        if not (contents.nodes or contents.models):
            raise InputError(f"There is no graph and no model to back up in {workspace.root}.")
        about = {
            "format": FORMAT,
            "contents": asdict(contents),
            "stamp": asdict(stamp),
            "schema": schema and asdict(schema),
            "indexes": dump.dump_indexes(database),
        }
        archive.writestr("backup.json", json.dumps(about))
    return contents


def restore_backup(
    database: Database,
    workspace: Workspace,
    city: str,
    path: Path,
    *,
    overwrite: bool,
    progress: Progress,
) -> Contents:
    """Nothing is changed until the whole file has been checked, and its files unpacked."""
    progress("Checking the backup", 0, 1)
    about = _checked(path, city)
    contents, stamp = Contents(**about["contents"]), Stamp(**about["stamp"])
    total = contents.nodes + contents.relationships
    with (
        zipfile.ZipFile(path) as archive,
        load_lock(database),
        tempfile.TemporaryDirectory(dir=workspace.folder("models"), prefix=".") as unpacked,
    ):
        if not (overwrite or read_stamp(database, city).restoring) and not dump.is_empty(database):
            raise InputError(
                f"The Neo4j at {database.address} is not empty. To erase all that it holds and "
                "restore the backup there, add --replace."
            )
        members = [member for member in archive.infolist() if _is_kept(member.filename)]
        needed = sum(member.file_size for member in members)
        require_space(workspace.root, needed + total * _BYTES_EACH * bool(database.server))
        archive.extractall(unpacked, members)
        write_stamp(database, Stamp(city, loading=True, restoring=True))
        done = 0
        with archive.open("nodes.jsonl") as nodes, archive.open("edges.jsonl") as edges:
            for count in dump.load_dump(database, nodes, edges):
                progress("Restoring the graph", done := done + count, total)
        _move_in(Path(unpacked), workspace)
        write_stamp(
            database,
            replace(stamp, city=city),
            about["schema"] and Schema.from_dict(about["schema"]),
        )
    dump.load_indexes(database, about["indexes"])
    return contents


def _checked(path: Path, city: str) -> dict[str, Any]:
    if not path.is_file():
        raise InputError(f"There is no file {path}.")
    try:
        with zipfile.ZipFile(path) as archive:
            about: dict[str, Any] = json.loads(archive.read("backup.json"))
            require_format(path.name, about["format"], FORMAT)
            require_format(path.name, about["stamp"]["format"], GRAPH_FORMAT)
            if archive.testzip():
                raise zipfile.BadZipFile
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, ValueError) as error:
        raise InputError(f"{path.name} is damaged, or is not a backup of urbankg's.") from error
    if (found := about["contents"]["city"]) != city:
        raise InputError(f"{path.name} is a backup of {found!r}, and this city is {city!r}.")
    return about


def _is_kept(name: str) -> bool:
    parts = name.split("/")
    return (
        parts[0] in FOLDERS and not name.endswith(_PASSING) and all(p[:1] not in "." for p in parts)
    )


def _move_in(unpacked: Path, workspace: Workspace) -> None:
    """A model or a job that is here already is kept. Models come before the pointers to them."""
    for entry in sorted(unpacked.glob("*/*"), key=Path.is_file):
        home = workspace.folder(entry.parent.name) / entry.name
        if not (home.exists() and (entry.is_dir() or entry.parent.name == "jobs")):
            shutil.move(entry, home)
