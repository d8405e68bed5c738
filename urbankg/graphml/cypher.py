"""The Cypher that returns the paths behind a feature. It has no parameters, so it can be pasted."""

from dataclasses import dataclass, field

from urbankg.graphml.graph import Graph
from urbankg.graphml.vocabulary import Feature, Step, Tail

SHOWN = 5


@dataclass(frozen=True)
class Scope:
    """A root, by the uids that Cypher can find it with."""

    longitude: float
    latitude: float
    regions: list[str]
    """Where region routes start: the root's own region, as a rule."""
    category: str
    hidden: list[str] = field(default_factory=list)
    hidden_brand: str | None = None


def literal(text: str) -> str:
    return "'" + text.replace("\\", "\\\\").replace("'", "\\'") + "'"


def relation_path(feature: Feature) -> str:
    """The feature's relations from the site outwards; `<` marks one that is followed backwards."""
    route = feature.route
    steps = [f"NEAR {route.kind}" if route.radius else "IN_REGION"]
    steps += [
        step.relation if step.forward else f"<{step.relation} {step.kind}" for step in route.steps
    ]
    steps += [feature.tail.relation] if feature.tail else []
    return " / ".join([*steps, "IN_CATEGORY (own)"] if route.alike else steps)


def paths_query(graph: Graph, feature: Feature, scope: Scope) -> str:
    route = feature.route
    quantity = next((f"n.{a.name}" for a in graph.schema.quantities(route.kind)), None)
    here = f"point({{longitude: {scope.longitude!r}, latitude: {scope.latitude!r}}})"
    distance = f"point.distance(n.location, {here})"
    clauses: list[str] = []
    pattern, conditions = f"(n:{route.kind})", []
    if route.radius:
        conditions.append(f"{distance} <= {route.radius}")
    else:
        clauses, pattern = _from_regions(route.steps, scope.regions)
    if tail := Tail("IN_CATEGORY", "Category", scope.category) if route.alike else feature.tail:
        end = _node(tail.kind, tail.uid) if tail.uid else f"(last:{tail.kind})"
        pattern += f"-[:{tail.relation}]->{end}"
    elif route.radius:
        pattern += _witness(graph, feature)
    if feature.measure != "count":
        conditions.append(f"{quantity} IS NOT NULL")
    if route.kind == "Place" and scope.hidden_brand:
        conditions.append(f"NOT (n)-[:HAS_BRAND]->{_node('Brand', scope.hidden_brand)}")
    if route.kind == "Place" and scope.hidden:
        conditions.append(f"NOT n.uid IN {_list(scope.hidden)}")
    # Where a node is reached in several ways, the paths shown keep to one, and so end apart.
    order = ["via.uid"] * (len(set(route.steps)) < len(route.steps))
    order += [f"{quantity} DESC" if feature.measure == "total" else distance, "n.uid"]
    order += ["last.uid"] * bool(tail and not tail.uid)
    clauses.append(f"MATCH path = {pattern}")
    if route.radius:  # Or Neo4j may start from the far end, and pass every such node of the city.
        clauses.append(f"USING POINT INDEX n:{route.kind}(location)")
    clauses += ["WHERE " + " AND ".join(conditions)] if conditions else []
    return " ".join([*clauses, f"RETURN path ORDER BY {', '.join(order)} LIMIT {SHOWN}"])


def _from_regions(steps: tuple[Step, ...], regions: list[str]) -> tuple[list[str], str]:
    """The clauses before the path's own, and its pattern up to `n`."""
    start = "r" if steps else "n"
    clauses, pattern = (
        [f"MATCH ({start}:UrbanKG:Region) WHERE {start}.uid IN {_list(regions)}"],
        f"({start})",
    )
    for number, step in enumerate(steps):
        following = steps[number + 1 : number + 2]
        arrow = f"-[:{step.relation}]->" if step.forward else f"<-[:{step.relation}]-"
        if not following:
            pattern += f"{arrow}(n:{step.kind})"
        elif (following[0].relation, following[0].forward) == (step.relation, not step.forward):
            # One pattern may not go back along an edge, so the way back is a pattern of its own.
            clauses.append(f"MATCH {pattern}{arrow}(shared:{step.kind})")
            pattern = "(shared)"
        elif following[0] == step:  # Two such steps can reach a node in several ways.
            pattern += f"{arrow}(via:{step.kind})"
        else:
            pattern += f"{arrow}(:{step.kind})"
    return clauses, pattern


def _witness(graph: Graph, feature: Feature) -> str:
    """An edge that each node counted has exactly one of, so that it can be shown as a path."""
    kind, schema = feature.route.kind, graph.schema
    relations = [r for r in schema.relations.values() if r.single and schema.is_a(kind, *r.domain)]
    for relation in sorted(relations, key=lambda r: not schema.is_a(r.range[0], "Value")):
        if graph.all_have(kind, relation.name, valued=feature.measure != "count"):
            return f"-[:{relation.name}]->(:{relation.range[0]})"
    return ""


def _node(kind: str, uid: str) -> str:
    return f"(:{kind} {{uid: {literal(uid)}}})"


def _list(uids: list[str]) -> str:
    return f"[{', '.join(map(literal, uids))}]"
