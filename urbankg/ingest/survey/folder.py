"""Drafts a city from a folder of files. Every source that is left in has been tried."""

import glob
import os
import re
import zipfile
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from textwrap import shorten

import pandas as pd
import shapely
from tzfpy import get_tz

from urbankg.config import CityConfig, find_files
from urbankg.errors import InputError
from urbankg.ingest.knowledge.wikidata_items import read_items
from urbankg.ingest.pipeline import Ground, Prepared, prepare
from urbankg.ingest.readers.files import EXTENSIONS
from urbankg.ingest.readers.geometry import read_shapes
from urbankg.ingest.readers.table import Table
from urbankg.ingest.survey.draft import Draft, city_text
from urbankg.ingest.survey.guess import ANY_ROLES, guess_columns, guess_kind, probe
from urbankg.ingest.survey.joins import join_counts
from urbankg.ontology.cache import load_schema
from urbankg.progress import Progress, silent
from urbankg.text import words

MAX_FILES = 2_000
_ORDER = (
    "boundary osm roads regions places visits stations gtfs flows prices census weather crashes"
)


def draft_folder(folder: Path, home: Path, progress: Progress) -> str:
    """The text of a city file that will lie in `home`."""
    groups, drafts, tables = _groups(folder), [], {}
    for done, (pattern, paths) in enumerate(groups.items()):
        progress("Looking at files", done, len(groups))
        draft, read = _draft(pattern, paths, folder, home)
        name = (
            "-".join(words(Path(pattern).name.split(".")[0].replace("[0-9]", "")))[:60] or "source"
        )
        while name in tables or name == "derived":
            name += "-2"
        draft.keys = {"kind": draft.kind, "name": name} | draft.keys
        drafts.append(draft)
        tables[name] = read
    progress("Looking at files", len(groups), len(groups))
    order = _ORDER.split()
    drafts.sort(key=lambda draft: order.index(draft.kind) if draft.kind in order else len(order))
    _choose_among_alternatives(drafts, tables)
    needs = join_counts(drafts, tables)
    timezone = _try_all(drafts, needs, home, progress)
    drafts += _imagery(folder, home)
    return city_text(folder.resolve().name.replace("_", " ").title() or "City", timezone, drafts)


def _groups(folder: Path) -> dict[str, list[Path]]:
    """Data files by a glob. Those whose names differ only in a year or a date are one source."""
    groups = defaultdict(list)
    for root, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if not name.startswith((".", "__")))
        is_feed = {"stops.txt", "stop_times.txt"} <= set(names)
        for path in [Path(root)] if is_feed else [Path(root, name) for name in sorted(names)]:
            if is_feed or (
                path.suffix.lower() in EXTENSIONS
                and not re.match(r"[.~]|readme|licen", path.name.lower())
            ):
                dated = re.sub(
                    r"(?<!\d)(19|20)\d\d([-_]?\d\d){0,2}(?!\d)",
                    lambda m: re.sub(r"\d", "[0-9]", m[0]),
                    glob.escape(path.name),
                )
                groups[str(Path(glob.escape(str(path.parent)), dated))].append(path)
        if len(groups) > MAX_FILES:
            raise InputError(
                f"{folder} holds over {MAX_FILES:,} data files. Name the city's own folder."
            )
    if not groups:
        raise InputError(
            f"There are no data files in {folder}. Name a folder with the city's files."
        )
    return {pattern if paths[1:] else str(paths[0]): paths for pattern, paths in groups.items()}


def _imagery(folder: Path, home: Path) -> list[Draft]:
    """A source for the TIFFs of each folder."""
    tiffs = (path for path in folder.rglob("*") if path.suffix.lower() in (".tif", ".tiff"))
    seen = [
        path
        for path in tiffs
        if not any(part.startswith((".", "__")) for part in path.relative_to(folder).parts)
    ]
    patterns = sorted(
        {str(Path(glob.escape(str(path.parent)), f"*{path.suffix}")) for path in seen}
    )
    doubt = "keep this if they are georeferenced aerial or satellite images of one date."
    return [
        Draft(
            {
                "kind": "imagery",
                "name": f"geotiffs-{number}",
                "path": _as_written(pattern, folder, home),
            },
            doubts=[doubt],
        )
        for number, pattern in enumerate(patterns, 1)
    ]


def _as_written(pattern: str, folder: Path, home: Path) -> str:
    inside = folder.resolve().is_relative_to(home.resolve())
    return os.path.relpath(pattern, home) if inside else str(Path(pattern).absolute())


