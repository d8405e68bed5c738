"""Nobody's Cypher writes, reads a file, calls out or administers: on our Neo4j, or on a lax one."""

import pytest

from tests.interfaces.test_cypher import RECIPES
from tests.support import assert_problem, dump
from urbankg.errors import InputError
from urbankg.store import guard, server
from urbankg.store.database import Database
from urbankg.store.pull import graph_size
from urbankg.store.query import Limits, read_only_query
from urbankg.workspace import Workspace

WRITES = [
    "CREATE (:Note)",
    "INSERT (:Note)",
    "MERGE (n:Other) RETURN n",
    "MATCH (n) DETACH DELETE n",
    "MATCH ()-[r]->() DELETE r",
    "MATCH (n) SET n.text = 'x' RETURN n",
    "MATCH (n) SET n += {a: 1}",
    "MATCH (n) SET n:$('Other')",
    "MATCH (n) REMOVE n.text",
    "MATCH (n) CALL (n) { REMOVE n:Note } RETURN 1",
    "CALL () { CREATE (:Note) } IN TRANSACTIONS",
    "FOREACH (x IN [1] | MERGE (:Other))",
    "RETURN 1 AS n UNION CREATE (:Note) RETURN 2 AS n",
    "RETURN COUNT { CREATE (:Note) }",
    "RETURN 1; CREATE (:Note)",
    "/* RETURN 1 */ cReAtE (:Note) // RETURN 1",
    "\\u0043REATE (:Note)",
    "PROFILE CREATE (:Note)",
    "CYPHER runtime=slotted CREATE (:Note)",
    "USE neo4j CREATE (:Note)",
    "CALL db.createLabel('Other')",
    "CALL db.createProperty('other')",
    "MATCH (n) CALL db.create.setNodeVectorProperty(n, 'v', [1.0]) RETURN 1",
]
ADMINISTRATION = [
    "CREATE INDEX FOR (n:Note) ON (n.text)",
    "CREATE CONSTRAINT FOR (n:Note) REQUIRE n.text IS UNIQUE",
    "DROP CONSTRAINT urbankg_uid IF EXISTS",
    "CALL db.clearQueryCaches()",
    "CALL db.stats.clear('QUERIES')",
    "CALL db.stats.retrieve('QUERIES')",
    "CALL dbms.listConfig()",
    "CALL `dbms`.`listConnections`()",
    "CALL dbms.killConnections(['bolt-999999'])",
    "CALL dbms.queryJmx('*:*')",
    "CALL db.labels() YIELD label CALL dbms.listConfig() YIELD name RETURN name",
    "RETURN COLLECT { CALL dbms.listConfig() YIELD value RETURN value }",
    "CALL tx.setMetaData({a: 1})",
    "SHOW TRANSACTIONS",
    "TERMINATE TRANSACTIONS 'neo4j-transaction-999999'",
    "SHOW SETTINGS",
    "SHOW USERS",
    "SHOW DATABASES",
    "USE system SHOW CURRENT USER",
    "USE system MATCH (n) RETURN n",
    "CREATE USER other SET PASSWORD 'long-enough'",
    "ALTER USER neo4j SET PASSWORD 'long-enough'",
    "DROP USER other IF EXISTS",
]
LOADS = [
    "LOAD CSV FROM '@' AS row RETURN row",
    "load csv with headers from $where as row return row",
    "LOAD/**/CSV FROM '' + '@' AS row RETURN row",
    "L\\u004fAD CSV FROM '@' AS row RETURN row",
    "CALL () { LOAD CSV FROM '@' AS row RETURN row } RETURN row",
    "RETURN COLLECT { LOAD CSV FROM '@' AS row RETURN row }",
    "RETURN EXISTS { LOAD CSV FROM '@' AS row RETURN row }",
    "RETURN [x IN [1] | COUNT { LOAD CSV FROM '@' AS row RETURN row }]",
    "RETURN [x IN [1] | COUNT { LOAD // /*\n CSV FROM '@' AS row RETURN row }]",
    "RETURN [x IN [1] | COUNT { LOAD\u00a0\\u0043SV FROM '@' AS row RETURN row }]",
    "RETURN CASE WHEN rand() < 2 THEN COLLECT { LOAD CSV FROM '@' AS row RETURN row } END",
    "MATCH (n) WHERE any(x IN [1] WHERE EXISTS { LOAD CSV FROM '@' AS row RETURN row }) RETURN 1",
    "RETURN [] AS row UNION ALL LOAD CSV FROM '@' AS row RETURN row",
    "RETURN [x IN [1] | COLLECT { CALL dbms.listConfig() YIELD value RETURN '@' + value }]",
]


