"""Long work answers 202 with a job, which is then read from its own route."""

from typing import Annotated

from fastapi import APIRouter, HTTPException, Path, Response
from pydantic import BaseModel

from urbankg.city import City
from urbankg.jobs.client import send_job
from urbankg.jobs.records import Job, Jobs


def accepted(city: City, response: Response, task: str, request: BaseModel) -> Job:
    job = send_job(city, task, request.model_dump(mode="json"))
    response.headers["Location"] = f"/v1/jobs/{job.id}"
    return job


def jobs_router(city: City) -> APIRouter:
    router = APIRouter(prefix="/v1/jobs", tags=["jobs"])

    @router.get("/{job_id}")
    def job(job_id: Annotated[str, Path(pattern=r"^[0-9a-zA-Z-]{1,40}$")]) -> Job:
        """Its state and progress, and once it is done its result."""
        try:
            return Jobs(city.workspace).get(job_id)
        except FileNotFoundError:
            raise HTTPException(404, f"There is no job {job_id}.") from None

    return router
