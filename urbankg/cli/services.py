"""Commands that start, inspect and stop a city's processes."""

import signal
import socket
import sys
from contextlib import ExitStack, suppress
from typing import TYPE_CHECKING, Annotated

import typer

from urbankg.cli.terminal import (
    DEFAULT_CITY,
    AsJson,
    CityFile,
    open_city,
    say,
    show,
    show_json,
    show_table,
)
from urbankg.errors import InputError, UrbanKGError, suggest

if TYPE_CHECKING:
    from urbankg.city import City

Port = Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free one.")]
LOOPBACK = "127.0.0.1"


def serve(
    city_file: CityFile = DEFAULT_CITY,
    port: Port = 8000,
    host: Annotated[
        str, typer.Option(help="Any address but loopback needs an API key.")
    ] = LOOPBACK,
    worker: Annotated[bool, typer.Option(help="Run a worker and the schedules too.")] = True,
) -> None:
    """Run the map, the HTTP API, a worker and the schedules, until Ctrl-C."""
    with open_city(city_file) as city, listen(port, host) as listener:
        run_server(city, listener, worker=worker)


def listen(port: int, host: str = LOOPBACK) -> socket.socket:
    from urbankg.api.access import Keys

    if not Keys.from_environment() and host not in (LOOPBACK, "localhost", "::1"):
        raise InputError(
            f"Others could reach {host or 'every address'}, so it needs an API key. Set "
            f"URBANKG_READ_KEY, and "
            "URBANKG_WRITE_KEY for those who may start jobs."
        )
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        raise InputError(
            f"Cannot listen on port {port} of {host}: it is in use or reserved. Choose another "
            f"with --port."
        ) from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def run_server(city: "City", listener: socket.socket, *, worker: bool = True) -> None:
    import uvicorn

    from urbankg.api.app import create_app
    from urbankg.city import City
    from urbankg.jobs.worker import kept_worker
    from urbankg.logs import log_as_json

    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    with ExitStack() as running, suppress(KeyboardInterrupt):
        if server := city.database.server:
            running.callback(server.stop, only_if_unused=True)
        running.callback(city.close)
        city.status()
        with City(city.file) as served:  # With no progress bars, which would break up the log.
            app = create_app(served)
            with suppress(UrbanKGError):  # Each request says what its model lacks.
                served.sites.warm_up()
            if worker:
                running.enter_context(kept_worker(city))
            host, port = listener.getsockname()[:2]
            say(
                f"Serving {city.config.name} at "
                f"http://{f'[{host}]' if ':' in host else host}:{port}/ (Ctrl-C stops)"
            )
            log_as_json()
            options = {
                "log_config": None,
                "access_log": False,
                "lifespan": "off",
                "timeout_graceful_shutdown": 5,
            }
            uvicorn.Server(uvicorn.Config(app, **options)).run([listener])  # type: ignore[arg-type]


def worker(
    city_file: CityFile = DEFAULT_CITY,
    queues: Annotated[
        list[str] | None, typer.Option("--queue", help="ingest or gpu. Default: both.")
    ] = None,
    beat: Annotated[bool, typer.Option(help="Keep the schedules too.")] = True,
) -> None:
    """Run a Celery worker and the schedules, until Ctrl-C."""
    from urbankg.jobs.tasks import QUEUES
    from urbankg.jobs.worker import run_worker

    for queue in set(queues or ()) - set(QUEUES):
        raise InputError(f"There is no queue {queue!r}. {suggest(queue, QUEUES)}")
    with open_city(city_file) as city:
        run_worker(city, queues or QUEUES, beat=beat)


def beat(city_file: CityFile = DEFAULT_CITY) -> None:
    """Keep the schedules, for workers elsewhere, until Ctrl-C."""
    from urbankg.jobs.beat import run_beat
    from urbankg.logs import log_as_json

    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    log_as_json()
    with open_city(city_file) as city, suppress(KeyboardInterrupt):
        run_beat(city)


def status(city_file: CityFile = DEFAULT_CITY, as_json: AsJson = False) -> None:
    """Each source's freshness, and Neo4j's address. Exits with 1 if any is stale."""
    with open_city(city_file) as city:
        facts = city.status()
    if as_json:
        show_json(facts)
    else:
        first, *rest, _ = facts.items()
        show_table(first, rest)
        show()
        columns = ("name", "state", "rows", "loaded", "due", "error")
        show_table(columns, ([source[name] for name in columns] for source in facts["sources"]))
    if any(source["state"] != "fresh" for source in facts["sources"]):
        raise typer.Exit(1)


def stop(city_file: CityFile = DEFAULT_CITY) -> None:
    """Stop the city's own Neo4j now. The graph is kept."""
    from urbankg.store.server import LocalServer
    from urbankg.workspace import Workspace

    # The city's file is not read, so that a mistake in it cannot stand in the way.
    home = Workspace.of(city_file.absolute()).root / "neo4j"
    say(
        "Stopped Neo4j."
        if home.exists() and LocalServer(home).stop()
        else f"No Neo4j is running in {home.parent}."
    )
