"""Population-weighted totals of classified cells, for the user's own zones."""

import geopandas as gpd
import pandas as pd

from urbankg.errors import InputError
from urbankg.ingest.labels.areas import overlaps
from urbankg.ingest.readers.geometry import Bounds, read_polygons
from urbankg.ingest.readers.table import Table
from urbankg.ingest.sources.census import ROLES


def zone_totals(
    cells: pd.DataFrame, zones: Table, census: list[Table], base: str
) -> gpd.GeoDataFrame:
    """For each zone: its `residents` in classified cells, their mean `ratio`, the `total` that
    that ratio gives, and the residents by class. A census area's people are spread evenly."""
    if (
        not isinstance(cells, gpd.GeoDataFrame)
        or "class" not in cells
        or not cells.attrs.get("grid")
    ):
        raise InputError("Totals need a raster's grid with classes, as `classify` returns it.")
    bounds, crs = tuple(cells.total_bounds), cells.attrs["grid"][0]
    shapes = read_polygons(zones, bounds)
    zones.require_whole()
    people = pd.concat([_people(table, bounds, base) for table in census], ignore_index=True)

    classified = cells[cells["class"].notna()].to_crs(crs)
    inside = overlaps(classified, shapes)
    pieces = classified.iloc[inside["cell"]].reset_index(drop=True)
    pieces.geometry = pieces.intersection(shapes.to_crs(crs).iloc[inside["area"]], align=False)
    shared = overlaps(pieces, people, least=0)
    counts = (
        people[["residents", "base"]].iloc[shared["area"]].mul(shared["of_area"].to_numpy(), axis=0)
    )
    counts = counts.groupby(shared["cell"].to_numpy()).sum().reindex(pieces.index, fill_value=0)
    parts = counts.assign(
        total=counts["base"] * pieces["mean"],
        **{
            name.replace("probability", "residents_in_class"): counts["residents"] * pieces[name]
            for name in pieces.filter(like="probability_")
        },
    )
    sums = (
        parts.groupby(shapes.index[inside["area"]].to_numpy())
        .sum()
        .reindex(shapes.index, fill_value=0)
    )
    sums.insert(2, "ratio", sums["total"] / sums["base"])
    own = pd.DataFrame(zones.cells).drop(
        columns=[zones.raw("geometry").name] if zones.has("geometry") else []
    )
    names = own.rename(columns=lambda name: f"{name}_input" if str(name).lower() in sums else name)
    return gpd.GeoDataFrame(names.join(sums), geometry=shapes).reset_index(drop=True)


def _people(table: Table, bounds: Bounds, base: str) -> gpd.GeoDataFrame:
    """`base` is whom the ratio is of: the target's own denominator, or else adults, or
    residents."""
    shapes, residents = read_polygons(table, bounds), table.numbers("population", "count")
    table.require_whole()
    if base:
        table = Table(
            table.cells,
            table.file,
            table.source.model_copy(update={"columns": {"adults": base}}),
            ROLES,
        )
    counted = table.optional_numbers("adults", "count") if table.has("adults") else residents
    return gpd.GeoDataFrame({"residents": residents, "base": counted}, geometry=shapes)
