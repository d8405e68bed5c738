"""Routes that forecast and explain crashes, and start their training."""

from datetime import date
from typing import Any

from fastapi import APIRouter, Response
from pydantic import BaseModel, Field

from urbankg.api.access import JOB, in_turns
from urbankg.api.jobs import accepted
from urbankg.api.pages import FEATURES, Paging
from urbankg.api.problems import PROBLEMS, Body
from urbankg.city import City
from urbankg.export import iso_times
from urbankg.graphml.crashes.results import CrashCard, CrashExplanation
from urbankg.jobs.records import Job

MAX_HOURS = 168
_TIME = "ISO 8601; with no zone, city time. Default: the next hour."


class _Supposing(Body):
    weather: dict[str, float] = Field(
        {}, description="Readings to suppose: °C, mm, m/s and km.", examples=[{"precipitation": 3}]
    )


class ForecastRequest(_Supposing):
    start: str | None = Field(None, description=_TIME, examples=["2024-03-29T18:00"])
    hours: int = Field(24, ge=1, le=MAX_HOURS)
    budget: int | None = Field(
        None, ge=1, description="Alert on this many regions each hour.", examples=[20]
    )


class CrashExplainRequest(_Supposing):
    region: str = Field(examples=["R00001"])
    time: str | None = Field(None, description=_TIME, examples=["2024-03-29T18:00"])


class TrainRequest(Body):
    until: date | None = Field(None, description="The first day to leave out.", examples=[None])
    seed: int = Field(0, ge=0, le=2**30)


class EvaluateRequest(TrainRequest):
    quick: bool = False


class Hour(BaseModel):
    time: str
    probability: list[float] = Field(description="In the order of `regions`.")
    alerts: list[str] = Field(description="Regions' ids.")


class Forecast(BaseModel):
    simulated: bool
    lacking: list[str] = Field(description="The inputs that the forecast did not have.")
    notes: list[str]
    regions: list[str]
    hours: list[Hour]


def crashes_router(city: City) -> APIRouter:
    router = APIRouter(prefix="/v1/crashes", tags=["crashes"], responses=PROBLEMS)

    @router.post("/forecast")
    def forecast(request: ForecastRequest) -> Forecast:
        """The probability of a crash in every region and hour."""
        table = city.crashes.forecast(**request.model_dump())
        ids, chances, alerts = (
            table[name].to_numpy().reshape(request.hours, -1)
            for name in ("region_id", "probability", "alert")
        )
        times = iso_times(table["time"].drop_duplicates())
        hours = [
            Hour(time=time, probability=chance.tolist(), alerts=ids[0][alert].tolist())
            for time, chance, alert in zip(times, chances, alerts, strict=True)
        ]
        return Forecast(
            simulated=city.config.simulated, regions=ids[0].tolist(), hours=hours, **table.attrs
        )

    @router.post("/explain", **in_turns(2))
    def explain(request: CrashExplainRequest) -> CrashExplanation:
        """Why here and why now, and the Cypher that returns each reason's paths."""
        return city.crashes.explain(**request.model_dump())

    @router.get("/network", **FEATURES)
    def network(paging: Paging) -> Response:
        """The high-injury network, as stretches of street, worst first."""
        return paging.features(city.layers.network())

    @router.get("/model")
    def model() -> CrashCard:
        """How the model was trained, how well it scored, and what it weighs most."""
        return city.crashes.card()

    @router.get("/scores")
    def scores() -> list[dict[str, Any]]:
        """How the scheduled forecasts fared, by day."""
        return city.crashes.scores().to_dict("records")

    @router.post("/train", **JOB)
    def train(request: TrainRequest, response: Response) -> Job:
        return accepted(city, response, "crashes.train", request)

    @router.post("/evaluate", **JOB)
    def evaluate(request: EvaluateRequest, response: Response) -> Job:
        return accepted(city, response, "crashes.evaluate", request)

    return router
