"""Long work answers 202 with a job, which is then read from its own route."""

from dataclasses import replace
from typing import Annotated, Any

from fastapi import APIRouter, Path, Response
from pydantic import BaseModel

from urbankg.api.access import WRITES
from urbankg.api.pages import Page, Paging
from urbankg.api.problems import PROBLEMS
from urbankg.city import City
from urbankg.jobs.client import send_job
from urbankg.jobs.records import Job, Jobs

JobId = Annotated[str, Path(pattern=r"^[0-9a-zA-Z-]{1,60}$")]


def accepted(city: City, response: Response, task: str, request: BaseModel | dict[str, Any]) -> Job:
    job = send_job(
        city, task, request if isinstance(request, dict) else request.model_dump(mode="json")
    )
    response.headers["Location"] = f"/v1/jobs/{job.id}"
    return job


def jobs_router(city: City) -> APIRouter:
    router, jobs = (
        APIRouter(prefix="/v1/jobs", tags=["jobs"], responses=PROBLEMS),
        Jobs(city.workspace),
    )

    @router.get("")
    def every_job(paging: Paging) -> Page[Job]:
        """Newest first, without their results."""
        ids = jobs.ids()[::-1]
        return Page(
            items=[replace(jobs.get(i), result=None) for i in ids[paging.rows]], **paging.about(ids)
        )

    @router.get("/{job_id}")
    def job(job_id: JobId) -> Job:
        """Its state and progress, and once it is done its result."""
        return jobs.get(job_id)

    @router.post("/{job_id}/cancel", **WRITES)
    def cancel(job_id: JobId) -> Job:
        return jobs.cancel(job_id)

    return router
