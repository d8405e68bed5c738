"""A Celery worker for one city: in this process, or as a child that ends with it."""

import logging
import os
import subprocess
import sys
import threading
import time
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress

from celery.signals import setup_logging
from celery.worker import state
from filelock import Timeout

from urbankg.city import City
from urbankg.jobs.app import WAKE, broker_queue, celery_app
from urbankg.jobs.beat import run_beat, show_life
from urbankg.jobs.records import Jobs
from urbankg.jobs.runner import ready
from urbankg.jobs.tasks import QUEUES, queue_of
from urbankg.logs import log_as_json

SWEEP_SECONDS = 2


def run_worker(city: City, queues: Collection[str] = QUEUES, *, beat: bool) -> None:
    """Take jobs until stopped."""
    log_as_json()
    setup_logging.connect(lambda **_: None, weak=False)  # Or Celery would set up its own.
    with ExitStack() as held:
        with suppress(Timeout):  # Another worker may be here already.
            if set(queues) == set(QUEUES):
                held.enter_context(
                    Jobs(city.workspace).presence().acquire(timeout=1, blocking=True)
                )
        threading.Thread(target=_sweep, args=(city, queues), daemon=True).start()
        if beat:
            threading.Thread(target=run_beat, args=(city,), daemon=True).start()
        # One job at a time, in this process: CUDA and torch's threads do not survive a fork.
        names = ",".join(broker_queue(city, queue) for queue in queues)
        quiet = ["--without-gossip", "--without-mingle", "--without-heartbeat"]
        celery_app(city, queues).worker_main(
            ["--quiet", "worker", "--pool=solo", f"--queues={names}", *quiet]
        )


def _sweep(city: City, queues: Collection[str]) -> None:
    """While idle, send again for the jobs whose message or worker was lost, or that had to wait."""
    app, jobs = celery_app(city), Jobs(city.workspace)
    while True:
        try:
            show_life()
            if not state.active_requests and (job := next(ready(jobs, queues), None)):
                app.send_task(WAKE, queue=broker_queue(city, queue_of(job)), expires=60)
        except Exception as error:  # Whatever is down may be back by the next round.
            logging.getLogger(__name__).warning("No job could be sent: %s", type(error).__name__)
        time.sleep(SWEEP_SECONDS)


@contextmanager
def child_worker(city: City, *, beat: bool) -> Iterator[subprocess.Popen[bytes]]:
    with (Jobs(city.workspace).folder / "worker.log").open("ab") as log:
        command = [sys.executable, "-P", "-m", __name__, str(city.file), *["beat"] * beat]
        child = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=log, stderr=log, start_new_session=True
        )
    with child:  # Leaving closes its standard input, and waits.
        yield child


@contextmanager
def kept_worker(city: City) -> Iterator[None]:
    """A child worker with beat, which is started again whenever it dies."""
    stop = threading.Event()

    def keep() -> None:
        while not stop.is_set():
            with suppress(OSError), child_worker(city, beat=True) as child:
                while child.poll() is None and not stop.wait(0.2):
                    pass
            if not stop.wait(1):
                logging.getLogger(__name__).warning("The worker died, and is started again")

    keeper = threading.Thread(target=keep, daemon=True)
    keeper.start()
    try:
        yield
    finally:
        stop.set()
        keeper.join()


def _exit_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)  # Returns when the parent closes the pipe or is killed.
    os._exit(0)


if __name__ == "__main__":
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    run_worker(City(sys.argv[1]), beat="beat" in sys.argv[2:])
