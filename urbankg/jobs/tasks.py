"""What each kind of job does, and which queue it waits in."""

import logging
from collections.abc import Callable, Collection
from typing import TYPE_CHECKING, Any

from urbankg.city import City
from urbankg.errors import UrbanKGError
from urbankg.jobs.records import Job, Jobs

if TYPE_CHECKING:
    from urbankg.ingest.report import BuildReport

QUEUES = INGEST, GPU = "ingest", "gpu"
BUILD = "build"
_METHODS: dict[str, Callable[[City], Callable[..., Any]]] = {
    "sites.train": lambda city: city.sites.train,
    "sites.evaluate": lambda city: city.sites.evaluate,
    "crashes.train": lambda city: city.crashes.train,
    "crashes.evaluate": lambda city: city.crashes.evaluate,
    "imagery.train": lambda city: city.imagery.train,
    "imagery.evaluate": lambda city: city.imagery.evaluate,
    "imagery.classify": lambda city: city.imagery.classify_into,
    "imagery.infer": lambda city: city.imagery.infer,
}


def queue_of(job: Job) -> str:
    return INGEST if job.task == BUILD else GPU


def reads_graph(job: Job) -> bool:
    return job.task.startswith(("sites.", "crashes."))


def perform(city: City, job: Job) -> Any:
    """A dataclass. It may be called again for the same job, and then adds nothing."""
    if job.task == BUILD:
        return _build(city, job)
    return _METHODS[job.task](city)(**job.arguments)


def retraining(city: City, changed: Collection[str]) -> list[tuple[str, dict[str, Any]]]:
    """The trainings that the sources which a build changed ask for."""
    wanted = any(source.retrain and source.name in changed for source in city.config.sources)
    return city.models.retraining() if wanted else []


def _build(city: City, job: Job) -> "BuildReport":
    report = city.build(**job.arguments)
    # An earlier attempt may have made the changes, and died before it could follow them up.
    changed = [source.name for source in report.sources if source.changed or job.attempts > 1]
    for number, (task, arguments) in enumerate(retraining(city, changed), 1):
        Jobs(city.workspace).create(task, arguments, f"{job.id}-{number}")
    try:
        if city.models.only("crashes"):
            city.crashes.issue()
    except UrbanKGError as error:
        logging.getLogger(__name__).error("No forecast was issued: %s", error)
    return report
