"""One site over HTTP, beside the least that a FastAPI service on Neo4j can do."""

import sys
import time
from pathlib import Path

import numpy as np
from processes import listening, serving

from peers.race import OURS, Run, peak_megabytes, report
from urbankg import City

REQUESTS, WARM_UP = 500, 500
BARE = "FastAPI + one lookup"


def one_site(city: City, category: str) -> None:
    """Each request is about a new point, a few metres from a random place. The three kinds take
    turns in runs of 50, from one client on a connection that is kept open."""
    places = city.query(
        "MATCH (p:Place) RETURN p.uid AS uid, p.location.x AS lon, p.location.y AS lat ORDER BY uid"
    ).sample(REQUESTS + WARM_UP, random_state=0)
    places[["lon", "lat"]] += 2e-5
    expected = city.sites.score(
        category, places.rename(columns={"lon": "longitude", "lat": "latitude"})
    )
    places = places.assign(score=expected["score"]).dropna().to_dict("records")
    bare_server = listening(sys.executable, "-P", Path(__file__).with_name("bare.py"), city.file)
    with serving(city.file) as (ours, our_pid), bare_server as (bare, bare_pid):

        def ask(kind: str, uid: str, score: float, **site: float) -> float:
            start = time.perf_counter()
            if kind == BARE:
                answer = bare.get("/node", params={"uid": uid})
            else:
                body = {"sites": [site]} if kind == "predict" else site
                answer = ours.post(f"/v1/sites/{kind}", json={"category": category, **body})
            seconds, said = time.perf_counter() - start, answer.raise_for_status().json()
            if kind != BARE:
                np.testing.assert_allclose(said.get("sites", [said])[0]["score"], score, rtol=1e-3)
            return seconds

        seconds: dict[str, list[float]] = {kind: [] for kind in (BARE, "predict", "explain")}
        for start in range(0, len(places), 50):
            for kind, times in seconds.items():
                times += [ask(kind, **place) for place in places[start : start + 50]]
        memory = peak_megabytes(our_pid), peak_megabytes(bare_pid)
    for kind in ("predict", "explain"):
        for name, share in (("median", 0.5), ("95th percentile", 0.95)):
            runs = {
                way: Run(np.quantile(seconds[timed][WARM_UP:], share), megabytes, None)
                for way, timed, megabytes in zip((OURS, BARE), (kind, BARE), memory, strict=True)
            }
            report(f"/v1/sites/{kind}, one site, {name}", runs)
