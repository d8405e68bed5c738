"""Killed processes. `benchmarks/kills.py` does this thirty times, at random."""

import psutil

from tests.support import finished, running, serving, wait_until, write_village
from urbankg.city.models import ModelShelf
from urbankg.jobs import runner
from urbankg.jobs.records import Jobs
from urbankg.store.server import LocalServer
from urbankg.workspace import read_json


def test_a_job_outlives_its_server_its_worker_and_neo4j(tmp_path):
    file, neo4j = write_village(tmp_path), LocalServer(tmp_path / ".urbankg/neo4j")
    with serving(file, tmp_path / "log") as (process, client):
        accepted = client.post("/v1/build", json={})
        process.kill()
    with serving(file, tmp_path / "log") as (process, client):

        def job():
            return client.get(accepted.headers["location"]).json()

        wait_until(lambda: job()["state"] == "running")
        psutil.Process(first := int(job()["worker"].split(":")[-1])).kill()
        wait_until(lambda: not job()["worker"].endswith(f":{first}"))
        psutil.Process(read_json(neo4j.state_file)["processes"][0][0]).kill()
        assert finished(client, accepted)["attempts"] >= 2
        wait_until(lambda: client.get("/health").status_code == 200)
        places = client.post("/v1/cypher", json={"query": "MATCH (p:Place) RETURN count(p) AS n"})
        assert places.json()["rows"] == [{"n": 7}]
        started = [child.pid for child in psutil.Process(process.pid).children(recursive=True)]
        started += [pid for pid, _ in read_json(neo4j.state_file)["processes"]]
    assert (process.returncode, any(map(running, started))) == (0, False)


def test_a_job_that_is_run_again_adds_no_second_model(village):
    for _ in range(2):
        shelf = ModelShelf(village.workspace, job="20240101T000000-1")
        shelf.add("crashes", lambda folder: (folder / "model.json").write_text('{"scores": {}}'))
    assert [model.live for model in village.models.all()] == [True]


def test_a_worker_that_is_stopping_takes_no_further_job(village, monkeypatch):
    monkeypatch.setattr(runner.state, "should_stop", 0)
    job = (jobs := Jobs(village.workspace)).create("build", {})
    runner.run_ready(village.file, jobs, ["ingest"])
    assert jobs.unfinished() == [job]


def test_a_job_that_keeps_killing_its_worker_is_given_up(village):
    jobs = Jobs(village.workspace)
    job = jobs.update(jobs.create("build", {}).id, state="running", attempts=runner.MAX_ATTEMPTS)
    runner.run_ready(village.file, jobs, ["ingest"])
    assert (jobs.get(job.id).state, "out of memory" in jobs.get(job.id).error) == ("failed", True)
