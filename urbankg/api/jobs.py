"""Long work answers 202 with a job, which is then read from its own route."""

from typing import Annotated, Any

from fastapi import APIRouter, HTTPException, Path, Response
from pydantic import BaseModel

from urbankg.city import City
from urbankg.jobs.client import send_job
from urbankg.jobs.records import Job, Jobs

JobId = Annotated[str, Path(pattern=r"^[0-9a-zA-Z-]{1,40}$")]


def accepted(city: City, response: Response, task: str, request: BaseModel | dict[str, Any]) -> Job:
    job = send_job(
        city, task, request if isinstance(request, dict) else request.model_dump(mode="json")
    )
    response.headers["Location"] = f"/v1/jobs/{job.id}"
    return job


def find_job(city: City, job_id: str) -> Job:
    try:
        return Jobs(city.workspace).get(job_id)
    except FileNotFoundError:
        raise HTTPException(404, f"There is no job {job_id}.") from None


def jobs_router(city: City) -> APIRouter:
    router = APIRouter(prefix="/v1/jobs", tags=["jobs"])

    @router.get("/{job_id}")
    def job(job_id: JobId) -> Job:
        """Its state and progress, and once it is done its result."""
        return find_job(city, job_id)

    return router
