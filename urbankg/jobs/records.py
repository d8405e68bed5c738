"""The durable record of each job."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Literal

from filelock import BaseFileLock, FileLock, Timeout

from urbankg.errors import BusyError, NotFoundError, NotReadyError
from urbankg.progress import WRITING
from urbankg.workspace import Workspace, new_id, read_json, require_format, write_json

FORMAT = 1
MAX_UNFINISHED = 100
State = Literal["queued", "running", "done", "failed", "cancelled"]


@dataclass(frozen=True)
class Job:
    id: str
    """Ids sort by the time of their making."""
    task: str
    arguments: dict[str, Any]
    state: State = "queued"
    progress: tuple[str, int, int] | None = None
    worker: str | None = None
    """The host and process that took it."""
    result: dict[str, Any] | None = None
    error: str | None = None
    """Why it failed or, until it has finished, why its last attempt did."""
    attempts: int = 0

    @property
    def finished(self) -> bool:
        return self.state not in ("queued", "running")


class Jobs:
    def __init__(self, workspace: Workspace) -> None:
        self.folder = workspace.folder("jobs")
        self._finished: set[str] = set()

    def create(self, task: str, arguments: dict[str, Any], job_id: str | None = None) -> Job:
        """A job that is given its id is made only once."""
        job = Job(job_id or new_id(), task, arguments)
        if job_id is None and len(self.unfinished()) >= MAX_UNFINISHED:
            raise BusyError(
                f"{MAX_UNFINISHED} jobs are waiting already. Let some end, or cancel them."
            )
        if not self._file(job.id).exists():
            self._write(job, durable=True)
        return job

    def get(self, job_id: str) -> Job:
        try:
            stored = read_json(self._file(job_id))
        except FileNotFoundError:
            raise NotFoundError(f"There is no job {job_id}.") from None
        require_format(f"Job {job_id}", stored.pop("format"), FORMAT)
        return Job(**stored | {"progress": stored["progress"] and tuple(stored["progress"])})

    def update(self, job_id: str, **changes: Any) -> Job:
        """Change a job unless it has finished, and return it as it then stands."""
        with FileLock(self.folder / "update.lock"):
            job = self.get(job_id)
            if not job.finished:
                job = replace(job, **changes)
                self._write(job, durable=job.finished)
            return job

    def cancel(self, job_id: str) -> Job:
        """Its worker stops at its next report of progress."""
        job = self.get(job_id)
        if job.state == "running" and job.progress and job.progress[0] == WRITING:
            raise NotReadyError(
                "That job is writing the graph, and stopping would leave half a load."
            )
        if (job := self.update(job_id, state="cancelled")).state != "cancelled":
            raise NotReadyError(f"That job has ended already: it is {job.state}.")
        return job

    def ids(self) -> list[str]:
        """Oldest first."""
        return sorted(file.stem for file in self.folder.glob("[!.]*.json"))

    def unfinished(self) -> list[Job]:
        jobs = [self.get(job_id) for job_id in self.ids() if job_id not in self._finished]
        self._finished.update(job.id for job in jobs if job.finished)
        return [job for job in jobs if not job.finished]

    def claim(self, job_id: str) -> FileLock:
        """Held by the worker that runs the job, and by nobody once that worker has died."""
        return FileLock(self.folder / f"{job_id}.lock", blocking=False)

    def presence(self) -> FileLock:
        """Held while the workspace has a worker that takes every queue."""
        return FileLock(self.folder / "worker.lock", blocking=False)

    def timekeeping(self) -> FileLock:
        """Held by the one beat."""
        return FileLock(self.folder / "beat.lock")

    def _write(self, job: Job, *, durable: bool) -> None:
        write_json(self._file(job.id), {"format": FORMAT, **asdict(job)}, durable=durable)

    def _file(self, job_id: str) -> Path:
        return self.folder / f"{Path(job_id).name}.json"


def is_held(lock: BaseFileLock) -> bool:
    try:
        with lock:
            return False
    except Timeout:
        return True
