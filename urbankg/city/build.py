"""A build: read and check the sources that changed, then write what differs as one whole load."""

import json
import uuid
from collections.abc import Collection
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from urbankg.config import CityConfig, Source
from urbankg.errors import InputError
from urbankg.export import write_table
from urbankg.ingest.inputs import GROUND, Inputs, origin_digest
from urbankg.ingest.load import DERIVED
from urbankg.ingest.pipeline import EVENTS, Ground, Prepared, prepare
from urbankg.ingest.report import BuildReport, SourceReport
from urbankg.ontology.cache import load_schema
from urbankg.ontology.facts import Nodes
from urbankg.progress import Progress
from urbankg.store.changes import NO_CHANGES, Changes, compare
from urbankg.store.database import Database
from urbankg.store.pull import graph_size, pull_nodes
from urbankg.store.stamp import read_schema, read_stamp, record_load, require_restored, write_stamp
from urbankg.store.write import Writer
from urbankg.workspace import Workspace, require_space

BYTES_A_CHANGE = 600
"""In Neo4j's store and its log."""
SHRINK_SHARE, SHRINK_ROWS = 0.5, 10
"""A source that had this many rows is held back if it drops below this share of them."""


@dataclass(frozen=True)
class Options:
    dry_run: bool = False
    redraw: bool = False
    accept_shrink: bool = False
    only: Collection[str] | None = None
    """The sources to refresh. Others are read again only where these depend on them."""


