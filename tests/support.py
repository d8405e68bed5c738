"""Made-up files, and ways to run the product as a user does."""

import json
import os
import re
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import httpx
import psutil
import shapely

from urbankg.config import load_config
from urbankg.ingest.inputs import Inputs
from urbankg.ingest.pipeline import Ground, prepare
from urbankg.ontology.cache import load_schema
from urbankg.progress import silent
from urbankg.workspace import Workspace

COMMAND = str(Path(sys.executable).with_name("urbankg"))

PLACES = """\
id,name,category,visits,lon,lat
007,Café Zoë,Coffee Shop,1250,10.0012,50.0011
2,Bean There,Coffee Shop,40,10.0051,50.0012
3,BEAN THERE,Café,310,10.0093,50.0047
4,Bean There - Mill Lane,Coffee Shop,95,10.0014,50.0092
5,NA,Hotel,,10.0105,50.0101
6,"O'Neil's ""Tap"" <b>",Hotel Bar,18,10.0106,50.0102
7,=1+1,Bakery,7,10.0062,50.0063
"""
VILLAGE = {
    "places.csv": PLACES,
    "stations.csv": "id,name,lon,lat\nN,North,10.006,50.011\nS,South,10.006,50.001\n",
    "entries.csv": "station_id,date,entries\nN,2024-03-01,100\nN,2024-03-13,300\nS,2024-03-13,9\n",
    "prices.csv": "price,lon,lat\n1500.5,10.001,50.001\n2500,10.009,50.009\n900,10.002,50.002\n",
}


def features(*geometries, **properties):
    items = [{"type": "Feature", "properties": properties, "geometry": g} for g in geometries]
    return json.dumps({"type": "FeatureCollection", "features": items})


def write_village(folder):
    """Nine blocks, each about 290 by 440 metres."""
    ticks = [0, 0.004, 0.008, 0.012]
    lines = [[[10 + t, 50], [10 + t, 50.012]] for t in ticks]
    lines += [[[10, 50 + t], [10.012, 50 + t]] for t in ticks]
    roads = features(*({"type": "LineString", "coordinates": line} for line in lines))
    for name, text in {**VILLAGE, "roads.geojson": roads}.items():
        (folder / name).write_text(text, encoding="utf-8")
    sources = {"roads": "roads.geojson", "flows": "entries.csv"}
    sources |= {kind: f"{kind}.csv" for kind in ("stations", "prices", "places")}
    text = "".join(f'[[source]]\nkind = "{k}"\npath = "{p}"\n' for k, p in sources.items())
    (folder / "city.toml").write_text(f'name = "Village"\ntimezone = "Europe/Berlin"\n{text}')
    return folder / "city.toml"


def edit(path, old, new):
    text = path.read_text(encoding="utf-8")
    assert old in text
    path.write_text(text.replace(old, new), encoding="utf-8")


def add_source(city_file, name, content, settings):
    """Write a file beside the city's, and make it a source."""
    path = city_file.with_name(name)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    append(city_file, f'[[source]]\npath = "{name}"\n{settings}\n')
    return path


def append(path, text):
    with path.open("a", encoding="utf-8") as file:
        file.write(text)


def square(west, south, size):
    """In thousandths of a degree from the village's corner."""
    box = shapely.box(west, south, west + size, south + size)
    return shapely.transform(box, lambda xy: (xy / 1000 + [10, 50]).round(6))


def prepared(folder):
    """The facts of the city in `folder`, without a graph."""
    config = load_config(folder / "city.toml")
    schema = load_schema(folder / config.ontology if config.ontology else None)
    files = Inputs(config, folder, schema, Workspace(folder / ".urbankg"), ()).files(config.sources)
    return prepare(config, files, schema, Ground(), silent)


def ends(facts, relation):
    """What each node's edges lead to, by the last part of their uids."""
    found = {}
    for start, end in facts.edges[relation].sort_values("end").to_numpy():
        found.setdefault(start.split(":")[-1], []).append(end.split(":")[-1])
    return found


def one(city, cypher):
    return city.rows(cypher)[1][0][0]


def dump(database, *, without=()):
    """All that a graph holds, in a form that can be compared."""

    def kept(entity):
        return sorted((name, str(value)) for name, value in entity.items() if name not in without)

    nodes = database.read("MATCH (n) RETURN n")
    edges = database.read("MATCH (a)-[r]->(b) RETURN a.uid, r, b.uid")
    return (
        sorted((sorted(n.labels), kept(n)) for (n,) in nodes),
        sorted((str(a), r.type, kept(r), str(b)) for a, r, b in edges),
    )


def urbankg(*arguments, **environment):
    command = [COMMAND, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | environment)


def wait_until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.1)
    return result


def running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@contextmanager
def serving(city_file, log, *options, **environment):
    """`urbankg serve` and a client for it."""
    with log.open("w") as output:
        command = [COMMAND, "serve", "--city", str(city_file), "--port", "0", *options]
        process = subprocess.Popen(
            command, stdout=output, stderr=output, env=os.environ | environment
        )
    try:
        wait_until(lambda: "Serving" in log.read_text() or process.poll() is not None)
        url = re.search(r"http://127.0.0.1:\d+", log.read_text())
        assert url, log.read_text()
        with httpx.Client(base_url=url[0], timeout=120, trust_env=False) as client:
            client.get("/docs")
            yield process, client
    finally:
        process.send_signal(signal.SIGTERM)
        process.wait(60)


def assert_problem(response, status, words):
    assert (response.status_code, response.headers["content-type"]) == (
        status,
        "application/problem+json",
    )
    assert words in response.json()["detail"]


def finished(client, accepted):
    """The job that a 202 names, once it is done."""
    assert accepted.status_code == 202, accepted.text
    address = accepted.headers["location"]
    wait_until(lambda: client.get(address).json()["state"] not in ("queued", "running"), 180)
    job = client.get(address).json()
    assert job["state"] == "done", job
    return job
