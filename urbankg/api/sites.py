"""Routes that score and explain sites."""

import json
import tempfile
from pathlib import Path
from typing import Any, Literal

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel, Field

from urbankg.api.access import JOB, in_turns
from urbankg.api.jobs import accepted
from urbankg.api.problems import PROBLEMS, UPLOAD, Body
from urbankg.city import City
from urbankg.errors import InputError
from urbankg.export import as_csv
from urbankg.graphml.sites.results import Explanation
from urbankg.graphml.sites.scored import Scored
from urbankg.graphml.whatif.opening import DEFAULT_MINUTES
from urbankg.graphml.whatif.results import Opening
from urbankg.jobs.records import Job

MAX_SITES, MAX_GRID = 10_000, 100_000
_SCORED = list(Scored._fields)


class Site(Body):
    lon: float = Field(ge=-180, le=180, examples=[-87.6305])
    lat: float = Field(ge=-90, le=90, examples=[41.8857])

    def arguments(self) -> dict[str, Any]:
        return self.model_dump(exclude={"lon", "lat"}) | {
            "longitude": self.lon,
            "latitude": self.lat,
        }


class NamedSite(Body):
    lon: float | None = Field(None, examples=[-87.6305])
    lat: float | None = Field(None, examples=[41.8857])
    id: str | int | None = Field(None, description="Yours, returned as it is.")


class _Question(Body):
    category: str = Field(examples=["Coffee Shop"])
    brand: str | None = Field(
        None, description="The chain that the store would belong to.", examples=[None]
    )
    size: float | None = Field(
        None, gt=0, description="The store's size, if the model allows for it.", examples=[None]
    )


class _Ranking(_Question):
    hour: int | None = Field(
        None, ge=0, le=23, description="Score this hour of the day.", examples=[None]
    )


class PredictRequest(_Ranking):
    sites: list[NamedSite] = Field(min_length=1, max_length=MAX_SITES)


class RankRequest(_Ranking):
    grid: float | None = Field(
        None, description="Metres between the sites tried. Default: every region.", examples=[None]
    )
    exclude: list[dict[str, Any]] = Field([], description="GeoJSON geometries to keep out of.")
    margin: float = Field(0, description="Metres to keep from those.")
    spacing: float = Field(0, description="The least metres between the sites picked.")
    top: int = Field(20, ge=1, le=MAX_SITES)


class WhatIfRequest(Site, _Question):
    minutes: float = Field(DEFAULT_MINUTES, description="Of walking.")


class ExplainRequest(Site, _Question):
    reasons: int = Field(6, ge=1, le=50)


class SiteTraining(Body):
    category: str = Field(examples=["Coffee Shop"])
    target: Literal["visits", "sales", "openings"] | None = None
    holdout_brand: str | None = Field(None, examples=[None])
    preset: Literal["default", "paper"] = "default"
    seed: int = Field(0, ge=0, le=2**30)


class SiteEvaluation(SiteTraining):
    quick: bool = True


class RegionScores(BaseModel):
    meaning: str
    scores: dict[str, float] = Field(description="By region id.")


class Shortlist(BaseModel):
    meaning: str
    notes: list[str]
    columns: list[str] = Field(description="The file's own.")
    sites: list[dict[str, Any]] = Field(
        description="Those, the ranking's, and a GeoJSON `geometry`."
    )
    csv: str = Field(description="The same table, safe to open in a spreadsheet.")


class ScoredSite(NamedSite):
    region_id: str | None
    score: float | None = Field(description="See `meaning`.")
    low: float | None = Field(description="The lower end of an 80% range.")
    high: float | None
    rank: int | None
    reasons: str | None
    comparable: str | None = Field(description="Existing stores with similar surroundings.")
    unusual: bool | None = Field(description="Whether it is unlike the sites trained on.")
    problem: str | None = Field(description="Why the site has no score.")


class Prediction(BaseModel):
    simulated: bool
    meaning: str = Field(description="What a score is.")
    holdout_brand: str | None = Field(description="A brand that the model is blind to.")
    sites: list[ScoredSite]


class ExistingStore(BaseModel):
    uid: str
    name: str | None
    brand: str | None
    longitude: float
    latitude: float
    actual: float
    score: float = Field(description="What its site, chain, size and age lead one to expect.")
    low: float
    high: float
    ratio: float
    below_range: bool


