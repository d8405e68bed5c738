"""The Celery app of one city. A message only wakes a worker, so losing one loses no job."""

import os
from collections.abc import Collection

from celery import Celery

from urbankg.city import City
from urbankg.jobs.records import Jobs
from urbankg.jobs.runner import run_ready
from urbankg.jobs.tasks import QUEUES
from urbankg.text import key

WAKE = "urbankg.wake"


def external_broker() -> str | None:
    return os.environ.get("CELERY_BROKER_URL") or None


def broker_queue(city: City, queue: str) -> str:
    return f"urbankg.{key(city.config.name)}.{queue}"


def celery_app(city: City, queues: Collection[str] = QUEUES) -> Celery:
    """A worker of this app takes the jobs of `queues`."""
    jobs = Jobs(city.workspace)
    app = Celery("urbankg", set_as_current=False)
    app.conf.update(
        broker_url=external_broker() or f"sqla+sqlite:///{jobs.folder / 'broker.sqlite'}",
        broker_connection_retry_on_startup=True,
        broker_connection_max_retries=None,
        task_ignore_result=True,
        worker_prefetch_multiplier=1,
        worker_enable_remote_control=False,
    )

    @app.task(name=WAKE, shared=False)
    def wake() -> None:
        run_ready(city.file, jobs, queues)

    return app
