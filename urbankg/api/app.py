"""The FastAPI app of one city."""

from collections.abc import Awaitable, Callable
from importlib.metadata import version

from fastapi import FastAPI, Request, Response
from fastapi.responses import RedirectResponse

from urbankg.api.crashes import crashes_router
from urbankg.api.imagery import UPLOAD_LIMITS, imagery_router
from urbankg.api.jobs import jobs_router
from urbankg.api.problems import answer_with_problems, problem
from urbankg.api.sites import sites_router
from urbankg.city import City
from urbankg.store.stamp import read_stamp

MAX_BODY_BYTES = 10 * 1024**2


def create_app(city: City) -> FastAPI:
    app = FastAPI(title=f"urbankg: {city.config.name}", version=version("urbankg"), redoc_url=None)
    answer_with_problems(app)
    for router in (sites_router, crashes_router, imagery_router, jobs_router):
        app.include_router(router(city))

    @app.middleware("http")
    async def guard(request: Request, answer: Callable[[Request], Awaitable[Response]]) -> Response:
        # A web page can point its own host name at this machine, and would then be let in.
        if request.url.hostname not in ("127.0.0.1", "localhost"):
            return problem(400, "Address this server as 127.0.0.1 or localhost.")
        if "transfer-encoding" in request.headers:
            return problem(411, "Send a Content-Length.")
        if request.headers.get("origin", own := str(request.base_url)[:-1]) != own:
            return problem(403, "A page from another origin may not use this server.")
        limit = UPLOAD_LIMITS.get(request.url.path, MAX_BODY_BYTES)
        if int(request.headers.get("content-length", 0)) > limit:
            return problem(413, f"Send at most {limit // 1024**2:,} MB in one request.")
        return await answer(request)

    @app.get("/", include_in_schema=False)
    def home() -> RedirectResponse:
        return RedirectResponse("/docs")

    @app.get("/health")
    def health() -> dict[str, str | int]:
        """200 while Neo4j answers. `generation` counts the loads that changed the graph."""
        stamp = read_stamp(city.database, city.config.name)
        return {"status": "ok", "city": stamp.city, "generation": stamp.generation}

    return app