class Build:
    """Make and run it under the load lock."""

    def __init__(
        self,
        config: CityConfig,
        folder: Path,
        database: Database,
        workspace: Workspace,
        options: Options,
    ) -> None:
        self._config, self._database, self._workspace, self._options = (
            config,
            database,
            workspace,
            options,
        )
        self._schema = load_schema(folder / config.ontology if config.ontology else None)
        self._asked = (
            {s.name for s in config.sources} if options.only is None else set(options.only)
        )
        self._inputs = Inputs(config, folder, self._schema, workspace, self._asked)
        self._stamp = stamp = read_stamp(database, config.name)
        require_restored(stamp)
        self._last = BuildReport.from_json(stamp.report, config.name)
        self._earlier = read_schema(database)
        self._before = {source.name: source for source in self._last.sources}
        # After a load was cut short, or a change made by hand, nothing stored can be relied on.
        self._thorough = not stamp.load or stamp.loading or stamp.size != graph_size(database)
        self._drawing = options.redraw or stamp.drawing or not stamp.load

    def run(self, progress: Progress) -> BuildReport:
        sources, static, digests = self._plan(progress)
        if sources or static or self._removed():
            files = self._inputs.files(sources)
            prepared = prepare(
                self._config, files, self._schema, self._ground(sources, static), progress
            )
            report = self._load(prepared, digests, static, progress)
        else:
            unchanged = [replace(source, changed=0) for source in self._last.sources]
            report = replace(self._last, sources=unchanged, changes=NO_CHANGES)
        if not self._options.dry_run:
            self._inputs.downloads.commit(self._config.sources)
        return report

    def _plan(self, progress: Progress) -> tuple[list[Source], bool, dict[str, str]]:
        """The sources to read, whether those include all but the events, and their digests."""
        sources, digests = self._config.sources, dict[str, str]()

        def differs(source: Source) -> bool:
            if source.name not in digests:
                digests[source.name] = self._inputs.digest(source)
            before = self._before.get(source.name)
            return before is None or before.inputs != digests[source.name]

        remote = [source for source in sources if source.url and source.name in self._asked]
        for done, source in enumerate(remote):
            progress("Fetching sources", done, len(remote))
            self._inputs.files([source])
        changed = [source for source in sources if source.name in self._asked and differs(source)]
        gone = {source.kind for source in self._removed()}
        kinds = gone | {source.kind for source in changed}
        everything = self._thorough or self._drawing or self._earlier != self._schema
        # The types of weather are static facts, which come and go with its sources.
        had_weather = any(source.kind == "weather" for source in self._last.sources)
        static = (
            everything
            or bool(kinds - set(EVENTS))
            or had_weather != bool(self._config.of_kind("weather"))
        )
        if static:
            kinds |= {
                source.kind for source in sources if source.kind not in EVENTS and differs(source)
            }
            moved = everything or not kinds.isdisjoint(GROUND)  # Events lie on regions and roads.
            changed = [s for s in sources if moved or s in changed or s.kind not in EVENTS]
            digests |= {s.name: self._inputs.digest(s) for s in changed if s.name not in digests}
        return changed, static, digests

    def _removed(self) -> list[SourceReport]:
        present = {(source.name, source.kind) for source in self._config.sources}
        return [
            source for source in self._last.sources if (source.name, source.kind) not in present
        ]

    def _ground(self, sources: list[Source], static: bool) -> Ground:
        if self._drawing:
            return Ground()
        regions = pull_nodes(self._database, "Region", "region_id", "name", "wkt")
        if static:
            return Ground(regions if len(regions) else None)
        wanted = {"Region": [], "WeatherType": list[str]()}
        if any(source.kind == "crashes" for source in sources):
            wanted |= {"RoadSegment": ["wkt"], "Junction": ["longitude", "latitude"]}
        nodes = [
            Nodes((cls,), DERIVED, pull_nodes(self._database, cls, *p)) for cls, p in wanted.items()
        ]
        return Ground(
            regions.sort_values("region_id", ignore_index=True), self._stamp.margin, nodes
        )

    def _load(
        self, prepared: Prepared, digests: dict[str, str], static: bool, progress: Progress
    ) -> BuildReport:
        _save_rejected(prepared, self._config, self._workspace.folder("rejected"))
        read = {report.name: report for report in prepared.sources}
        skipped = {source.name for source in self._config.sources} - set(read)
        progress("Comparing with the graph", 0, 1)
        changes = compare(
            self._database,
            prepared.facts,
            self._schema,
            skipped=skipped if static else skipped | {DERIVED},
            thorough=self._thorough,
        )
        progress("Comparing with the graph", 1, 1)
        reports, changed = [], changes.by_source()
        for source in self._config.sources:
            if report := read.get(source.name):
                report = replace(report, origin=origin_digest(source), inputs=digests[source.name])
                self._refuse_shrunken(report)
            if report := report or self._before.get(source.name):
                reports.append(replace(report, changed=changed[source.name]))
        notes = prepared.notes if static else self._last.notes
        built = BuildReport(
            self._config.name,
            len(prepared.regions.ids),
            reports,
            notes,
            changes.counts(),
            self._stamp.generation,
        )
        return (
            built
            if self._options.dry_run
            else self._write(changes, built, prepared.regions.margin, progress)
        )

    def _refuse_shrunken(self, report: SourceReport) -> None:
        before = self._before.get(report.name)
        if not before or before.origin != report.origin or self._options.accept_shrink:
            return
        if report.kind == "imagery":  # Its cells change only when the user asks.
            return
        is_knowledge = report.kind in ("wikidata", "conceptnet")
        rows = (report.read, before.read) if is_knowledge else (report.kept, before.kept)
        if rows[1] >= SHRINK_ROWS and rows[0] < SHRINK_SHARE * rows[1] and not self._drawing:
            raise InputError(
                f"Source {report.name!r} has shrunk from {rows[1]:,} rows to {rows[0]:,}, so the "
                "load was held back. If that is right, run `urbankg build --accept-shrink`."
            )

    def _write(
        self, changes: Changes, report: BuildReport, margin: float, progress: Progress
    ) -> BuildReport:
        database, stamp, earlier = self._database, self._stamp, self._earlier
        if (
            any(report.changes.values())
            or stamp.loading
            or (stamp.margin, earlier) != (margin, self._schema)
        ):
            if database.server:
                require_space(self._workspace.root, BYTES_A_CHANGE * sum(report.changes.values()))
            write_stamp(database, replace(stamp, loading=True, drawing=self._drawing))
            Writer(database, self._schema, earlier).apply(changes, progress)
            stamp = replace(stamp, generation=stamp.generation + 1, load=uuid.uuid4().hex)
            report = replace(report, generation=stamp.generation)
            sources = json.dumps([asdict(source) for source in report.sources])
            changed = [source.name for source in report.sources if source.changed]
            record_load(
                database,
                stamp.generation,
                {**report.changes, "changed": changed, "sources": sources},
            )
        whole = replace(
            stamp, loading=False, drawing=False, margin=margin, size=graph_size(database)
        )
        write_stamp(database, replace(whole, report=json.dumps(asdict(report))), self._schema)
        return report


def _save_rejected(prepared: Prepared, config: CityConfig, folder: Path) -> None:
    unread = {source.name for source in config.sources} - {
        source.name for source in prepared.sources
    }
    for old in folder.glob("*.csv"):
        if old.stem not in unread:
            old.unlink()
    for source, rows in prepared.rejected.items():
        if len(rows):
            write_table(rows, folder / f"{source}.csv")
