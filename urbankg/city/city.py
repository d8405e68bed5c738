"""`City`: one city's graph and models."""

import json
from collections.abc import Collection
from contextlib import ExitStack, nullcontext, suppress
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from urbankg.city.freshness import RunLog, freshness
from urbankg.city.models import ModelShelf
from urbankg.config import load_config
from urbankg.errors import InputError, NotReadyError, suggest
from urbankg.progress import Progress, silent
from urbankg.store.database import Database
from urbankg.store.query import LIMITS, Limits, read_only_query
from urbankg.store.stamp import load_lock, read_stamp, wait_for_load
from urbankg.workspace import Workspace, require_space

if TYPE_CHECKING:
    import pandas as pd
    from torch_geometric.data import HeteroData

    from urbankg.city.backup import Contents
    from urbankg.city.crashes import Crashes
    from urbankg.city.exports import Exports
    from urbankg.city.imagery.imagery import Imagery
    from urbankg.city.layers import Layers
    from urbankg.city.sites import Sites
    from urbankg.city.snapshots import Snapshots
    from urbankg.ingest.report import BuildReport


class City:
    """The city that a `city.toml` describes.

    Neo4j is reached, or started, on first use. Each method imports what it needs, so that a query
    does not wait for the libraries of a build or a model.
    """

    def __init__(
        self,
        file: str | PathLike[str] = "city.toml",
        progress: Progress = silent,
        job: str | None = None,
    ) -> None:
        self.file = Path(file).expanduser().absolute()
        self.config = load_config(self.file)
        self.workspace = Workspace.of(self.file)
        self.progress = progress
        self.database = Database(self.workspace, progress)
        self.models = ModelShelf(self.workspace, progress, job)

    def build(
        self,
        *,
        dry_run: bool = False,
        redraw: bool = False,
        accept_shrink: bool = False,
        only: Collection[str] | None = None,
    ) -> "BuildReport":
        """Load or refresh the graph, from all sources or from those named in `only`.

        `dry_run` only reports. `redraw` makes new regions. `accept_shrink` loads a source even if
        it has lost most of its rows.
        """
        from urbankg.city.build import Build, Options

        self.config = load_config(self.file)
        names = [source.name for source in self.config.sources]
        for name in set(only or ()) - set(names):
            raise InputError(f"There is no source {name!r}. {suggest(name, names)}")
        require_space(self.workspace.folder("runs"))
        options = Options(dry_run, redraw, accept_shrink, only)
        with ExitStack() as held:
            if not dry_run:
                asked = [s for s in self.config.sources if only is None or s.name in only]
                held.enter_context(RunLog(self.workspace).attempt(asked))
            held.enter_context(load_lock(self.database))
            build = Build(self.config, self.file.parent, self.database, self.workspace, options)
            return build.run(self.progress)

    def remove_source(self, name: str) -> int:
        """Erase all facts, closed ones too, of a source that the city file no longer has.

        Returns how many nodes that was.
        """
        from urbankg.ingest.load import DERIVED
        from urbankg.store.write import erase_source

        if name in [DERIVED, *(source.name for source in load_config(self.file).sources)]:
            raise InputError(
                f"Delete the source {name!r} from {self.file.name} first, or it would come back."
            )
        known = self.rows("MATCH (s:UrbanKG) WHERE s.uid STARTS WITH 'source:' RETURN s.name")[1]
        if [name] not in known:
            raise InputError(
                f"The graph has no source {name!r}. {suggest(name, (n for (n,) in known))}"
            )
        self.build(only=())
        with load_lock(self.database):
            erased = erase_source(self.database, self.config.name, name, DERIVED)
            self.snapshots.discard()
        return erased

    def query(self, cypher: str, parameters: dict[str, Any] | None = None) -> "pd.DataFrame":
        """The rows of a Cypher query that only reads."""
        import pandas as pd

        columns, rows = self.rows(cypher, parameters)
        return pd.DataFrame(rows, columns=columns)

    def rows(
        self,
        cypher: str,
        parameters: dict[str, Any] | None = None,
        limits: Limits = LIMITS,
        *,
        whole: bool = False,
    ) -> tuple[list[str], list[list[Any]]]:
        """As `query`, but the column names and the rows as plain lists.

        It never sees part of a load that is under way. What one that was cut short has left can be
        looked at, unless `whole`.
        """
        while True:
            if (before := read_stamp(self.database, self.config.name)).loading:
                with nullcontext() if whole else suppress(NotReadyError):
                    wait_for_load(self.database, self.config.name)
                    continue
            found = read_only_query(self.database, cypher, parameters, limits)
            if read_stamp(self.database, self.config.name) == before:
                return found

    def status(self) -> dict[str, Any]:
        """The graph's state, where Neo4j is, and how fresh each source is."""
        config = self.config
        with suppress(InputError):  # A server outlives edits to its file, sound ones or not.
            config = load_config(self.file)
        stamp, server = read_stamp(self.database, self.config.name), self.database.server
        rows = {
            source["name"]: source["kept"] for source in json.loads(stamp.report).get("sources", ())
        }
        log = RunLog(self.workspace)
        return {
            "city": stamp.city,
            "graph": "loading, or cut short"
            if stamp.loading
            else "built"
            if stamp.load
            else "not built",
            "generation": stamp.generation,
            "workspace": str(self.workspace.root),
            "neo4j": self.database.address,
            **({"username": "neo4j", "password_file": str(server.password_file)} if server else {}),
            "sources": [
                {"kind": source.kind, "credit": source.credit, "rows": rows.get(source.name)}
                | freshness(source, config, log, in_graph=source.name in rows)
                for source in config.sources
            ],
        }

    def backup(self, path: str | PathLike[str]) -> "Contents":
        """Write the graph, the models and the jobs to one .zip file."""
        from urbankg.city.backup import write_backup

        self.export.check(Path(path), (".zip",))
        return write_backup(
            self.database, self.workspace, self.config.name, Path(path), self.progress
        )

    def restore(self, path: str | PathLike[str], *, replace: bool = False) -> "Contents":
        """Bring a backup back, into an empty Neo4j or, with `replace`, over all that it holds."""
        from urbankg.city.backup import restore_backup

        contents = restore_backup(
            self.database,
            self.workspace,
            self.config.name,
            Path(path),
            overwrite=replace,
            progress=self.progress,
        )
        self.snapshots.discard()
        return contents

    def to_pyg(self) -> "HeteroData":
        """The graph, less dated observations, for PyTorch Geometric."""
        from urbankg.graphml.pyg import to_hetero_data

        return to_hetero_data(self.snapshots.current(self.progress))

    @cached_property
    def sites(self) -> "Sites":
        """Store placement: `train`, `evaluate`, `rank`, `explain`, `what_if` and `stores`."""
        from urbankg.city.sites import Sites

        return Sites(self.snapshots, self.models, lambda: self.config, self.progress)

    @cached_property
    def crashes(self) -> "Crashes":
        """Road safety: `train`, `evaluate`, `forecast`, `explain`, `scores` and `screen`."""
        from urbankg.city.crashes import Crashes

        return Crashes(
            self.snapshots, self.workspace, self.models, lambda: self.config, self.progress
        )

    @cached_property
    def imagery(self) -> "Imagery":
        """Census ratios from images: `train`, `evaluate`, `classify`, `totals` and `infer`."""
        from urbankg.city.imagery.imagery import Imagery

        return Imagery(
            self.file.parent,
            self.workspace,
            self.models,
            lambda: self.config,
            self.build,
            self.progress,
        )

    @cached_property
    def layers(self) -> "Layers":
        """What the map draws: `regions`, `roads`, the high-injury `network` and image `cells`."""
        from urbankg.city.layers import Layers

        return Layers(self.snapshots, lambda: self.crashes.screen(), self.progress)

    @property
    def export(self) -> "Exports":
        """`regions`, `rdf`, `ontology`, and any `table` with the sources' credits."""
        from urbankg.city.exports import Exports

        return Exports(self.database, self.config, self.file.parent)

    @cached_property
    def snapshots(self) -> "Snapshots":
        from urbankg.city.snapshots import Snapshots

        return Snapshots(self.database, self.workspace, self.config.name)

    def close(self) -> None:
        """Let go of Neo4j. A local server stops a few minutes after its last user does."""
        self.database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