def sites_router(city: City) -> APIRouter:
    router = APIRouter(prefix="/v1/sites", tags=["sites"], responses=PROBLEMS)

    @router.post("/predict", response_model=Prediction, **in_turns(2))
    def predict(request: PredictRequest) -> Response:
        """Score and rank sites, which come back in the order given."""
        sites, options = request.sites, request.model_dump(exclude={"sites"})
        longitudes, latitudes = np.array([(site.lon, site.lat) for site in sites], float).T
        rows, about = city.sites.scored(longitudes=longitudes, latitudes=latitudes, **options)
        scored = [
            ScoredSite(**dict(s), **row._asdict()) for s, row in zip(sites, rows, strict=True)
        ]
        answer = Prediction(simulated=city.config.simulated, sites=scored, **about)
        # FastAPI would check it once more, on another thread.
        return Response(answer.model_dump_json(), media_type="application/json")

    @router.post("/rank", **in_turns(2))
    def rank(request: RankRequest) -> Prediction:
        """The best sites of the whole city, best first."""
        try:
            zones = gpd.GeoDataFrame(
                geometry=shapely.from_geojson(list(map(json.dumps, request.exclude))), crs=4326
            )
        except shapely.errors.ShapelyError as error:
            raise InputError(f"`exclude` must hold GeoJSON geometries: {error}") from error
        options = request.model_dump(exclude={"exclude"})
        ranked = city.sites.rank(
            exclude=zones if request.exclude else None, most=MAX_GRID, **options
        )
        table = ranked[["longitude", "latitude", *_SCORED]].set_axis(
            ["lon", "lat", *_SCORED], axis=1
        )
        scored = [ScoredSite(**row) for row in _records(table)]
        return Prediction(simulated=city.config.simulated, sites=scored, **ranked.attrs)

    @router.post("/explain", **in_turns(2))
    def explain(request: ExplainRequest) -> Explanation:
        """One site's prediction, its reasons, and the Cypher that returns their paths."""
        return city.sites.explain(**request.arguments())

    @router.post("/what-if", **in_turns(2))
    def what_if(request: WhatIfRequest) -> Opening:
        """Who can walk to a new store, and whose custom it would take."""
        return city.sites.what_if(**request.arguments())

    @router.get("/stores")
    def stores(category: str, brand: str | None = None) -> list[ExistingStore]:
        """The stores trained on, worst for their site first."""
        return [ExistingStore(**row) for row in _records(city.sites.stores(category, brand=brand))]

    @router.get("/scores")
    def scores(category: str) -> RegionScores:
        """The score in the middle of every region."""
        found = city.sites.region_scores(category)
        return RegionScores(meaning=found.attrs["meaning"], scores=found.to_dict())

    @router.post("/shortlist", openapi_extra=UPLOAD, **in_turns(2))
    async def shortlist(
        request: Request, category: str, form: Literal["csv", "xlsx", "xls", "ods"] = "csv"
    ) -> Shortlist:
        """Rank the table in the body, as `sites rank --candidates` does."""
        return await run_in_threadpool(_ranked_upload, city, category, await request.body(), form)

    @router.post("/train", **JOB)
    def train(request: SiteTraining, response: Response) -> Job:
        return accepted(city, response, "sites.train", request)

    @router.post("/evaluate", **JOB)
    def evaluate(request: SiteEvaluation, response: Response) -> Job:
        return accepted(city, response, "sites.evaluate", request)

    return router


def _ranked_upload(city: City, category: str, content: bytes, form: str) -> Shortlist:
    """Only plain tables are taken: GDAL's formats can name further files and URLs to read."""
    with tempfile.TemporaryDirectory() as folder:
        (file := Path(folder, f"shortlist.{form}")).write_bytes(content)
        ranked = city.sites.rank(category, file, most=MAX_SITES)
    table = pd.DataFrame(ranked.drop(columns="geometry"))
    points = [
        json.loads(text) if text else None
        for text in shapely.to_geojson(ranked.geometry.to_numpy())
    ]
    rows = json.loads(table.to_json(orient="records", date_format="iso", default_handler=str))
    return Shortlist(
        meaning=ranked.attrs["meaning"],
        notes=ranked.attrs["notes"],
        columns=[name for name in table if name not in _SCORED],
        sites=[row | {"geometry": point} for row, point in zip(rows, points, strict=True)],
        csv=as_csv(table).to_csv(index=False),
    )


def _records(table: pd.DataFrame) -> list[dict[str, Any]]:
    return pd.DataFrame(table).astype(object).where(table.notna(), None).to_dict("records")
