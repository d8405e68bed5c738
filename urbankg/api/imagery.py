"""Routes that classify an uploaded tile or raster, and that train on the city's own imagery."""

import base64
import io
import json
import shutil
import tempfile
from pathlib import Path
from typing import Annotated, Any, Literal

import geopandas as gpd
import shapely
from fastapi import APIRouter, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import FileResponse
from pydantic import BaseModel, Field

from urbankg.api.access import JOB, in_turns
from urbankg.api.jobs import JobId, accepted
from urbankg.api.pages import FEATURES, Paging
from urbankg.api.problems import PROBLEMS, UPLOAD, Body
from urbankg.city import City
from urbankg.city.imagery.results import Result
from urbankg.errors import InputError, NotReadyError
from urbankg.jobs.records import Job, Jobs
from urbankg.vision.card import ImageCard
from urbankg.vision.tiles import MAX_TILE_BYTES, Tiles

UPLOAD_LIMITS = {"/v1/imagery/tile": MAX_TILE_BYTES, "/v1/imagery/rasters": 2 * 1024**3}
Metres = Annotated[float, Query(ge=-1e7, le=1e7)]


class ImageTraining(Body):
    target: str | None = Field(
        None, description="A census column, or `a + b / c`.", examples=[None]
    )
    inhabited: bool = False
    preset: Literal["default", "paper"] | None = None
    classes: int | None = Field(None, ge=2, le=5)
    epochs: int | None = Field(None, ge=0, le=1_000)
    seed: int | None = Field(None, ge=0, le=2**30)


class Inference(Body):
    fill_gaps: bool = False


class Zone(Body):
    id: str
    geometry: dict[str, Any] = Field(description="A GeoJSON polygon.")


class Zones(Body):
    zones: list[Zone] = Field(min_length=1)


class TileAnswer(BaseModel):
    target: str
    cuts: list[float]
    class_: int | None = Field(serialization_alias="class", description="None if uninhabited.")
    ratio: float | None = None
    low: float | None = Field(None, description="The lower end of an 80% range.")
    high: float | None = None
    probabilities: list[float]
    inhabited: bool | None = Field(description="None if no inhabited model has been trained.")
    unusual: bool = Field(description="Whether it is unlike the imagery trained on.")
    heat_map: str | None = Field(description="A PNG as a data URL: orange raised the ratio.")
    notes: list[str]


