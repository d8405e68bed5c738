"""Celery beat, which makes a build job whenever a source's schedule falls due."""

import logging
import os
from pathlib import Path

from celery.beat import Scheduler, Service

from urbankg.city import City
from urbankg.city.freshness import RunLog, is_due
from urbankg.config import load_config
from urbankg.errors import UrbanKGError
from urbankg.jobs.app import celery_app
from urbankg.jobs.records import Jobs
from urbankg.jobs.tasks import BUILD

TICK_SECONDS = 2.0


def show_life() -> None:
    """Touch the file that `URBANKG_HEARTBEAT` names, for a supervisor's health check."""
    if file := os.environ.get("URBANKG_HEARTBEAT"):
        Path(file).touch()


def run_beat(city: City) -> None:
    """Of a workspace's beats, one at a time keeps the schedules."""
    jobs, log = Jobs(city.workspace), RunLog(city.workspace)

    class Sources(Scheduler):
        """Celery's own crontab departs from cron, and from `urbankg status`, on days and clock
        changes. It would also miss what fell due while nothing was running."""

        def tick(self, *_: object, **__: object) -> float:
            show_life()
            try:
                config = load_config(city.file)
                waiting = [
                    job.arguments.get("only") for job in jobs.unfinished() if job.task == BUILD
                ]
                for source in config.sources:
                    if is_due(source, config, log) and [source.name] not in waiting:
                        jobs.create(BUILD, {"only": [source.name]})
                        log.postpone(source)  # Or a job that is cancelled would be made again.
            except (UrbanKGError, OSError) as error:
                logging.getLogger(__name__).error("The schedules were not kept: %s", error)
                return 30
            return TICK_SECONDS

    with jobs.timekeeping():
        Service(celery_app(city), scheduler_cls=Sources).start()
