"""Kills the worker, the API, Neo4j or the broker at random, while a simulated city is being loaded
and trained, and compares the outcome with an undisturbed run's. It needs redis-server.

python benchmarks/kills.py FOLDER [KILLS]
"""

import os
import random
import socket
import subprocess
import sys
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import httpx
import pandas as pd
import psutil

from urbankg import City
from urbankg.demo.files import write_city
from urbankg.jobs.records import Jobs
from urbankg.workspace import read_json

COMMAND = str(Path(sys.executable).with_name("urbankg"))
KILLS_A_ROUND = 10
VICTIMS = ("worker", "api", "neo4j", "broker")
TIMES = {"since", "until", "urbankg_since", "time", "load"}


class Stack:
    def __init__(self, folder: Path) -> None:
        self.city = City(write_city(folder, seed=3, places=2_000))
        self.jobs, self.accepted = Jobs(self.city.workspace), list[str]()
        api, broker = free_port(), free_port()
        self.client = httpx.Client(base_url=f"http://127.0.0.1:{api}", timeout=60)
        self.settings = os.environ | {"CELERY_BROKER_URL": f"redis://127.0.0.1:{broker}"}
        self.commands = {
            "broker": ["redis-server", "--bind", "127.0.0.1", "--port", str(broker), "--save", ""],
            "api": [COMMAND, "serve", "--no-worker", "--port", str(api)],
            "worker": [COMMAND, "worker"],
        }
        self.processes = {name: self.start(name) for name in self.commands}

    def start(self, name: str) -> subprocess.Popen:
        folder = self.city.file.parent
        with (folder.parent / f"{folder.name}-{name}.log").open("ab") as log:
            return subprocess.Popen(
                self.commands[name], cwd=folder, env=self.settings, stdout=log, stderr=log
            )

    def kill(self, name: str) -> bool:
        if name == "neo4j":
            with suppress(FileNotFoundError, psutil.Error):
                psutil.Process(
                    read_json(self.city.database.server.state_file)["processes"][0][0]
                ).kill()
                return True
            return False
        self.processes[name].kill()
        self.processes[name].wait()
        self.processes[name] = self.start(name)
        return True

    def revive(self) -> None:
        """As a supervisor would: a server exits if Neo4j is killed while it starts."""
        self.processes |= {
            n: self.start(n) for n, p in self.processes.items() if p.poll() is not None
        }

    def submit(self, number: int) -> None:
        """New places, a build, and a training."""
        places = write_city(
            self.city.file.parent.with_name("next"), seed=3, places=2_000
        ).with_name("places.csv")
        table = pd.read_csv(places).sample(frac=0.8, random_state=number)
        table.assign(visits=table["visits"] + number).to_csv(
            self.city.file.with_name("places.csv"), index=False
        )
        for route, body in (
            ("build", {}),
            ("sites/train", {"category": "Coffee Shop", "preset": "paper"}),
        ):
            while True:
                with suppress(httpx.ConnectError):
                    self.accepted.append(self.client.post(f"/v1/{route}", json=body).json()["id"])
                    break
                self.revive()
                time.sleep(0.5)

    def outcome(self) -> tuple[list[str], list[str], list[object]]:
        """The jobs' states, the graph less its times of writing, and the models' scores."""
        facts = "MATCH (n:UrbanKG) WHERE n.source IS NOT NULL RETURN n, [(n)-[r]->(b) | [r, b.uid]]"

        def plain(entity: dict) -> list[tuple[str, str]]:
            own = TIMES - {"time"} if "source" in entity else TIMES
            return sorted(
                (k, str(sorted(v) if k == "was" and isinstance(v, list) else v))
                for k, v in entity.items()
                if k not in own
            )

        graph = [
            str(
                (
                    sorted(node.labels),
                    plain(dict(node)),
                    sorted((r.type, plain(dict(r)), end) for r, end in edges),
                )
            )
            for node, edges in self.city.database.read(facts)
        ]
        states = [self.jobs.get(job).state for job in self.accepted]
        return states, sorted(graph), [model.scores for model in self.city.models.all()]

    def stop(self) -> None:
        for process in self.processes.values():
            process.kill()
        self.city.database.server.stop()


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def run(folder: Path, kills: int, rounds: int | None) -> tuple[tuple, int]:
    stack, rng, done, number = Stack(folder), random.Random(0), Counter[str](), 0
    try:
        while done.total() < kills or number < (rounds or 0):
            stack.submit(number := number + 1)
            quota = min(kills, done.total() + KILLS_A_ROUND)
            while stack.jobs.unfinished():
                time.sleep(rng.uniform(0.2, 4))
                stack.revive()
                running = (job for job in stack.jobs.unfinished() if job.state == "running")
                busy = [
                    job for job in running if job.progress and job.progress[0] != "Starting Neo4j"
                ]
                victim = rng.choice([name for name in VICTIMS if done[name] <= done.total() / 4])
                if busy and done.total() < quota and stack.kill(victim):
                    done[victim] += 1
                    print(
                        f"{done.total()}: {victim}, in {busy[0].task}: {busy[0].progress[0]}",
                        flush=True,
                    )
                    time.sleep(4 * (victim in ("worker", "neo4j")))
        print(f"{folder.name}: {number} rounds, kills {dict(done)}", flush=True)
        return stack.outcome(), number
    finally:
        stack.stop()


def main(folder: Path, kills: int) -> None:
    (states, graph, models), rounds = run(folder / "disturbed", kills, None)
    (_, calm_graph, calm_models), _ = run(folder / "undisturbed", 0, rounds)
    print(f"{len(states)} jobs accepted: {dict(Counter(states))}")
    print(f"{len(graph):,} nodes; the graphs are equal: {graph == calm_graph}")
    print(
        f"{len(models)} models against {len(calm_models)}; their scores are equal: "
        f"{models == calm_models}"
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), int(sys.argv[2]) if sys.argv[2:] else 30)
