"""Keys, limits, paging, metrics and logs."""

import json
import re
import shutil
from pathlib import Path

import pytest
import schemathesis
from hypothesis import given, settings
from hypothesis import strategies as st
from prometheus_client.parser import text_string_to_metric_families

from tests.support import assert_problem, serving, urbankg, wait_until
from urbankg.api.access import BURST_SECONDS, RateLimit

READ, WRITE = "read-key-0123456789", "write-key-0123456789"


def bearer(key):
    return {"authorization": f"Bearer {key}"}


@pytest.mark.parametrize(
    ("keys", "words"),
    [({}, "needs an API key"), ({"URBANKG_READ_KEY": "short"}, "16 characters"),
     ({"URBANKG_READ_KEY": READ, "URBANKG_WRITE_KEY": READ}, "must differ")],
)  # fmt: skip
def test_another_address_needs_a_sound_key(tmp_path, keys, words):
    (tmp_path / "city.toml").write_text('name = "Bare"')
    result = urbankg(
        "serve", "--host", "127.0.0.2", "--port", 0, "--city", tmp_path / "city.toml", **keys
    )
    assert (result.returncode, words in result.stderr) == (1, True)


def test_keys_origins_rates_and_logs(village, tmp_path):
    village.build()
    settings = {"URBANKG_READ_KEY": READ, "URBANKG_WRITE_KEY": WRITE, "URBANKG_RATE_LIMIT": "40"}
    with serving(village.file, log := tmp_path / "log", "--no-worker", **settings) as (_, client):
        spec = client.get("/openapi.json").json()
        for path, methods in spec["paths"].items():
            for method, about in methods.items():
                url = re.sub(r"\{\w+\}", "x", path)
                assert client.request(method, url).status_code == (
                    200 if path == "/health" else 401
                )
                if "202" in about["responses"] or path.endswith(("cancel", "use", "rollback")):
                    assert_problem(
                        client.request(method, url, headers=bearer(READ), json={}), 403, "write key"
                    )
        assert client.get(f"/v1/regions?key={WRITE}", headers=bearer("wrong")).status_code == 401
        assert client.get("/v1/regions", headers={"x-api-key": READ}).json()["total"] == 9

        for foreign in (
            {"origin": "http://127.0.0.1:1"},
            {"origin": "null"},
            {"sec-fetch-site": "cross-site"},
        ):
            assert_problem(
                client.post("/v1/build", json={}, headers=bearer(WRITE) | foreign), 403, "origin"
            )
        assert "access-control-allow-origin" not in client.options("/v1/build").headers

        client.headers.update(bearer(WRITE))
        job = client.post("/v1/build", json={}).json()
        families = text_string_to_metric_families(client.get("/metrics").text)
        samples = {
            (s.name, *s.labels.values()): s.value for family in families for s in family.samples
        }
        assert samples["urbankg_jobs", "queued"] == samples["urbankg_source_fresh", "roads"] == 1
        assert samples["urbankg_requests_total", "/v1/build", "202"] == 1
        assert client.post(f"/v1/jobs/{job['id']}/cancel").json()["state"] == "cancelled"
        assert [item["state"] for item in client.get("/v1/jobs").json()["items"]] == ["cancelled"]

        refused = next(
            r for r in (client.get("/nothing") for _ in range(2_000)) if r.status_code == 429
        )
        assert refused.headers["retry-after"] == "1"
        wait_until(lambda: client.get("/health").status_code == 200)
    entries = [json.loads(line) for line in log.read_text().partition("stops)\n")[2].splitlines()]
    assert {"route": "/v1/build", "status": 202}.items() <= next(
        e for e in entries if e.get("status") == 202
    ).items()
    assert not re.search(f"{READ}|{WRITE}", log.read_text())


@given(st.integers(1, 50), st.lists(st.floats(0, 0.2), max_size=300))
def test_a_rate_limit_lets_through_no_more_than_its_rate(monkeypatch, rate, gaps):
    monkeypatch.setenv("URBANKG_RATE_LIMIT", str(rate))
    limit, now, allowed = RateLimit(), 0, 0
    with monkeypatch.context() as patch:
        patch.setattr("time.monotonic", lambda: now)
        for gap in gaps:
            now += gap
            allowed += limit.allows("a")
        assert limit.allows("another")
    assert min(len(gaps), rate) <= allowed <= rate * (now + BURST_SECONDS) + 1


def test_pages_add_up_to_the_whole(client, town):
    ids, address = [], "/v1/regions?limit=40"
    while address:
        page = client.get(address).json()
        ids, address = ids + [f["properties"]["region_id"] for f in page["features"]], page["next"]
    assert ids == town.export.regions()["region_id"].tolist()
    assert client.get("/v1/regions?offset=9999").json()["features"] == []
    assert "HAS_IMAGE_CLASS" in client.get("/v1/ontology").json()["relations"]


def test_schemathesis_finds_no_server_error(town, tmp_path, monkeypatch):
    """The jobs that it starts are never run, and its models are a copy."""
    status, failures = town.status(), []
    (home := tmp_path / "home").mkdir()
    for folder in ("models", "snapshots"):
        shutil.copytree(town.workspace.root / folder, home / folder)
    own = {
        "URBANKG_HOME": str(home),
        "NEO4J_URI": status["neo4j"],
        "NEO4J_PASSWORD": Path(status["password_file"]).read_text(),
    }
    monkeypatch.chdir(tmp_path)
    with serving(town.file, tmp_path / "log", "--no-worker", **own) as (_, client):
        schema = schemathesis.openapi.from_url(f"{client.base_url}/openapi.json")
        operations = [result.ok() for result in schema.get_all_operations()]
        for operation in operations:
            modes = [
                operation.as_strategy(generation_mode=mode) for mode in schemathesis.GenerationMode
            ]

            @settings(max_examples=10)
            @given(st.one_of(modes))
            def ask(case):
                for part in (case.body, case.query):  # Or nearly every request would stop at this.
                    if isinstance(part, dict) and "category" in part and len(str(part)) % 3:
                        part["category"] = "Coffee Shop"
                if case.call(timeout=120).status_code >= 500:
                    failures.append(case.as_curl_command())

            ask()
    assert (len(operations) > 30, failures) == (True, []), (tmp_path / "log").read_text()[-3000:]
