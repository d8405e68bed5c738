"""The command's entry point."""

import atexit
import ctypes
import gc
import os
import platform
import sys

import typer

from urbankg.cli import crashes, demo, export, graph, imagery, init, operations, services, sites
from urbankg.cli.terminal import say
from urbankg.errors import UrbanKGError

_M_ARENA_MAX = -8

app = typer.Typer(
    help="A city's open data as a knowledge graph, and explained predictions from it.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    demo.demo,
    init.init,
    graph.build,
    graph.remove,
    graph.query,
    services.serve,
    services.worker,
    services.beat,
    services.status,
    services.stop,
    operations.backup,
    operations.restore,
):
    app.command()(command)
app.add_typer(sites.app, name="sites")
app.add_typer(crashes.app, name="crashes")
app.add_typer(imagery.app, name="imagery")
app.add_typer(operations.jobs, name="jobs")
app.add_typer(operations.models, name="models")
app.add_typer(export.app, name="export")


def _skip_last_collection() -> None:
    if "triton" not in sys.modules:  # Training imports it, and it lists all that is left as leaked.
        gc.freeze()


def main() -> None:
    # Idle OpenMP threads spin for long by default, which on a busy machine starves those at work.
    os.environ.setdefault("GOMP_SPINCOUNT", "3000")
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    if platform.libc_ver()[0] == "glibc":  # Or each of a server's threads grows a heap of its own.
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)
    gc.set_threshold(100_000)  # Imports and readers make millions of objects, and few are cycles.
    atexit.register(_skip_last_collection)
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        app()
    except (UrbanKGError, OSError) as error:
        say(f"Error: {error}")
        sys.exit(1)
