"""Real Neo4j servers serve all tests: one holds the demo's city, and others are wiped for each."""

import json
import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.services import FakeService
from tests.support import urbankg, write_village
from urbankg import City
from urbankg.demo.imagery import write_backbone
from urbankg.ingest.knowledge import slice as knowledge
from urbankg.ingest.remote import client
from urbankg.progress import silent
from urbankg.store.database import Database
from urbankg.workspace import Workspace

settings.register_profile(
    "quick",
    derandomize=True,
    max_examples=40,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")

# Tests wipe graphs, so they must never reach one that the shell points to.
for name in list(os.environ):
    if name.startswith(("NEO4J_", "CELERY_", "SOCRATA_")) or name == "URBANKG_HOME":
        del os.environ[name]
if os.environ.get("URBANKG_DATA"):
    os.environ["URBANKG_DATA"] = str(Path(os.environ["URBANKG_DATA"]).resolve())


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """The tests of the demo's city share one process, so that it is built once. The slowest
    goes first, or one process would be left running it alone."""
    items.sort(key=lambda item: item.path.name != "test_chicago.py")
    for item in items:
        if "demo_run" in item.fixturenames:
            item.add_marker(pytest.mark.xdist_group("town"))


@pytest.fixture(scope="session")
def scratch_database(tmp_path_factory):
    database = Database(Workspace(tmp_path_factory.mktemp("scratch")))
    database.read("RETURN 1")
    yield database
    database.server.stop()


@pytest.fixture
def neo4j(scratch_database, monkeypatch):
    """An empty Neo4j, which `NEO4J_URI` names."""
    scratch_database.write("MATCH (n) CALL (n) { DETACH DELETE n } IN TRANSACTIONS")
    monkeypatch.setenv("NEO4J_URI", scratch_database.address)
    monkeypatch.setenv("NEO4J_PASSWORD", scratch_database.server.password_file.read_text())
    return scratch_database


@pytest.fixture
def village(tmp_path, neo4j):
    """A tiny city that has not been built."""
    with City(write_village(tmp_path)) as city:
        yield city


@pytest.fixture(scope="session")
def demo_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo") / "town"
    result = urbankg("demo", "--no-serve", "--json", "--folder", folder)
    assert result.returncode == 0, result.stderr
    assert "leaked" not in result.stderr
    return folder, json.loads(result.stdout)


@pytest.fixture(scope="session")
def town(demo_run):
    """The demo's simulated city, built and trained. Tests only read it."""
    with City(demo_run[0] / "city.toml") as city:
        city.status()
        yield city
    city.database.server.stop()


@pytest.fixture(scope="session")
def snapshot(town):
    return town.snapshots.current(silent)


@pytest.fixture(scope="session")
def real_data():
    if not os.environ.get("URBANKG_DATA"):
        pytest.skip("URBANKG_DATA does not name a folder of real cities' files")
    return Path(os.environ["URBANKG_DATA"])


@pytest.fixture
def service(monkeypatch):
    """An outside service on loopback, which nobody has to wait for."""
    monkeypatch.setattr(client, "PAUSE", 0)
    monkeypatch.setattr(knowledge, "PAUSE", 0)
    with FakeService() as fake:
        yield fake


@pytest.fixture(scope="session")
def backbone(tmp_path_factory):
    return write_backbone(tmp_path_factory.mktemp("backbone"))
