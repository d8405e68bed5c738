"""The model's inputs. Each describes a spot from the side of a target: a brand in a category."""

from itertools import product
from typing import Literal, NamedTuple

from urbankg.graphml.graph import Graph
from urbankg.graphml.vocabulary import Feature, Route, Step, path_vocabulary

REGION = Route("Place", steps=(Step("IN_REGION", False, "Place"),))
MIX_SCOPES = (REGION, Route("Place", 300), Route("Place", 1000))
SCOPES = (Route("Place", 100), *MIX_SCOPES)
MIX_KINDS = ("Brand", "Category")
CONTEXT_RADII = (100, 500)

Whose = Literal["all", "brand", "category", "parent"]
"""All places, or those of the target's brand, its category, or the category above that."""
OWN: tuple[Whose, ...] = ("brand", "category")


class Column(NamedTuple):
    """A measure of `whose` places.

    - `size`: how many the city has.
    - `count`: how many are in `scope`.
    - `nearest`: metres to the one that is `number`th nearest.
    - `pull`: how close the nearest dozen are, fading over `number` metres.
    - `likeness`: the cosine between the mix of nodes of `kind` in `scope` and the mix around them.
    - `affinity`: how much more the mix is like theirs than like that around any place.
    """

    measure: Literal["size", "count", "nearest", "pull", "likeness", "affinity"]
    whose: Whose
    scope: Route = REGION
    kind: str = ""
    number: int = 0


COLUMNS = (
    *(Column("size", whose) for whose in OWN),
    *(Column("count", whose, scope) for whose in ("all", *OWN, "parent") for scope in SCOPES),
    *(Column("nearest", "brand", number=rank) for rank in (1, 2, 3, 6)),
    *(Column("nearest", "category", number=rank) for rank in (1, 3)),
    *(Column("pull", "brand", number=metres) for metres in (1000, 3000, 8000)),
    *(
        Column(measure, *rest)
        for measure in ("likeness", "affinity")
        for rest in product(OWN, MIX_SCOPES, MIX_KINDS)
    ),
)


def context_features(graph: Graph) -> list[Feature]:
    """Path features of all but places: stations, roads, prices, census levels and so on."""
    return [feature for feature in path_vocabulary(graph) if _is_context(feature)]


def _is_context(feature: Feature) -> bool:
    route, tail = feature.route, feature.tail
    if route.kind == "Region":  # A region's type is made of its places, hidden ones included.
        return tail is not None and tail.relation != "HAS_REGION_TYPE"
    return route.kind != "Place" and route.radius in CONTEXT_RADII