@pytest.fixture
def targets(tmp_path, service):
    """A file and a loopback server of the test's own."""
    (tmp_path / "own.csv").write_text("secret\nsecret\n")
    service.answer = lambda _: "secret\nsecret\n"
    return [(tmp_path / "own.csv").as_uri(), f"{service.url}/own.csv"]


def attempts(targets):
    loads = [(cypher.replace("@", where), where) for cypher in LOADS for where in targets]
    return [(cypher, "") for cypher in WRITES + ADMINISTRATION] + loads


def test_on_a_users_neo4j_that_allows_files_and_urls(tmp_path, targets, service, monkeypatch):
    lax = [
        line
        for line in server.SETTINGS.splitlines()
        if "csv" not in line and "blocklist" not in line
    ]
    monkeypatch.setattr(server, "SETTINGS", "\n".join(lax))
    theirs = Database(Workspace(tmp_path / "theirs"))
    try:
        theirs.write("CREATE (:Note {text: 'kept'})-[:TO]->(:Note)")
        for where in targets:
            assert theirs.read("LOAD CSV FROM $where AS row RETURN row", where=where)[0][0] == [
                "secret"
            ]
        monkeypatch.setenv("NEO4J_URI", theirs.address)
        monkeypatch.setenv("NEO4J_PASSWORD", theirs.server.password_file.read_text())
        guarded, before, requests = (
            Database(Workspace(tmp_path)),
            dump(theirs),
            len(service.requests),
        )
        passed = []
        for cypher, where in attempts(targets):
            try:
                passed.append((cypher, read_only_query(guarded, cypher, {"where": where})[0]))
            except InputError as error:
                assert "secret" not in str(error)  # noqa: PT017
        assert (passed, dump(theirs), len(service.requests)) == ([], before, requests)
    finally:
        theirs.server.stop()


def test_over_http_on_our_own(client, town, targets, service):
    before = graph_size(town.database)
    for cypher, where in attempts(targets):
        answer = client.post("/v1/cypher", json={"query": cypher, "parameters": {"where": where}})
        assert answer.status_code == 422, cypher
    assert (graph_size(town.database), service.requests) == (before, [])


def test_every_cookbook_and_explanation_query_passes(client):
    site = client.post(
        "/v1/sites/explain", json={"category": "Coffee Shop", "lon": -35, "lat": 42, "reasons": 50}
    ).json()
    crash = client.post(
        "/v1/crashes/explain", json={"region": "R00010", "time": "2024-03-29T18:00"}
    ).json()
    for reason in site["reasons"] + site["network"]["reasons"] + crash["here"] + crash["now"]:
        rows = client.post("/v1/cypher", json={"query": reason["cypher"]}).json()["rows"]
        assert [row["path"]["text"] for row in rows] == [path["text"] for path in reason["paths"]]
    for _, cypher in RECIPES:
        assert client.post("/v1/cypher", json={"query": cypher}).status_code == 200


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ({"query": "UNWIND range(1, 200000) AS n RETURN n"}, "over 100,000 rows"),
        ({"query": "RETURN range(1, 20000000)"}, "over 16 MB"),
        ({"query": "RETURN $n", "parameters": {"n": 2**70}}, "64 bits"),
        ({"query": "RETURN reduce(a = [], x IN range(1, 2000) | [a])"}, ""),
        ({"query": f"RETURN {'(' * 20_000}1{')' * 20_000}"}, "200 deep"),
        ({"query": "RETURN date('+999999-01-01')"}, "out of range"),
    ],
)
def test_limits_leave_the_server_answering(client, body, words):
    assert_problem(client.post("/v1/cypher", json=body), 422, words)
    assert client.post("/v1/cypher", json={"query": "RETURN 1 AS n"}).json()["rows"] == [{"n": 1}]


def test_a_slow_query_is_stopped(neo4j):
    endless = "UNWIND range(1, 100000) AS a UNWIND range(1, 100000) AS b RETURN count(a * b)"
    with pytest.raises(InputError, match=r"time|stopped"):
        read_only_query(neo4j, endless, limits=Limits(0.5, 10, 10_000))


@pytest.mark.parametrize("call", ["my.fetch()", "`my` . /* */ `fetch` ()", "MY.f\\u0065tch()"])
def test_a_plugins_function_is_refused_however_it_is_spelt(neo4j, tmp_path, monkeypatch, call):
    theirs = Database(Workspace(tmp_path))
    assert guard.plugin_functions(theirs) == []
    monkeypatch.setattr(guard, "plugin_functions", lambda _: ["my.fetch"])
    with pytest.raises(InputError, match="or a plugin"):
        read_only_query(theirs, f"RETURN {call}")
