"""Reads a city's sources into checked facts. Nothing here touches the graph.

Most sources shape each other, through shared levels, categories and regions, and are read together.
A source of events (crashes or weather) depends only on the ground, and can be read alone.
"""

from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd
import shapely

from urbankg.config import CityConfig, Source
from urbankg.errors import InputError
from urbankg.ingest.knowledge.link import add_knowledge, known_chains
from urbankg.ingest.load import Load
from urbankg.ingest.readers.table import NoRowsError, Roles, Table
from urbankg.ingest.regions import add_regions, draw_regions
from urbankg.ingest.report import SourceReport, rejected_rows
from urbankg.ingest.sources import (
    boundary,
    census,
    crashes,
    flows,
    gtfs,
    imagery,
    places,
    prices,
    roads,
    stations,
    things,
    visits,
    weather,
    zones,
)
from urbankg.ingest.user_columns import user_roles
from urbankg.ontology.facts import Facts, Nodes
from urbankg.ontology.schema import Schema
from urbankg.ontology.validate import validate
from urbankg.progress import Progress
from urbankg.regions import RegionMap

ROLES: dict[str, Roles] = {
    "boundary": boundary.ROLES,
    "regions": zones.ROLES,
    "roads": roads.ROLES,
    "places": places.ROLES,
    "visits": visits.ROLES,
    "stations": stations.ROLES,
    "gtfs": gtfs.ROLES,
    "flows": flows.ROLES,
    "prices": prices.ROLES,
    "weather": weather.ROLES,
    "crashes": crashes.ROLES,
    "census": census.ROLES,
    "things": things.ROLES,
}
EVENTS = {"crashes": crashes.add_crashes, "weather": weather.add_weather}
Files = dict[str, list[Path]]
"""By source. A source of flows by zone has its zones' file under `<name>/zones`."""


@dataclass(frozen=True)
class Ground:
    """What the graph holds already."""

    regions: pd.DataFrame | None = None
    """`region_id`, `name` and `wkt` of the regions to keep; with None they are drawn."""
    margin: float = 0.0
    nodes: list[Nodes] = field(default_factory=list)
    """What events are linked to, if only events are read."""


@dataclass(frozen=True)
class Prepared:
    facts: Facts
    regions: RegionMap
    sources: list[SourceReport]
    notes: list[str]
    rejected: dict[str, pd.DataFrame]
    """Rows, by source."""


def prepare(
    config: CityConfig, files: Files, schema: Schema, ground: Ground, progress: Progress
) -> Prepared:
    """Read the sources that `files` has: events alone if `ground` has nodes, or else the rest
    too."""
    sources = [source for source in config.sources if source.name in files]
    tables: dict[str, list[list[Table]]] = defaultdict(list)
    for done, source in enumerate(sources):
        progress("Reading sources", done, len(sources))
        if source.kind in ROLES and (read := read_tables(source, files[source.name], schema)):
            tables[source.kind].append(read)
    progress("Reading sources", len(sources), len(sources))

    progress("Making regions and facts", 0, 3)
    reports: list[SourceReport] = []
    if ground.nodes and ground.regions is not None:
        regions = RegionMap(ground.regions["region_id"], ground.regions["wkt"], ground.margin)
        load = Load(schema, config.timezone, regions, Facts(known=ground.nodes))
    else:
        load, reports = _add_static(config, files, schema, tables, ground.regions)
        reports += add_knowledge(load, config.of_kind("wikidata", "conceptnet"), files, progress)
    progress("Making regions and facts", 1, 3)
    for kind, add in EVENTS.items():
        for read in tables[kind]:
            add(load, read)
    progress("Making regions and facts", 2, 3)

    every = [read for of_kind in tables.values() for read in of_kind]
    by_name = {report.name: report for report in [*reports, *map(SourceReport.of, every)]}
    reports = [by_name.get(s.name) or SourceReport(s.name, s.kind, 0, 0, {}, []) for s in sources]
    for report in reports:
        _add_source(load, report)
    if load.facts.nodes:
        validate(load.facts, schema)
    progress("Making regions and facts", 3, 3)
    rejected = {read[0].source.name: rejected_rows(read) for read in every}
    return Prepared(load.facts, load.regions, reports, load.notes, rejected)


