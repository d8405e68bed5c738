"""Population-weighted totals of classified cells, for the user's own zones."""

import geopandas as gpd
import pandas as pd

from urbankg.errors import InputError
from urbankg.ingest.labels.areas import overlaps
from urbankg.ingest.readers.geometry import read_polygons
from urbankg.ingest.readers.table import Table


def zone_totals(cells: pd.DataFrame, zones: Table, census: list[Table]) -> gpd.GeoDataFrame:
    """For each zone: its `residents` in classified cells, their mean `ratio`, the `total` that
    that ratio gives, and the residents by class. A census area's people are spread evenly."""
    if (
        not isinstance(cells, gpd.GeoDataFrame)
        or "class" not in cells
        or not cells.attrs.get("grid")
    ):
        raise InputError("Totals need the classes of a raster's grid, not of tiles or points.")
    bounds, crs = tuple(cells.total_bounds), cells.attrs["grid"][0]
    shapes = read_polygons(zones, bounds)
    if not zones.kept.all():
        line = zones.reasons.first_valid_index()
        raise InputError(f"{zones.file}, line {line}: {zones.reasons[line]}. Mend or delete it.")
    people = pd.concat([_people(table, bounds) for table in census], ignore_index=True)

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
    names = pd.DataFrame(
        {role: zones.text(role) for role in ("id", "name") if zones.has(role)}, shapes.index
    )
    return gpd.GeoDataFrame(names.join(sums), geometry=shapes).reset_index(drop=True)


def _people(table: Table, bounds: tuple[float, float, float, float]) -> gpd.GeoDataFrame:
    """`base` is whom the ratio is of: the adults if they are counted, or else all residents."""
    shapes, residents = read_polygons(table, bounds), table.numbers("population", "count")
    base = table.optional_numbers("adults", "count").fillna(residents)
    return gpd.GeoDataFrame({"residents": residents, "base": base}, geometry=shapes)[table.kept]
