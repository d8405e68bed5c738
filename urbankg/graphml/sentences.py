"""A path feature and its value, in plain words."""

import math
import re

from urbankg.graphml.graph import Graph
from urbankg.graphml.vocabulary import Feature, Route


def sentence(graph: Graph, feature: Feature, value: float, category: str) -> str:
    """`category` is the name of the root's own."""
    things, where = _things(graph, feature, category), _where(graph, feature.route)
    plural = graph.schema.classes[feature.route.kind].plural
    one = _singular(plural) + things.removeprefix(plural)
    if feature.route.kind == "Region":
        return f"The region is {'' if value else 'not '}one {things.removeprefix('regions ')}"
    if math.isnan(value):
        return f"No {things} {where} to compare with"
    if feature.measure == "count":
        counted = {0: f"No {things}", 1: f"1 {one}"}
        return f"{counted.get(round(value), f'{value:,.0f} {things}')} {where}"
    if feature.measure == "total" and not value and feature.route.kind == "RoadSegment":
        return f"No {things} {where}"
    quantity = graph.schema.quantities(feature.route.kind)[0].quantity
    subject = f"{things[0].upper()}{things[1:]} {where}"
    times = math.exp(value) if feature.measure == "lift" else 1
    amount = f"a price of {value:,.0f}" if quantity == "price" else f"{value:,.0f} {quantity}"
    return {
        "total": f"{subject} add up to {amount}",
        "typical": f"The typical {one} {where} has {amount}",
        "lift": f"{subject} draw {times:.2f} times the visits usual for their kind",
        "strong": f"{value:.0%} of {things} {where} do much better than is usual for their kind",
        "weak": f"{value:.0%} of {things} {where} do much worse than is usual for their kind",
    }[feature.measure]


def _things(graph: Graph, feature: Feature, category: str) -> str:
    plural, tail = graph.schema.classes[feature.route.kind].plural, feature.tail
    if feature.route.alike:
        return f'places in the category "{category}"'
    if tail is None:
        return plural
    row = graph.row.get(tail.uid or "")
    name = graph.names[row] if row is not None else tail.uid or f"a {tail.kind.lower()}"
    return f"{plural} {graph.schema.relations[tail.relation].phrase.format(name)}"


def _singular(plural: str) -> str:
    """`stations and stops` becomes `station or stop`, and `places to eat` `place to eat`."""
    return re.sub(r"(?<![su])s\b", "", plural.replace("s and ", "s or "))


def _where(graph: Graph, route: Route) -> str:
    if route.radius:
        return f"within {route.radius:,} m"
    lead = route.steps[:-1]
    if not lead:
        return "in the region"
    if graph.schema.relations[lead[0].relation].symmetric:
        return "in the neighbouring regions" if len(lead) == 1 else "two regions around"
    return f"in regions of the same {graph.schema.classes[lead[0].kind].plural.removesuffix('s')}"