def read_tables(source: Source, paths: list[Path], schema: Schema) -> list[Table]:
    roles, tables = ROLES[source.kind] | user_roles(source, schema), []
    for path in paths:
        try:
            tables.append((gtfs.Feed if source.kind == "gtfs" else Table).read(path, source, roles))
        except NoRowsError:
            if not source.optional:
                raise
    return tables


def _add_static(
    config: CityConfig,
    files: Files,
    schema: Schema,
    tables: dict[str, list[list[Table]]],
    frozen: pd.DataFrame | None,
) -> tuple[Load, list[SourceReport]]:
    outlines, own, lines = (
        [t for read in tables[kind] for t in read] for kind in ("boundary", "regions", "roads")
    )
    if not (outlines or own or lines):
        raise InputError('Regions are drawn from roads. Add a [[source]] with kind = "roads".')
    land = boundary.read_land(outlines) if outlines else None
    zoned = zones.read_zones(own, land) if own else None
    if zoned is not None and not land:
        land = shapely.union_all(shapely.from_wkt(zoned["wkt"].to_numpy(object)))
    network = roads.read_roads(lines, land) if lines else None
    drawn = next((r for r in (frozen, zoned) if r is not None), None)
    drawn = (draw_regions(land, network) if drawn is None else drawn).sort_values(
        "region_id", ignore_index=True
    )
    # With no boundary the outermost road is the edge, and its far side is in the city too.
    regions = RegionMap(drawn["region_id"], drawn["wkt"], margin=1.0 if land else 100.0)
    load = Load(schema, config.timezone, regions, categories=config.categories)
    moved = land and abs(shapely.area(regions.shapes).sum() / land.area - 1) > 0.005
    if moved or (zoned is not None and set(zoned["wkt"]) != set(drawn["wkt"])):
        load.notes.append(
            "The boundary or zones have changed, but not the regions. Run `urbankg build --redraw`."
        )

    if network is not None:
        roads.add_roads(load, network)
    _add_located(load, config, files, tables)
    reports = imagery.add_imagery(load, config.of_kind("imagery"), files)
    if config.of_kind("weather"):
        weather.add_weather_types(load)
    names = {} if zoned is None else zoned.set_index("region_id")["name"].to_dict()
    add_regions(load, drawn["region_id"].map(names).astype("str").fillna(drawn["name"]))
    things.add_user_links(load)
    return load, reports


def _add_located(
    load: Load, config: CityConfig, files: Files, tables: dict[str, list[list[Table]]]
) -> None:
    by_zone = [read for read in tables["flows"] if flows.is_by_zone(read[0])]
    by_station = [read for read in tables["flows"] if read not in by_zone]
    if by_station and not (tables["stations"] or tables["gtfs"]):
        raise InputError(
            'Flows are counted at stations or in `zones`. Add a [[source]] with kind = "stations".'
        )
    if tables["visits"] and not tables["places"]:
        raise InputError('Visits are made to places. Add a [[source]] with kind = "places".')

    if tables["places"]:
        chains = known_chains(config.of_kind("wikidata"), files)
        places.add_places(load, tables["places"], tables["visits"], chains)
    if tables["stations"] or tables["gtfs"]:
        stations.add_stations(load, tables["stations"] + tables["gtfs"], by_station)
    if by_zone:
        flows.add_zone_flows(
            load, [(read, _zones_of(read[0].source.name, config, files)) for read in by_zone]
        )
    if tables["prices"]:
        prices.add_prices(load, tables["prices"])
    if tables["census"]:
        census.add_census(load, tables["census"])
    for read in tables["things"]:
        things.add_things(load, read)


def _zones_of(name: str, config: CityConfig, files: Files) -> Table | None:
    (source,) = (source for source in config.sources if source.name == name)
    if not source.zones:
        return None
    columns = {"id": source.zone_key} if source.zone_key else {}
    return Table.read(
        files[f"{name}/zones"][0], source.model_copy(update={"columns": columns}), flows.ZONE_ROLES
    )


def _add_source(load: Load, report: SourceReport) -> None:
    node: dict[str, object] = {
        "uid": f"source:{report.name}",
        "name": report.name,
        "kind": report.kind,
    }
    if report.credit:
        node["credit"] = report.credit
    if report.name in load.days:
        node["days"] = sorted(load.days[report.name].unique())
    load.facts.add("Source", report.name, pd.DataFrame([node]))
