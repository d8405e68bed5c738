"""The commands and settings of docker-compose.yml, run as plain processes with a real broker."""

import os
import re
import shutil
import socket
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import httpx
import pytest
import yaml

from tests.support import COMMAND, finished, one, wait_until
from urbankg import City
from urbankg.demo.files import write_city
from urbankg.jobs.records import Jobs

COMPOSE = (Path(__file__).parents[2] / "docker-compose.yml").read_text()
SITE = {"category": "Coffee Shop", "sites": [{"lon": -35, "lat": 42}]}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def test_no_secret_has_a_default_and_every_service_has_a_health_check():
    secrets = re.findall(r"(?<!\$)\$\{(\w*(?:PASSWORD|KEY))(..)", COMPOSE)
    assert {mark for _, mark in secrets} == {":?"}
    assert all("healthcheck" in service for service in yaml.safe_load(COMPOSE)["services"].values())


@pytest.fixture
def stack(neo4j, tmp_path):
    """`start` runs a service, and `healthy` its health check."""
    if not (broker := shutil.which("valkey-server") or shutil.which("redis-server")):
        pytest.skip("neither valkey-server nor redis-server is on the PATH")
    file, ports = write_city(tmp_path / "town", seed=2, places=400), (free_port(), free_port())
    values = {
        "NEO4J_PASSWORD": os.environ["NEO4J_PASSWORD"],
        "URBANKG_WRITE_KEY": "write-key-0123456789",
    }
    text = re.sub(
        r"(?<!\$)\$\{(\w+):[^}]*\}", lambda m: values.get(m[1], f"secret-{m[1]}"), COMPOSE
    )
    here = {
        "bolt://neo4j:7687": neo4j.address,
        "broker:6379": f"127.0.0.1:{ports[0]}",
        "8000": str(ports[1]),
        "0.0.0.0": "127.0.0.1",
        "HOME: /workspace": f"HOME: {file.parent / '.urbankg'}",
        "/tmp/alive": "alive",
        "$$": "$",
    }
    text = re.sub("|".join(map(re.escape, here)), lambda m: here[m[0]], text)
    services = yaml.safe_load(text)["services"]

    def place(name):
        settings = services[name]["environment"] | {"URBANKG_HEARTBEAT": str(tmp_path / name)}
        return {"cwd": file.parent, "env": os.environ | settings}

    def start(name):
        command = services[name]["command"]
        local = [broker, *command[1:], "--bind", "127.0.0.1", "--port", str(ports[0])]
        log = running.enter_context((tmp_path / f"{name}.log").open("ab"))
        process = subprocess.Popen(
            local if name == "broker" else [COMMAND, *command],
            stdout=log,
            stderr=log,
            **place(name),
        )
        running.enter_context(process)
        running.callback(process.kill)
        return process

    def healthy(name):
        form, *test = services[name]["healthcheck"]["test"]
        command = ["sh", "-c", *test] if form == "CMD-SHELL" else [sys.executable, *test[1:]]
        return not subprocess.run(command, capture_output=True, **place(name)).returncode

    headers = {"authorization": f"Bearer {values['URBANKG_WRITE_KEY']}"}
    with (
        ExitStack() as running,
        httpx.Client(
            base_url=f"http://127.0.0.1:{ports[1]}", headers=headers, timeout=120
        ) as client,
    ):
        yield start, healthy, client, City(file)


def test_jobs_spread_over_workers_outlive_kills_and_swap_models(stack, tmp_path):
    start, healthy, client, city = stack
    up = {name: start(name) for name in ("broker", "api", "ingest", "worker", "beat")}
    wait_until(lambda: all(map(healthy, ("api", "ingest", "worker", "beat"))))
    jobs, training = Jobs(city.workspace), {"category": "Coffee Shop", "preset": "paper"}

    build, train = client.post("/v1/build", json={}), client.post("/v1/sites/train", json=training)
    assert finished(client, build)["worker"].endswith(f":{up['ingest'].pid}")
    assert one(city, "MATCH (p:Place) RETURN count(p)") == 400
    wait_until(lambda: jobs.get(train.json()["id"]).progress)
    for name in ("worker", "broker"):
        up[name].kill()
        up[name].wait()
    second = client.post("/v1/sites/train", json=training | {"seed": 1})
    up |= {name: start(name) for name in ("broker", "gpu-worker")}
    assert (finished(client, train)["attempts"], finished(client, second)["attempts"]) == (2, 1)
    assert finished(client, client.post("/v1/build", json={}))["worker"].endswith(
        f":{up['ingest'].pid}"
    )

    def score():
        return client.post("/v1/sites/predict", json=SITE).json()["sites"][0]["score"]

    new, old = client.get("/v1/models").json()["items"]
    latest = score()
    assert client.post(f"/v1/models/{new['name']}/rollback").json() == old | {"live": True}
    assert score() != latest
    assert client.post(f"/v1/models/{old['name']}/rollback").status_code == 409
    client.post(f"/v1/models/{new['name']}/use")
    assert score() == latest
    assert not any("secret-" in log.read_text() for log in tmp_path.glob("*.log"))
