"""Runs urbankg as its users do."""

import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

import httpx

URBANKG = Path(sys.executable).with_name("urbankg")


def run(city: Path, *arguments: object) -> str:
    """A command's output."""
    command = [URBANKG, *map(str, arguments), "--city", city]
    done = subprocess.run(command, text=True, capture_output=True)
    if done.returncode:
        sys.exit(f"{command} failed:\n{done.stderr}")
    return done.stdout


@contextmanager
def listening(*command: object) -> Iterator[tuple[httpx.Client, int]]:
    """A client of the server that a command starts, and its process id."""
    with (
        tempfile.NamedTemporaryFile("r") as log,
        Path(log.name).open("w") as output,
        subprocess.Popen(list(map(str, command)), stderr=output) as server,
    ):
        try:
            while not (url := re.search(r"http://[\d.:]+", said := Path(log.name).read_text())):
                if server.poll() is not None:
                    sys.exit(said)
                time.sleep(0.05)
            with httpx.Client(base_url=url[0], timeout=600, trust_env=False) as client:
                yield client, server.pid
        finally:
            server.terminate()


def serving(city: Path) -> AbstractContextManager[tuple[httpx.Client, int]]:
    return listening(URBANKG, "serve", "--port", 0, "--city", city)
