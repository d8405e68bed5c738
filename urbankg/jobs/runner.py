"""Runs the jobs that are ready, oldest first, and tries again those that a failure cut short."""

import logging
import os
import socket
import time
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from celery.worker import state
from filelock import Timeout

from urbankg.city import City
from urbankg.errors import DatabaseError, NotReadyError, UrbanKGError
from urbankg.jobs.records import Job, Jobs, is_held
from urbankg.jobs.tasks import BUILD, perform, queue_of, reads_graph
from urbankg.progress import WRITING
from urbankg.workspace import require_space

MAX_ATTEMPTS = 12
_log = logging.getLogger(__name__)


class _CancelledError(Exception):
    pass


def ready(jobs: Jobs, queues: Collection[str]) -> Iterator[Job]:
    """Those that no living worker holds. One that reads the graph waits for earlier builds."""
    building = False
    for job in jobs.unfinished():
        waits = building and reads_graph(job)
        if queue_of(job) in queues and not waits and not is_held(jobs.claim(job.id)):
            yield job
        building |= job.task == BUILD


def run_ready(city_file: Path, jobs: Jobs, queues: Collection[str]) -> None:
    while state.should_stop is None and (job := next(ready(jobs, queues), None)):
        with suppress(Timeout, _CancelledError), jobs.claim(job.id):
            _attempt(city_file, jobs, jobs.get(job.id))


def _attempt(city_file: Path, jobs: Jobs, job: Job) -> None:
    if job.attempts >= MAX_ATTEMPTS:
        cause = job.error or "Its worker died each time, and may have run out of memory."
        jobs.update(job.id, state="failed", error=f"Tried {job.attempts} times. {cause}")
    worker = f"{socket.gethostname()}:{os.getpid()}"
    job = jobs.update(
        job.id, state="running", worker=worker, attempts=job.attempts + 1, progress=None, error=None
    )
    if job.finished:
        return

    def progress(stage: str, done: int, total: int) -> None:
        if jobs.update(job.id, progress=(stage, done, total)).finished and stage != WRITING:
            raise _CancelledError

    _log.info("Job started", extra={"job": job.id, "task": job.task, "attempt": job.attempts})
    try:
        with City(city_file, progress, job.id) as city:
            job = jobs.update(job.id, state="done", result=asdict(perform(city, job)))
    except _CancelledError:
        raise
    except Exception as error:
        passing = isinstance(error, DatabaseError) or (
            isinstance(error, NotReadyError)
            and job.task != BUILD
            and any(j.task == BUILD and j.attempts for j in jobs.unfinished())
        )
        job = jobs.update(
            job.id, state="queued" if passing else "failed", error=_cause(error, jobs)
        )
    _log.info("Job %s", job.state, extra={"job": job.id, "task": job.task, "error": job.error})
    until = time.monotonic() + min(2 ** (job.attempts - 1), 60)
    while time.monotonic() < until and not jobs.get(job.id).finished:
        time.sleep(0.2)


def _cause(error: Exception, jobs: Jobs) -> str:
    if isinstance(error, UrbanKGError):
        return str(error)
    _log.exception("A job failed")
    try:
        require_space(jobs.folder)  # Each library has its own words for a full disk.
    except UrbanKGError as full:
        return str(full)
    log = jobs.folder / "worker.log"
    return f"The job failed with {type(error).__name__}. See the worker's output, or {log}."