def imagery_router(city: City) -> APIRouter:
    router = APIRouter(prefix="/v1/imagery", tags=["imagery"], responses=PROBLEMS)

    def result_of(job_id: str) -> Result:
        job = Jobs(city.workspace).get(job_id)
        if job.task != "imagery.classify" or job.result is None:
            raise NotReadyError(f"Job {job_id} is {job.state}, and has classified no raster.")
        return Result(city.workspace, job.result["result"])

    @router.post("/tile", openapi_extra=UPLOAD, **in_turns(2))
    async def tile(request: Request, heat_map: bool = True) -> TileAnswer:
        """Classify the JPEG, PNG, WebP or TIFF in the body, at once."""
        return await run_in_threadpool(_classify_tile, city, await request.body(), heat_map)

    @router.post("/rasters", openapi_extra=UPLOAD, **JOB)
    async def raster(
        request: Request,
        response: Response,
        cell: Annotated[float | None, Query(ge=10, le=10_000)] = None,
        east: Metres = 0,
        north: Metres = 0,
        fill_gaps: bool = False,
        heat_maps: bool = False,
    ) -> Job:
        """Classify the GeoTIFF in the body, as a job. `east` and `north` shift the grid."""
        result = Result.new(city.workspace)
        arguments = {"images": str(result.upload), "cell": cell, "offset": (east, north)}
        arguments |= {
            "fill_gaps": fill_gaps,
            "heat_maps": str(result.heat_maps) if heat_maps else None,
        }

        def start() -> Job:
            if not city.imagery.rasters([result.upload]):
                raise InputError("That is no larger than one tile. Send it to /v1/imagery/tile.")
            city.imagery.grid([result.upload], cell, (east, north)).cells()
            return accepted(
                city, response, "imagery.classify", {"result": result.name, **arguments}
            )

        try:
            with result.upload.open("wb") as file:
                async for chunk in request.stream():
                    file.write(chunk)
            return await run_in_threadpool(start)
        except BaseException:
            result.discard()
            raise

    @router.get("/rasters/{job_id}/cells.{form}", response_class=FileResponse)
    def cells(job_id: JobId, form: Literal["gpkg", "tif", "geojson", "csv", "parquet"]) -> Response:
        """The cells that a finished job classified."""
        result = result_of(job_id)
        if not (file := result.folder / f"classes.{form}").exists():
            city.export.imagery(result.cells(), file)
        return FileResponse(file, filename=file.name)

    @router.get("/rasters/{job_id}/heat.zip", response_class=FileResponse)
    def heat(job_id: JobId) -> Response:
        """A PNG for each classified cell."""
        result = result_of(job_id)
        if not result.heat_maps.exists():
            raise NotReadyError("That job drew no heat maps. Upload with heat_maps=true.")
        if not (file := result.folder / "heat.zip").exists():
            with tempfile.TemporaryDirectory(dir=result.folder) as folder:
                Path(shutil.make_archive(f"{folder}/heat", "zip", result.heat_maps)).replace(file)
        return FileResponse(file, filename=file.name)

    @router.post("/rasters/{job_id}/totals")
    def totals(job_id: JobId, request: Zones) -> list[dict[str, Any]]:
        """Totals for each zone, weighted by the city's census."""
        try:
            shapes = shapely.from_geojson([json.dumps(zone.geometry) for zone in request.zones])
        except shapely.errors.ShapelyError as error:
            raise InputError(f"Each zone needs a GeoJSON geometry: {error}") from error
        zones = gpd.GeoDataFrame(
            {"id": [zone.id for zone in request.zones]}, geometry=shapes, crs=4326
        )
        table = city.imagery.totals(result_of(job_id).cells(), zones).drop(columns="geometry")
        return list(json.loads(table.to_json(orient="records")))

    @router.get("/cells", **FEATURES)
    def cells_in_graph(paging: Paging) -> Response:
        """The cells that `infer` has put in the graph."""
        return paging.features(city.layers.cells())

    @router.get("/model")
    def model(inhabited: bool = False) -> ImageCard:
        """How the model was trained, and how well it scored."""
        return city.imagery.card(inhabited=inhabited)

    @router.post("/train", **JOB)
    def train(request: ImageTraining, response: Response) -> Job:
        """On the city's imagery and census."""
        return accepted(city, response, "imagery.train", request)

    @router.post("/evaluate", **JOB)
    def evaluate(request: ImageTraining, response: Response) -> Job:
        return accepted(city, response, "imagery.evaluate", request)

    @router.post("/infer", **JOB)
    def infer(request: Inference, response: Response) -> Job:
        """Classify the city's imagery, and load the cells into the graph."""
        return accepted(city, response, "imagery.infer", request)

    return router


def _classify_tile(city: City, content: bytes, heat_map: bool) -> TileAnswer:
    with tempfile.TemporaryDirectory() as folder:
        tiles = Tiles({"The upload": lambda: io.BytesIO(content)})
        table = city.imagery.classify(tiles, heat_maps=folder if heat_map else None)
        png = next(
            (base64.b64encode(file.read_bytes()).decode() for file in Path(folder).iterdir()), None
        )
    (row,) = json.loads(table.to_json(orient="records"))
    return TileAnswer(
        **row,
        **table.attrs,
        class_=row.get("class"),
        probabilities=table.filter(like="probability_").iloc[0].dropna().tolist(),
        heat_map=png and f"data:image/png;base64,{png}",
    )
