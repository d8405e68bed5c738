"""Pulls the graph out of Neo4j once for each load, and keeps the result."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar

import pandas as pd
from filelock import FileLock

from urbankg.errors import DatabaseError
from urbankg.graphml.snapshot import FORMAT, Snapshot
from urbankg.progress import Progress
from urbankg.store.database import Database
from urbankg.store.paths import read_paths
from urbankg.store.pull import pull_static
from urbankg.store.stamp import (
    Stamp,
    read_schema,
    read_stamp,
    require_built,
    wait_for_load,
    whole_load,
)
from urbankg.workspace import Workspace, new_folder

KEPT = 3
Answer = TypeVar("Answer")
Tables = dict[str, pd.DataFrame]


class _LoadedError(DatabaseError):
    """The graph is no longer the snapshot's."""


class Snapshots:
    def __init__(self, database: Database, workspace: Workspace, city: str) -> None:
        self._database, self._workspace, self._city = database, workspace, city
        self._latest: Snapshot | None = None

    def current(self, progress: Progress) -> Snapshot:
        """The last whole load. If it has not been pulled and another is under way, that one."""
        if (latest := self._latest) and latest.load == whole_load(self._database):
            return latest
        while True:
            stamp = read_stamp(self._database, self._city)
            if not stamp.loading:
                require_built(stamp)
            if self._latest and self._latest.load == stamp.load:
                return self._latest
            if snapshot := self._open_or_pull(stamp, progress):
                self._latest = snapshot
                return snapshot
            wait_for_load(self._database, self._city)

    def with_tables(
        self, name: str, pull: Callable[[Database], Tables], progress: Progress
    ) -> tuple[Snapshot, Tables]:
        """The current snapshot, and further tables of its load, which are kept beside it."""
        while True:
            snapshot, stamp = self.current(progress), read_stamp(self._database, self._city)
            shelf = self._workspace.folder("snapshots")
            with FileLock(shelf / "pull.lock"):
                home = next(shelf.glob(f"*-{snapshot.load}-v{FORMAT}"), None)
                if home and (files := list((home / name).glob("*.parquet"))):
                    return snapshot, {file.stem: pd.read_parquet(file) for file in files}
                if not stamp.loading and stamp.load == snapshot.load:
                    progress("Pulling the graph", 0, 1)
                    tables = pull(self._database)
                    if read_stamp(self._database, self._city) == stamp:
                        if home:
                            with new_folder(home / name) as draft:
                                for table, rows in tables.items():
                                    rows.to_parquet(draft / f"{table}.parquet")
                        return snapshot, tables
            wait_for_load(self._database, self._city)

    @contextmanager
    def path_finder(self, snapshot: Snapshot) -> Iterator[Callable[[str], list[dict[str, Any]]]]:
        """Runs Cypher that returns paths. Leaving fails unless the graph is still the
        snapshot's."""

        try:
            yield cache(partial(read_paths, self._database))
        finally:  # Paths from another load may also be why it failed.
            if whole_load(self._database) != snapshot.load:
                raise _LoadedError(
                    "The graph is being loaded. Try again when that has finished, or run "
                    "`urbankg build` if it was cut short."
                )

    def between_loads(self, explain: Callable[[], Answer]) -> Answer:
        """What `explain` gives, asked again after any load that its paths ran into."""
        while True:
            try:
                return explain()
            except _LoadedError:
                wait_for_load(self._database, self._city)

    def discard(self) -> None:
        shelf = self._workspace.folder("snapshots")
        with FileLock(shelf / "pull.lock"):
            for folder in filter(Path.is_dir, shelf.iterdir()):
                shutil.rmtree(folder)

    def _open_or_pull(self, stamp: Stamp, progress: Progress) -> Snapshot | None:
        shelf = self._workspace.folder("snapshots")
        folder = shelf / f"{stamp.generation:06}-{stamp.load}-v{FORMAT}"
        with FileLock(shelf / "pull.lock"):
            if folder.exists():
                return Snapshot.open(folder)
            if stamp.loading:
                return None
            progress("Pulling the graph", 0, 1)
            schema = read_schema(self._database)
            assert schema
            snapshot = Snapshot(
                stamp.load, stamp.margin, schema, *pull_static(self._database, schema)
            )
            progress("Pulling the graph", 1, 1)
            if read_stamp(self._database, self._city) != stamp:
                return None  # A load began during the pull, which may have seen part of it.
            with new_folder(folder) as draft:
                snapshot.save(draft)
            for old in sorted(
                filter(Path.is_dir, shelf.iterdir()), key=lambda p: p.stat().st_mtime
            )[:-KEPT]:
                shutil.rmtree(old)
            return snapshot
