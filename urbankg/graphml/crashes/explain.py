"""Why here, and why now: one forecast's terms, each with its paths in the graph."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

from urbankg.graphml.crashes.forecast import Outlook, lacking
from urbankg.graphml.crashes.model import CrashModel
from urbankg.graphml.crashes.results import CrashExplanation
from urbankg.graphml.crashes.timeline import date_of, day_of
from urbankg.graphml.crashes.when import CONDITIONS
from urbankg.graphml.crashes.where import SHORT_DAYS
from urbankg.graphml.cypher import SHOWN, Scope, literal
from urbankg.graphml.graph import Graph, Roots
from urbankg.graphml.reasons import (
    FindPaths,
    Reason,
    Term,
    WeightedNode,
    path_node,
    reason_for,
    reason_with,
)
from urbankg.graphml.sentences import sentence
from urbankg.graphml.sfe import PathFeatures
from urbankg.graphml.topics import Topics, kind_topic

Told = tuple[str, float, str, str, str]
"""A topic, its contribution, a sentence, a relation path, and Cypher up to its RETURN."""
GRAPH_REASONS, LEAST = 3, 0.005


def explain_forecast(
    model: CrashModel,
    graph: Graph,
    outlook: Outlook,
    region: int,
    find: FindPaths,
    *,
    simulated: bool,
) -> CrashExplanation:
    """For the one hour of `outlook`, and a region by position."""
    risk, known, root = model.risk, outlook.known, graph.roots("Region")[region : region + 1]
    expected = risk.expected(known, outlook.hours, outlook.issue, outlook.weather)[0, region]
    when, conditions = risk.when.terms(known, outlook.hours, outlook.issue, outlook.weather)
    where = {name: logs[0] for name, logs in risk.where.terms(known, outlook.issue).items()}
    where["tilt"] = risk.where.tilt[known.slots(outlook.hours)[0]]
    uid = graph.uid[root.region[0]]

    def reasons(told: Iterator[Told]) -> list[Reason]:
        return [
            reason_with(graph, topic, size, words, path, f"{cypher} LIMIT {SHOWN}", find)
            for topic, size, words, path, cypher in told
            if abs(size) >= LEAST
        ]

    own = {name: float(logs[region]) for name, logs in where.items()}
    here = [
        *_by_graph(model, graph, root, region, find),
        *reasons(_by_record(outlook, uid, region, own)),
    ]
    now = reasons(_by_time(outlook, uid, when.iloc[0], conditions.iloc[0], own["tilt"]))
    baseline = float(when["level"][0] - np.log(known.regions))
    probability = float(risk.probability(expected))
    return CrashExplanation(
        region_id=graph.names[root.region[0]],
        time=outlook.hours[0].isoformat(),
        simulated=simulated,
        probability=probability,
        alert=probability >= model.card.threshold,
        log_expected=float(np.log(expected)),
        baseline=baseline,
        here=sorted(here, key=lambda reason: -abs(reason.contribution)),
        now=sorted(now, key=lambda reason: -abs(reason.contribution)),
        other=float(np.log(expected)) - baseline - sum(r.contribution for r in here + now),
        nodes=[
            WeightedNode(path_node(graph, graph.row[node]), weight)
            for node, weight in model.heavy_nodes[region]
            if node in graph.row
        ],
        lacking=lacking(known, conditions),
    )


def _by_graph(
    model: CrashModel, graph: Graph, root: Roots, region: int, find: FindPaths
) -> list[Reason]:
    """The first column is the region's area, and the last the network's output."""
    row, features = root.region[0], model.vocabulary
    topics = ["size", *(kind_topic(graph.schema, f) for f in features[1:]), "the graph network"]
    (leading,) = Topics(topics).leading(model.contributions[region : region + 1], GRAPH_REASONS + 1)
    longitude, latitude = graph.nodes[["longitude", "latitude"]].iloc[row].tolist()
    scope = Scope(longitude, latitude, [graph.uid[row]], "")
    reasons = []
    for topic, total, lead in leading:
        feature = features[lead % len(features)]
        if topic == "size":
            words = f"The region is {'larger' if total > 0 else 'smaller'} than most"
        elif topic == "the graph network":
            words = (
                f"Its surroundings look like those of {'riskier' if total > 0 else 'safer'} regions"
            )
        else:
            value = PathFeatures(graph, [feature], np.full(graph.size, np.nan))(root)[0, 0]
            words = sentence(graph, feature, float(value), "")
        reasons.append(reason_for(graph, Term(topic, total, words, feature), scope, find))
    return reasons


def _crashes(zone: str, pattern: str, first: int, end: int, condition: str = "") -> str:
    since, until = (
        f"datetime({{date: date('{date_of(day)}'), timezone: {literal(zone)}}})"
        for day in (first, end)
    )
    during = f"{since} <= c.time < {until}"
    return (
        f"MATCH path = (c:Crash)-[:IN_REGION]->{pattern} WHERE {during}{condition} "
        "RETURN path ORDER BY c.time DESC, c.uid"
    )


def _by_record(outlook: Outlook, uid: str, region: int, logs: dict[str, float]) -> Iterator[Told]:
    days, counts = outlook.known.days, outlook.known.counts[:, region]
    own, end, path = f"(:UrbanKG:Region {{uid: {literal(uid)}}})", days[-1] + 1, "<IN_REGION Crash"
    crashes = partial(_crashes, outlook.known.timezone)
    than = {name: "more" if size > 0 else "fewer" for name, size in logs.items()}
    yield (
        "its own record",
        logs["record"],
        f"{counts.sum():,.0f} crashes since {date_of(days[0])}, {than['record']} than its "
        "surroundings suggest",
        path,
        crashes(own, days[0], end),
    )
    yield (
        "its neighbours' record",
        logs["around"],
        f"The regions beside it had {than['around']} crashes than their surroundings suggest",
        f"HAS_NEIGHBOUR_REGION / {path}",
        crashes(f"(:Region)<-[:HAS_NEIGHBOUR_REGION]-{own}", days[0], end),
    )
    yield (
        "its recent crashes",
        logs["recent"],
        f"Of late it has had {than['recent']} crashes than usual",
        path,
        crashes(own, end - round(SHORT_DAYS), end),
    )


def _by_time(
    outlook: Outlook, uid: str, terms: pd.Series, conditions: pd.Series, tilt: float
) -> Iterator[Told]:
    time, known, day = outlook.hours[0], outlook.known, day_of(outlook.hours)[0]
    first, end, path = known.days[0], known.days[-1] + 1, "Crash / IN_REGION"
    crashes = partial(_crashes, known.timezone)
    size = terms.groupby({name: topic for name, (topic, _) in CONDITIONS.items()}).sum()
    more = size.map(lambda total: "more" if total > 0 else "fewer")
    at_hour = f" AND c.time.hour = {time.hour}"
    yield (
        "hour of the week",
        terms["hour"],
        f"{time:%A}s at {time:%H}:00 have {np.exp(terms['hour']):.2f} times the crashes of an "
        f"average hour",
        path,
        crashes(
            "(:Region)", first, end, f"{at_hour} AND c.time.dayOfWeek = {time.day_of_week + 1}"
        ),
    )
    yield (
        "the region's own hours",
        tilt,
        f"This time of day is {'worse' if tilt > 0 else 'better'} here than in the city at large",
        path,
        crashes(f"(:UrbanKG:Region {{uid: {literal(uid)}}})", first, end, at_hour),
    )
    readings = outlook.weather.loc[time].dropna()
    units = {"temperature": "°C", "precipitation": "mm", "wind": "m/s", "visibility": "km"}
    yield (
        "weather",
        size["weather"],
        "The hour's readings are "
        + ", ".join(f"{n} {value:g} {units[n]}" for n, value in readings.items()),
        "WeatherReading / HAS_WEATHER_TYPE",
        f"MATCH path = (w:WeatherReading)-[:HAS_WEATHER_TYPE]->() WHERE "
        f"{time.timestamp() - 4 * 3600:.0f} "
        f"< w.time.epochSeconds <= {time.timestamp():.0f} RETURN path ORDER BY w.time DESC, w.uid",
    )
    near = known.holidays.reindex([day, day + 1, day - 1]).dropna()
    words = "It is the last week of the year" if conditions["year_end"] else "It is no holiday"
    if len(near):
        words = (
            f"It is {['the day after ', '', 'the eve of '][near.index[0] - day + 1]}{near.iloc[0]}"
        )
    yield (
        "holidays",
        size["holidays"],
        words,
        "Holiday",
        f"MATCH path = (h:Holiday) WHERE date('{date_of(day - 1)}') <= h.date <= "
        f"date('{date_of(day + 1)}') RETURN path ORDER BY h.uid",
    )
    yield (
        "recent crashes",
        size["recent crashes"],
        f"In its last few days the city had {more['recent crashes']} crashes than usual",
        path,
        crashes("(:Region)", end - 7, end),
    )
    yield (
        "the season",
        size["the season"],
        f"A year ago these days had {more['the season']} crashes than the months before",
        path,
        crashes("(:Region)", day - 369, day - 358),
    )
    for column, topic, label in (
        ("transit", "station inflow", "Station"),
        ("people", "human flow", "Zone|Region"),
    ):
        yield (
            topic,
            size[topic],
            f"Last week's {topic} was {np.exp(conditions[column]):.2f} times its usual",
            "Flow / MEASURED_AT",
            f"MATCH path = (f:Flow)-[:MEASURED_AT]->(:{label}) WHERE date('{date_of(day - 7)}') <= "
            f"f.date < date('{date_of(day)}') RETURN path ORDER BY f.inflow DESC, f.uid",
        )
