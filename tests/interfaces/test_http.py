import psutil
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from tests.support import assert_problem, running, serving, write_village
from urbankg.store.server import LocalServer
from urbankg.workspace import read_json

SITE = {"category": "Coffee Shop", "lon": -35.0, "lat": 42.0}


def test_prediction_and_explanation_agree_with_python(client, town):
    sites = [{"id": "<b>", "lon": -35.0, "lat": 42.0}, {"lon": 0, "lat": 0}]
    inside, outside = client.post(
        "/v1/sites/predict", json={"category": "Coffee Shop", "sites": sites}
    ).json()["sites"]
    explained = client.post("/v1/sites/explain", json=SITE).json()
    expected = town.sites.explain("Coffee Shop", -35.0, 42.0)
    assert [inside["score"], explained["score"]] == pytest.approx([expected.score] * 2, rel=1e-4)
    assert [reason["cypher"] for reason in explained["reasons"]] == [
        r.cypher for r in expected.reasons
    ]
    assert (inside["id"], inside["rank"]) == ("<b>", 1)
    assert (outside["score"], outside["problem"]) == (None, "outside the city")
    assert "/v1/sites/explain" in client.get("/openapi.json").json()["paths"]


def test_a_row_without_a_usable_position_has_a_reason_and_no_score(client):
    sites = [{"id": 1}, {"lon": -35.0, "lat": 42.0}, {"lon": 500, "lat": 42.0}]
    answer = client.post("/v1/sites/predict", json={"category": "Coffee Shop", "sites": sites})
    assert [(site["problem"], bool(site["score"])) for site in answer.json()["sites"]] == [
        ("no coordinates", False),
        (None, True),
        ("outside the city", False),
    ]


def test_a_grid_is_searched_outside_the_zones(client):
    east = shapely.geometry.mapping(shapely.box(-35, 41, -34, 43))
    question = {"category": "Coffee Shop", "grid": 300, "exclude": [east], "top": 5}
    sites = client.post("/v1/sites/rank", json=question).json()["sites"]
    assert [(site["rank"], site["lon"] < -35) for site in sites] == [
        (n + 1, True) for n in range(5)
    ]
    broken = client.post("/v1/sites/rank", json=question | {"exclude": [{"type": "Polygon"}]})
    assert_problem(broken, 422, "GeoJSON")


def test_what_if_and_the_worst_stores_agree_with_python(client, town):
    opening = client.post("/v1/sites/what-if", json=SITE | {"brand": "Bean Theory"}).json()
    assert opening["visits"] == pytest.approx(
        town.sites.explain("Coffee Shop", -35, 42).score, 1e-4
    )
    assert shapely.geometry.shape(opening["catchment"]["geometry"]).contains(shapely.Point(-35, 42))
    assert opening["shares"]["own"] > 0  # The held-out brand's stores lose custom too.
    stores = client.get("/v1/sites/stores", params={"category": "Coffee Shop"}).json()
    assert [store["uid"] for store in stores] == town.sites.stores("Coffee Shop")["uid"].tolist()


@pytest.mark.parametrize(
    ("change", "status", "words"),
    [
        ({"lon": 2.35}, 422, "outside the city"),
        ({"lat": 91}, 422, "body.lat"),
        ({"category": "Cofee Shop"}, 422, "Did you mean"),
        ({"category": "Bakery"}, 409, "sites train"),
        ({"colour": "red"}, 422, "body.colour"),
    ],
)
def test_bad_requests(client, change, status, words):
    assert_problem(client.post("/v1/sites/explain", json=SITE | change), status, words)


def test_limits(client):
    assert_problem(client.get("/health", headers={"host": "elsewhere.example"}), 400, "127.0.0.1")
    assert_problem(client.post("/v1/sites/predict", content=b" " * 11 * 1024**2), 413, "10 MB")
    assert_problem(client.get("/nothing"), 404, "Not Found")


@pytest.mark.parametrize(
    ("route", "keys"),
    [
        ("explain", "lon lat reasons"),
        ("what-if", "lon lat minutes"),
        ("rank", "hour grid margin spacing top exclude"),
    ],
)
@given(data=st.data())
def test_no_request_is_a_server_error(client, route, keys, data):
    names = st.sampled_from(["category", "brand", "size", *keys.split()])
    values = st.none() | st.integers() | st.floats(-90, 4) | st.text()
    change = data.draw(st.dictionaries(names, values, min_size=1, max_size=2))
    question = {"category": "Coffee Shop", "grid": 2000} if route == "rank" else SITE
    if isinstance(change.get("grid"), int) and 0 < change["grid"] < 200:
        change["grid"] = 200  # Finer ones are only slow.
    assert client.post(f"/v1/sites/{route}", json=question | change).status_code < 500


def test_losing_neo4j_is_a_503_and_stopping_leaves_no_process(tmp_path):
    server = LocalServer(tmp_path / ".urbankg/neo4j")
    with serving(write_village(tmp_path), tmp_path / "log") as (process, client):
        assert_problem(client.post("/v1/sites/explain", json=SITE), 409, "urbankg build")
        server.stop()
        assert_problem(client.get("/health"), 503, "Cannot reach Neo4j")
        assert client.get("/health").json()["status"] == "ok"
        started = [child.pid for child in psutil.Process(process.pid).children()]
        started += [pid for pid, _ in read_json(server.state_file)["processes"]]
    assert process.returncode == 0
    assert not any(map(running, started))
    assert "Traceback" not in (tmp_path / "log").read_text()
