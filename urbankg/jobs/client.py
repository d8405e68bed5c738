"""Sends a job to a worker, and follows it to its end."""

import time
from contextlib import ExitStack, suppress
from typing import Any

from urbankg.city import City
from urbankg.errors import UnavailableError, UrbanKGError
from urbankg.jobs.app import WAKE, broker_queue, celery_app, external_broker
from urbankg.jobs.records import Job, Jobs, is_held
from urbankg.jobs.tasks import queue_of
from urbankg.jobs.worker import child_worker


def send_job(city: City, task: str, arguments: dict[str, Any]) -> Job:
    """Once it is recorded it will be run: idle workers also look for jobs that no message named."""
    job = Jobs(city.workspace).create(task, arguments)
    with suppress(UnavailableError):
        _wake(city, job)
    return job


def _wake(city: City, job: Job) -> None:
    try:
        with celery_app(city) as app, app.connection_for_write() as connection:
            connection.ensure_connection(max_retries=0)
            app.send_task(
                WAKE, queue=broker_queue(city, queue_of(job)), connection=connection, retry=False
            )
    except Exception as error:  # Each broker's client has errors of its own.
        raise UnavailableError(
            "Cannot reach the broker. Start it, or correct CELERY_BROKER_URL."
        ) from error


def run_job(city: City, task: str, **arguments: Any) -> dict[str, Any]:
    """The job's result. With the embedded broker and no worker, one is started for the job.

    The job is cancelled if the wait is interrupted.
    """
    jobs = Jobs(city.workspace)
    job = jobs.create(task, arguments)
    try:
        _wake(city, job)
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
            if job.error and job.attempts > 1:  # Somebody is waiting, and can mend it.
                raise UrbanKGError(job.error)
            if job.progress:
                city.progress(*job.progress)
            if child is None and not external_broker() and not is_held(jobs.presence()):
                child = held.enter_context(child_worker(city, beat=False))
            if child and child.poll() is not None:
                raise UrbanKGError(
                    f"The worker stopped before the job was done (exit status {child.returncode}). "
                    f"It may have run out of memory; see {jobs.folder / 'worker.log'}."
                )
            time.sleep(0.1)
    return job
