"""Routes on the graph: Cypher, its ontology, its shapes and its sources."""

import json
from typing import Annotated, Any

from fastapi import APIRouter, Response
from pydantic import BaseModel, Field

from urbankg.api.access import JOB, in_turns
from urbankg.api.jobs import accepted
from urbankg.api.pages import FEATURES, Paging
from urbankg.api.problems import PROBLEMS, Body
from urbankg.city import City
from urbankg.config import load_config
from urbankg.errors import InputError, NotReadyError, suggest
from urbankg.jobs.records import Job
from urbankg.jobs.tasks import BUILD
from urbankg.ontology.schema import Schema
from urbankg.store.query import MAX_CHARACTERS, Limits
from urbankg.store.stamp import read_schema

LIMITS = Limits(seconds=30, rows=100_000, size=16 * 1024**2)
_EXAMPLE = (
    "MATCH (p:Place)-[:IN_REGION]->(r) WHERE p.visits > $least RETURN p.name, r.region_id LIMIT 5"
)


class CypherRequest(Body):
    query: Annotated[str, Field(max_length=MAX_CHARACTERS, examples=[_EXAMPLE])]
    parameters: dict[str, Any] | None = Field(None, examples=[{"least": 100}])


class Rows(BaseModel):
    columns: list[str]
    rows: list[dict[str, Any]] = Field(
        description="Nodes, relationships and paths are objects, points GeoJSON and times ISO 8601."
    )


class BuildRequest(Body):
    only: list[str] | None = Field(
        None, description="Sources' names. Default: all.", examples=[None]
    )


class SourceState(BaseModel):
    name: str
    kind: str
    credit: str | None
    state: str = Field(description="fresh, stale or failed.")
    rows: int | None
    loaded: str | None
    due: str | None
    error: str | None


class Sources(BaseModel):
    city: str
    simulated: bool
    timezone: str
    graph: str
    generation: int
    sources: list[SourceState]


def graph_router(city: City) -> APIRouter:
    router = APIRouter(prefix="/v1", tags=["graph"], responses=PROBLEMS)

    @router.post("/cypher", response_model=Rows, **in_turns(4))
    def cypher(request: CypherRequest) -> Response:
        """Run a query that only reads, for at most 30 seconds, 100,000 rows and 16 MB. It waits for
        any load that is being written."""
        columns, rows = city.rows(request.query, request.parameters, LIMITS, whole=True)
        objects = [dict(zip(columns, row, strict=True)) for row in rows]
        return Response(
            json.dumps({"columns": columns, "rows": objects}), media_type="application/json"
        )

    @router.get("/ontology")
    def ontology() -> Schema:
        """The classes, relations and attributes that the graph was built under."""
        if not (schema := read_schema(city.database)):
            raise NotReadyError("There is no graph yet. Run `urbankg build`.")
        return schema

    @router.get("/regions", **FEATURES)
    def regions(paging: Paging) -> Response:
        return paging.features(city.layers.regions())

    @router.get("/roads", **FEATURES)
    def roads(paging: Paging) -> Response:
        """Simplified for drawing: a feature for each name and class, the largest class first."""
        return paging.features(city.layers.roads())

    @router.get("/sources")
    def sources() -> Sources:
        """The state of the graph, and how fresh each source is."""
        config, status = city.config, city.status()
        about = {"simulated": config.simulated, "timezone": config.timezone}
        return Sources.model_validate(status | about | {"city": config.name})

    @router.post("/build", **JOB)
    def build(request: BuildRequest, response: Response) -> Job:
        """Load or refresh the graph, and then retrain what the sources ask for."""
        names = [source.name for source in load_config(city.file).sources]
        for name in set(request.only or ()) - set(names):
            raise InputError(f"There is no source {name!r}. {suggest(name, names)}")
        return accepted(city, response, BUILD, request)

    return router
