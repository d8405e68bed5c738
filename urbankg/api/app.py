"""The FastAPI app of one city."""

from importlib.metadata import version
from pathlib import Path
from typing import Any

from fastapi import FastAPI, Response
from fastapi.middleware.gzip import GZipMiddleware
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from urbankg.api.access import Keys, RateLimit
from urbankg.api.crashes import crashes_router
from urbankg.api.graph import graph_router
from urbankg.api.guard import Guard
from urbankg.api.imagery import imagery_router
from urbankg.api.jobs import jobs_router
from urbankg.api.metrics import Metrics
from urbankg.api.models import models_router
from urbankg.api.problems import answer_with_problems, describe_problems
from urbankg.api.sites import sites_router
from urbankg.city import City
from urbankg.store.stamp import read_stamp

PAGE = Path(__file__).with_name("page")
_POLICY = (
    "default-src 'self'; img-src 'self' data: blob:; worker-src 'self' blob:; "
    "style-src 'self' 'unsafe-inline'; base-uri 'none'; form-action 'none'"
)


def create_app(city: City) -> FastAPI:
    app = FastAPI(title=f"urbankg: {city.config.name}", version=version("urbankg"), redoc_url=None)
    keys, metrics = Keys.from_environment(), Metrics(city)
    answer_with_problems(app)
    for router in (
        graph_router,
        sites_router,
        crashes_router,
        imagery_router,
        jobs_router,
        models_router,
    ):
        app.include_router(router(city))
    app.mount("/page", StaticFiles(directory=PAGE))
    app.add_middleware(GZipMiddleware, minimum_size=100_000, compresslevel=1)
    app.add_middleware(Guard, keys, RateLimit(), metrics)

    @app.get("/", include_in_schema=False)
    def home() -> FileResponse:
        return FileResponse(PAGE / "index.html", headers={"Content-Security-Policy": _POLICY})

    @app.get("/health", tags=["service"])
    def health() -> dict[str, str | int]:
        """200 while Neo4j answers. `generation` counts the loads that changed the graph."""
        stamp = read_stamp(city.database, city.config.name)
        return {"status": "ok", "city": stamp.city, "generation": stamp.generation}

    @app.get("/metrics", tags=["service"], response_class=Response)
    def prometheus() -> Response:
        return Response(generate_latest(metrics.registry), media_type=CONTENT_TYPE_LATEST)

    describe_problems(schema := app.openapi())
    _localise_examples(schema, city)
    if keys:
        schema["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
        schema["security"] = [{"key": []}]
    return app


def _localise_examples(openapi: dict[str, Any], city: City) -> None:
    """So that they can be run as they stand."""
    regions = city.database.read(
        "MATCH (r:Region) RETURN r.location.x, r.location.y, r.region_id LIMIT 1"
    )
    own = dict(zip(("lon", "lat", "region"), regions[0], strict=True)) if regions else {}
    if trained := list(city.models.trained()):
        own["category"] = trained[0]
    for model in openapi["components"]["schemas"].values():
        for name, field in model.get("properties", {}).items():
            if name in own and "examples" in field:
                field["examples"] = [own[name]]
