"""32 clients on one server, while a simulated city is loaded again and its model is swapped.

python benchmarks/load.py FOLDER [SECONDS]

A load changes every place's visits, so an answer from half of one shows.
"""

import random
import subprocess
import sys
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import httpx
import numpy as np
import pandas as pd
import psutil
from kills import COMMAND, free_port

from urbankg import City
from urbankg.demo.files import write_city

CLIENTS, CATEGORY = 32, "Coffee Shop"
SITE = {"category": CATEGORY, "lon": -35.0, "lat": 42.0}
REQUESTS = {
    "predict": (
        "/v1/sites/predict",
        {"category": CATEGORY, "sites": [{"lon": -35.0, "lat": 42.0}]},
    ),
    "explain": ("/v1/sites/explain", SITE),
    "cypher": (
        "/v1/cypher",
        {"query": "MATCH (p:Place) RETURN count(p) AS n, sum(p.visits) AS visits"},
    ),
    "forecast": ("/v1/crashes/forecast", {"start": "2024-03-29T00:00", "hours": 3}),
}


def ask(client: httpx.Client, kind: str) -> tuple[int, object]:
    """The status, and what of the answer depends on the load and the model."""
    response = client.post(REQUESTS[kind][0], json=REQUESTS[kind][1])
    if response.status_code != 200:
        return response.status_code, response.text
    body = response.json()
    if kind in ("predict", "explain"):
        return 200, round(body.get("sites", [body])[0]["score"], 1)
    return 200, str(body["rows"]) if kind == "cypher" else round(
        body["hours"][0]["probability"][0], 6
    )


def main(folder: Path, seconds: float) -> None:
    city = City(write_city(folder, seed=3))
    city.build()
    city.crashes.train()
    for seed in (0, 1):
        city.sites.train(CATEGORY, preset="paper", seed=seed)
    models, port = [model.name for model in city.models.all() if model.category], free_port()
    with (folder.parent / "load.log").open("w") as log:
        server = subprocess.Popen([COMMAND, "serve", "--port", str(port)], cwd=folder, stderr=log)
    client = httpx.Client(
        base_url=f"http://127.0.0.1:{port}",
        timeout=120,
        limits=httpx.Limits(max_keepalive_connections=64, keepalive_expiry=2),
    )
    whole, seen, waits, memory = set(), Counter(), defaultdict(list), []

    def note_whole_answers() -> None:
        for name in models:
            client.post(f"/v1/models/{name}/use")
            whole.update((kind, *ask(client, kind)) for kind in REQUESTS)

    def hammer(seed: int) -> None:
        rng = random.Random(seed)
        while time.monotonic() < end:
            kind, began = rng.choices(list(REQUESTS), [5, 1, 3, 1])[0], time.monotonic()
            seen[kind, *ask(client, kind)] += 1
            waits[kind].append(time.monotonic() - began)

    try:
        while not whole:
            with suppress(httpx.ConnectError):
                time.sleep(1)
                note_whole_answers()
        end = time.monotonic() + seconds
        with ThreadPoolExecutor(CLIENTS) as pool:
            clients = pool.map(hammer, range(CLIENTS))
            for step in range(1, 10):
                time.sleep(max(0, end - seconds * (1 - step / 10) - time.monotonic()))
                memory.append(psutil.Process(server.pid).memory_info().rss // 1024**2)
                if step in (2, 6):
                    table = pd.read_csv(file := folder / "places.csv")
                    table.assign(visits=table["visits"][::-1].to_numpy() + 1).to_csv(
                        file, index=False
                    )
                    job = client.post("/v1/build", json={}).headers["location"]
                    while client.get(job).json()["state"] in ("queued", "running"):
                        time.sleep(0.5)
                    print("build:", client.get(job).json()["state"], flush=True)
                note_whole_answers()
            list(clients)
    finally:
        server.terminate()
        server.wait()
        city.database.server.stop()
    print(
        f"{seen.total():,} requests; by status: {dict(Counter(s for _, s, _ in seen.elements()))}"
    )
    print(
        "answers from no whole load and model:", {k: n for k, n in seen.items() if k not in whole}
    )
    print(
        "p95 seconds:", {kind: round(float(np.quantile(w, 0.95)), 2) for kind, w in waits.items()}
    )
    print("the server's MB at each tenth:", memory)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve() / "town", float(sys.argv[2]) if sys.argv[2:] else 300)
