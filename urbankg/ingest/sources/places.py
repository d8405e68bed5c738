"""`places`: shops, offices and other venues, with their visits where known."""

import pandas as pd

from urbankg.ingest.brands import add_brands, without_branch
from urbankg.ingest.categories import OTHER, Hierarchy, split_lists
from urbankg.ingest.identity import all_kept
from urbankg.ingest.levels import Levels
from urbankg.ingest.load import Load
from urbankg.ingest.readers.geometry import POSITION
from urbankg.ingest.readers.moments import optional_dates
from urbankg.ingest.readers.table import Table
from urbankg.ingest.sources.visits import add_visits
from urbankg.text import stem

_TEXT = {
    "id": "id place_id venue_id poi_id store_id location_id osm_id",
    "name": "name place_name venue_name store_name",
    "category": "category category_name categories venue_category_name amenity",
    "category_group": "category_group",
    "brand": "brand chain",
    "wikidata": "wikidata",
    "brand_wikidata": "brand_wikidata",
}
ROLES = POSITION | _TEXT | {
    "visits": "visits visitors",
    "sales": "sales annual_sales revenue turnover",
    "size": "size store_size floor_area sales_area sqft sqm size_sqft size_sqm size_m2 area_m2",
    "age": "age store_age age_years years_open",
    "opened": "opened open_date opening_date date_opened year_opened opening_year",
}  # fmt: skip
_NOT_ATTRIBUTES = ["classes", "category", "category_group", "brand", "brand_wikidata"]


def add_places(
    load: Load, sources: list[list[Table]], visits: list[list[Table]], chains: pd.DataFrame
) -> None:
    """All sources come together, since they share categories and brands.

    `chains` is the table of `knowledge.link.known_chains`.
    """
    hierarchy, same = Hierarchy(load.schema, load.categories), ["name", "longitude", "latitude"]
    rows = all_kept(sources, lambda table: _read(load, table), "place", same)
    rows = _completed(rows, hierarchy, chains)
    categories = split_lists(rows["category"])
    each = rows.loc[categories.index]
    classes = hierarchy.add(load.facts, each["uid"], categories, each["category_group"])

    places = rows.groupby("uid", as_index=False).first()
    if visits:
        counted = pd.concat([add_visits(load, tables, places) for tables in visits])
        places["visits"] = (
            places["uid"].map(counted.groupby(level=0).sum()).fillna(places["visits"])
        )
    places["classes"] = places["uid"].map(classes)
    unplaced = places["category"][places["classes"].str[0] == OTHER].dropna()
    if len(unplaced) > len(places) / 4:
        load.notes.append(
            f"{len(unplaced):,} places have categories that fit no class, such as "
            f'{unplaced.mode()[0]!r}. Place them under [categories], as in "Bistrot" = "Cafe".'
        )
    for names, part in places.groupby("classes"):
        load.add_located(names, part.drop(columns=_NOT_ATTRIBUTES))
    add_brands(load.facts, places.assign(cls=places["classes"].str[0]), load.schema)
    Levels.visits().link(load.facts, places["uid"], "HAS_VISIT_LEVEL", places["visits"])


def _read(load: Load, table: Table) -> pd.DataFrame:
    rows = load.locate(table)
    for role in _TEXT:
        rows[role] = table.text(role)
    if table.source.category:
        rows["category"] = rows["category"].fillna(table.source.category)
    elif not table.has("category"):
        table.notes.append("no category column, so categories are guessed from the names")
    if not table.has("name"):
        table.notes.append("no name column, so no chains are found; map one in `columns`")
    rows["visits"] = table.optional_numbers("visits", "count")
    if table.has("sales"):
        for role in ("sales", "size", "age"):
            rows[role] = table.optional_numbers(role, "amount")
        for role in ("sales", "size"):  # A closed or unopened store says nothing about its site.
            rows[role] = table.unknown_where(rows[role], rows[role] == 0, f"{role} is 0")
        if table.has("opened"):
            opened = optional_dates(table, "opened")
            later = pd.to_datetime(opened) > pd.Timestamp.now()
            rows["opened"] = table.unknown_where(opened, later, "opened is in the future")
    return rows.sort_index(axis="columns")


def _completed(rows: pd.DataFrame, hierarchy: Hierarchy, chains: pd.DataFrame) -> pd.DataFrame:
    """Brands and categories that the rows lack, from the known chains and then from their names."""
    names = rows["brand"].fillna(rows["name"]).fillna("")
    chain = chains.reindex([stem(without_branch(name)) for name in names]).set_axis(rows.index)
    # A station called Subway is not a sandwich shop.
    stated = chain["brand"].notna() & rows["category"].notna()
    differs = rows["category"][stated].map(hierarchy.group) != chain["category"][stated].map(
        hierarchy.group
    )
    rows = rows.fillna(chain.drop(differs.index[differs.astype(bool)]))
    unknown = rows["category"].isna() & rows["name"].notna()
    return rows.fillna({"category": rows["name"][unknown].map(hierarchy.from_name).astype("str")})
