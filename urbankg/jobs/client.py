"""Sends a job to a worker, and follows it to its end."""

import time
from contextlib import ExitStack
from typing import Any

from filelock import BaseFileLock, Timeout
from kombu.exceptions import OperationalError

from urbankg.city import City
from urbankg.errors import UnavailableError, UrbanKGError
from urbankg.jobs.app import RUN, celery_app, external_broker
from urbankg.jobs.records import Job, Jobs
from urbankg.jobs.worker import child_worker


def send_job(city: City, task: str, arguments: dict[str, Any]) -> Job:
    jobs = Jobs(city.workspace)
    job = jobs.create(task, arguments)
    try:
        celery_app(city).send_task(RUN, [job.id])
    except BaseException as error:
        jobs.update(job.id, state="cancelled")
        if isinstance(error, OperationalError):
            raise UnavailableError(
                "Cannot reach the broker. Start it, or correct CELERY_BROKER_URL."
            ) from error
        raise
    return job


def run_job(city: City, task: str, **arguments: Any) -> dict[str, Any]:
    """The job's result. With the embedded broker and no worker, one is started for the job.

    The job is cancelled if the wait is interrupted.
    """
    jobs, job = Jobs(city.workspace), send_job(city, task, arguments)
    try:
        job = _follow(city, jobs, job)
    finally:
        jobs.update(job.id, state="cancelled")
    if job.result is None:
        raise UrbanKGError(job.error or "The job was cancelled.")
    return job.result


def _follow(city: City, jobs: Jobs, job: Job) -> Job:
    waiting = "Waiting for `urbankg worker`" if external_broker() else "Waiting for a worker"
    city.progress(waiting, 0, 1)
    with ExitStack() as held:
        child = None
        while not (job := jobs.get(job.id)).finished:
            if job.progress:
                city.progress(*job.progress)
            if child is None and not external_broker() and not _held(jobs.presence()):
                child = held.enter_context(child_worker(city, beat=False))
            if child and child.poll() is not None:
                raise UrbanKGError(
                    f"The worker stopped before the job was done (exit status {child.returncode}). "
                    f"It may have run out of memory; see {jobs.folder / 'worker.log'}."
                )
            time.sleep(0.1)
    return job


def _held(lock: BaseFileLock) -> bool:
    try:
        with lock:
            return False
    except Timeout:
        return True