def _draft(pattern: str, paths: list[Path], folder: Path, home: Path) -> tuple[Draft, list[Table]]:
    draft = Draft({"path": _as_written(pattern, folder, home)})
    if kind := _kind_of_container(paths[0]):
        draft.keys["kind"] = kind
        return draft, []
    try:
        tables = [Table.read(path, probe(pattern), ANY_ROLES) for path in paths]
        kind = guess_kind(tables[0], os.path.relpath(pattern, folder))
        header = ", ".join(map(str, tables[0].cells.columns))
        draft.about = f"{sum(len(table.cells) for table in tables):,} rows: {shorten(header, 300)}"
        if kind is None:
            raise InputError("It has no positions, and no counts or weather that urbankg knows.")
        draft.keys["kind"] = kind
        guess_columns(tables, draft)
    except InputError as error:
        draft.left_out, tables = str(error), []
    return draft, tables


def _kind_of_container(path: Path) -> str | None:
    """The kinds that are not one table."""
    name = path.name.lower()
    if path.is_dir():
        return "gtfs"
    if name.endswith(".zip") and zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            return "gtfs" if any(m.endswith("stop_times.txt") for m in archive.namelist()) else None
    if re.search(r"\.(pbf|osm)(\.\w+)?$", name):
        return "osm"
    if re.search("wikidata|nsi", name):
        with suppress(InputError):
            return "wikidata" if next(read_items(path, "en"), None) else None
    return "conceptnet" if "conceptnet" in name else None


def _choose_among_alternatives(drafts: list[Draft], tables: dict[str, list[Table]]) -> None:
    """Of some kinds a city takes one source: the one with the most rows."""
    reasons = {
        "boundary": "It is a second outline.",
        "roads": "Two copies of a street would leave slivers between them.",
        "prices": "A city's prices must share one unit.",
        "weather": "It is a second source of weather.",
    }
    for kind, reason in reasons.items():
        rivals = [draft for draft in drafts if draft.kind == kind and not draft.left_out]
        rivals.sort(
            key=lambda draft: -sum(len(table.cells) for table in tables[draft.keys["name"]])
        )
        for draft in rivals[1:]:
            draft.left_out = (
                f"{reason} Use it in place of {rivals[0].keys['name']} if it is better."
            )
    if any(draft.kind in ("roads", "osm") for draft in drafts):
        for draft in drafts:
            if draft.kind == "regions":
                draft.left_out = (
                    "Put it in if these zones, rather than the roads' faces, are to be the regions."
                )


def _try_all(
    drafts: list[Draft], needs: dict[str, Draft], home: Path, progress: Progress
) -> str | None:
    """Leave out the sources that cannot be loaded. Returns the time zone, if the ground shows
    it."""
    live = [draft for draft in drafts if not draft.left_out]
    ground = next(
        (draft for draft in live if draft.kind in ("boundary", "osm", "roads", "regions")), None
    )
    if ground is None:
        raise InputError(
            "No file holds roads or a boundary, which a city needs. Add one to the folder."
        )
    try:
        land = _land(ground, home)
    except InputError as error:
        ground.doubts.append(f"{error} Until then no source can be tried.")
        return None
    regions = Ground(pd.DataFrame({"region_id": ["all"], "name": ["all"], "wkt": [land.wkt]}))
    timezone = str(get_tz(*land.representative_point().coords[0]))
    for done, draft in enumerate(live):
        progress("Trying sources", done, len(live))
        needed = needs.get(draft.keys["name"])
        if needed and needed.left_out:
            draft.left_out = f"It needs {needed.keys['name']}."
        elif draft is not ground:
            try:
                _judge(
                    draft, _trial([ground, *filter(None, [needed]), draft], timezone, regions, home)
                )
            except InputError as error:
                draft.left_out = str(error)
    progress("Trying sources", len(live), len(live))
    return timezone


def _land(ground: Draft, home: Path) -> shapely.Geometry:
    """The city as one region, which is enough to try the sources on."""
    source = (
        ground.source().model_copy(update={"kind": "roads"})
        if ground.kind == "osm"
        else ground.source()
    )
    table = Table.read(
        find_files(str(source.path), source, home)[0],
        source,
        ANY_ROLES | dict.fromkeys(source.columns, ""),
    )
    shapes = read_shapes(table, None)[table.kept].make_valid()
    return shapes.union_all() if source.kind != "roads" else shapely.box(*shapes.total_bounds)


def _trial(drafts: list[Draft], timezone: str, regions: Ground, home: Path) -> Prepared:
    config = CityConfig(
        name="trial", timezone=timezone, source=[draft.source() for draft in drafts]
    )
    files = {s.name: find_files(str(s.path), s, home) for s in config.sources}
    files |= {f"{s.name}/zones": find_files(s.zones, s, home) for s in config.sources if s.zones}
    return prepare(config, files, load_schema(), regions, silent)


def _judge(draft: Draft, trial: Prepared) -> None:
    report = trial.sources[-1]
    draft.doubts += [f"{note}." for note in report.notes if "category" not in note][:3]
    if report.kept < report.read / 2 and draft.kind not in ("gtfs", "wikidata", "conceptnet"):
        reason = max(report.rejected, key=report.rejected.__getitem__)
        draft.doubts.append(
            f"only {report.kept:,} of {report.read:,} rows are kept; most others are {reason!r}."
        )
