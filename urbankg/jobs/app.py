"""The Celery app of one city, and its task."""

import contextlib
import logging
import os
import socket
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from celery import Celery
from filelock import Timeout

from urbankg.city import City
from urbankg.city.freshness import RunLog, is_due
from urbankg.city.models import ModelShelf
from urbankg.errors import UrbanKGError
from urbankg.jobs.records import Jobs
from urbankg.text import key

if TYPE_CHECKING:
    from urbankg.ingest.report import BuildReport

RUN, REFRESH = "urbankg.run", "urbankg.refresh"
TASKS: dict[str, Callable[..., Any]] = {
    "sites.train": lambda city, **arguments: city.sites.train(**arguments),
    "sites.evaluate": lambda city, **arguments: city.sites.evaluate(**arguments),
    "crashes.train": lambda city, **arguments: city.crashes.train(**arguments),
    "crashes.evaluate": lambda city, **arguments: city.crashes.evaluate(**arguments),
    "imagery.train": lambda city, **arguments: city.imagery.train(**arguments),
    "imagery.evaluate": lambda city, **arguments: city.imagery.evaluate(**arguments),
    "imagery.classify": lambda city, **arguments: city.imagery.classify_into(**arguments),
    "imagery.infer": lambda city, **arguments: city.imagery.infer(**arguments),
}


class _CancelledError(Exception):
    pass


def external_broker() -> str | None:
    return os.environ.get("CELERY_BROKER_URL") or None


def celery_app(city: City) -> Celery:
    jobs = Jobs(city.workspace)
    app = Celery("urbankg", set_as_current=False)
    app.conf.update(
        broker_url=external_broker() or f"sqla+sqlite:///{jobs.folder / 'broker.sqlite'}",
        broker_connection_retry_on_startup=True,
        task_default_queue=f"urbankg.{key(city.config.name)}",
        task_ignore_result=True,
        worker_prefetch_multiplier=1,
        worker_enable_remote_control=False,
    )

    @app.task(name=RUN, shared=False)
    def run(job_id: str) -> None:
        # A job can be sent twice, or belong to another workspace on the same broker.
        with contextlib.suppress(Timeout, FileNotFoundError, _CancelledError), jobs.claim(job_id):
            _run(city.file, jobs, job_id)

    @app.task(name=REFRESH, shared=False)
    def refresh(name: str) -> None:
        """Load one source, unless a run since its last scheduled time has made that needless."""
        try:
            with City(city.file) as fresh:
                log = RunLog(fresh.workspace)
                if any(
                    s.name == name and is_due(s, fresh.config, log) for s in fresh.config.sources
                ):
                    report = fresh.build(only=[name])
                    logging.getLogger(__name__).info("Source %s: %s", name, report.changes)
                    for task, arguments in retraining(fresh, report):
                        app.send_task(RUN, [jobs.create(task, arguments).id])
                    _issue_forecast(fresh)
        except UrbanKGError as error:  # `urbankg status` shows it too.
            logging.getLogger(__name__).error("Source %s was not loaded: %s", name, error)

    return app


def retraining(city: City, report: "BuildReport") -> list[tuple[str, dict[str, Any]]]:
    """The trainings that the sources which a build changed ask for."""
    changed = {source.name for source in report.sources if source.changed}
    wanted = any(source.retrain and source.name in changed for source in city.config.sources)
    return ModelShelf(city.workspace).retraining() if wanted else []


def _issue_forecast(city: City) -> None:
    try:
        if ModelShelf(city.workspace).only("crashes"):
            city.crashes.issue()
    except UrbanKGError as error:
        logging.getLogger(__name__).error("No forecast was issued: %s", error)


def _run(city_file: Path, jobs: Jobs, job_id: str) -> None:
    job = jobs.update(job_id, state="running", worker=f"{socket.gethostname()}:{os.getpid()}")
    if job.finished:
        return

    def progress(stage: str, done: int, total: int) -> None:
        if jobs.update(job_id, progress=(stage, done, total)).finished:
            raise _CancelledError

    try:
        with City(city_file, progress) as city:
            jobs.update(job_id, state="done", result=asdict(TASKS[job.task](city, **job.arguments)))
    except _CancelledError:
        raise
    except UrbanKGError as error:
        jobs.update(job_id, state="failed", error=str(error))
    except Exception as error:
        logging.getLogger(__name__).exception("Job %s failed", job_id)
        log = jobs.folder / "worker.log"
        jobs.update(
            job_id,
            state="failed",
            error=f"The job failed: {error!r}. See the worker's output, or {log}.",
        )
