"""`urbankg sites explain` and `what-if`."""

import math
from dataclasses import asdict
from pathlib import Path
from textwrap import indent
from typing import TYPE_CHECKING, Annotated

import typer

from urbankg.cli.reasons import factor, reason_lines, show_cypher
from urbankg.cli.sites.options import Brand, Category, Size, say_if_blind
from urbankg.cli.terminal import (
    DEFAULT_CITY,
    AsJson,
    CityFile,
    open_city,
    say,
    show,
    show_json,
    show_table,
)

if TYPE_CHECKING:
    from urbankg.graphml.sites.results import Explanation
    from urbankg.graphml.whatif.results import Opening

Longitude = Annotated[float, typer.Option(help="The site's longitude.")]
Latitude = Annotated[float, typer.Option(help="The site's latitude.")]


def explain(
    category: Category,
    lon: Longitude,
    lat: Latitude,
    brand: Brand = None,
    size: Size = None,
    reasons: Annotated[int, typer.Option(help="How many reasons to list.")] = 6,
    city_file: CityFile = DEFAULT_CITY,
    as_json: AsJson = False,
) -> None:
    """One site's prediction, its reasons, and the Cypher behind each."""
    with open_city(city_file) as city:
        site = city.sites.explain(category, lon, lat, brand=brand, size=size, reasons=reasons)
    say_if_blind(site.holdout_brand)
    if as_json:
        show_json(asdict(site))
    else:
        show_explanation(site, cypher=True)


def show_explanation(site: "Explanation", *, cypher: bool) -> None:
    where = (
        f"{site.category} at {site.longitude:.5f}, {site.latitude:.5f} (region {site.region_id})"
    )
    if site.target == "openings":
        show(f"{where}: {site.score:,.2f}, which is {site.meaning}.")
        show(f"  It starts from {math.exp(site.baseline):,.2f}. Here:")
    else:
        unit = "simulated " * site.simulated + site.meaning.removeprefix("expected ")
        show(f"{where}: {site.score:,.0f} {unit}, 80% range {site.low:,.0f} to {site.high:,.0f}")
        show(
            f"  A store of its kind on an average site has {math.expm1(site.baseline):,.0f}. Here:"
        )
    reasons = [
        *site.reasons,
        *(site.network.reasons[: None if cypher else 1] if site.network else ()),
    ]
    lines = reason_lines(reasons, cypher=cypher)
    show(indent("".join(lines[: len(site.reasons)]), "  "), end="")
    show(f"  {factor(site.other)} smaller reasons together")
    if site.network:
        show(f"  {factor(site.network.contribution)} the graph network, whose own view rests on:")
        show(indent("".join(lines[len(site.reasons) :]), " " * 8), end="")
        nodes = ", ".join(heavy.node.name or heavy.node.kind for heavy in site.network.nodes)
        show(f"        and, of the nodes around the site, most on: {nodes}")
    if site.hours:
        busiest = sorted(range(24), key=site.hours.__getitem__, reverse=True)[:3]
        show(f"  Busiest hours: {', '.join(f'{h}:00 ({site.hours[h]:,.1f})' for h in busiest)}")
    show("".join(f"  Comparable: {store}\n" for store in site.comparable), end="")
    if site.left_out:
        names = [place.name or place.uid for place in site.left_out]
        more = f" and {len(names) - 5:,} more" if len(names) > 5 else ""
        show(f"  Not counted, as the new store would replace them: {', '.join(names[:5])}{more}")
    if site.unusual:
        show("  This site is unlike those that the model learnt from, so trust its score less.")
    if cypher:
        show_cypher(reasons)


def what_if(
    category: Category,
    lon: Longitude,
    lat: Latitude,
    brand: Brand = None,
    size: Size = None,
    minutes: Annotated[float, typer.Option(help="The walk that bounds the catchment.")] = 10,
    out: Annotated[
        Path | None, typer.Option(help="A .geojson, .gpkg, .parquet or .csv for the catchment.")
    ] = None,
    city_file: CityFile = DEFAULT_CITY,
    as_json: AsJson = False,
) -> None:
    """Who can walk to a new store, and whose custom it would take."""
    import geopandas as gpd

    with open_city(city_file) as city:
        opening = city.sites.what_if(category, lon, lat, brand=brand, size=size, minutes=minutes)
        target = city.sites.card(category).target
        if out:
            about = asdict(opening.catchment)
            feature = {"geometry": about.pop("geometry"), "properties": about}
            city.export.table(gpd.GeoDataFrame.from_features([feature], crs=4326), out)
            say(f"Wrote {out}")
    if as_json:
        show_json(asdict(opening))
    else:
        show_opening(opening, brand, "sales" if target == "sales" else "visits")


def show_opening(opening: "Opening", brand: str | None, amount: str) -> None:
    area, shares = opening.catchment, opening.shares
    residents = "" if area.residents is None else f"{area.residents:,} residents, "
    own = f"own stores {area.own_stores:,}, " if brand else ""
    show(
        f"Within a walk of {area.minutes:g} minutes: {area.area_km2:.2f} km², {residents}{own}"
        f"rival stores {area.rival_stores:,}."
    )
    custom = "custom" if opening.visits is None else f"{opening.visits:,.0f} expected {amount}"
    own = f"{shares.own:.0%} from {brand}'s own stores, " if brand else ""
    show(f"Of its {custom}: {own}{shares.rivals:.0%} from rivals, {shares.new:.0%} new.")
    if opening.losses:
        show_table(
            ["Store", "Whose", "Metres away", f"{amount.capitalize()} lost", "Share of its own"],
            [
                [
                    loss.name or loss.uid,
                    "own" if loss.own_brand else "rival",
                    f"{loss.metres:,.0f}",
                    "unknown" if loss.visits_lost is None else f"{loss.visits_lost:,.0f}",
                    f"{loss.share_lost:.1%}",
                ]
                for loss in opening.losses
            ],
        )
    if not brand:
        show("Every store counts as a rival. Name your chain with --brand.")
    for note in opening.notes:
        show(f"Note: {note}")
