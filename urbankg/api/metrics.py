"""What Prometheus reads."""

from collections import Counter as Tally
from collections.abc import Iterator

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from urbankg.city import City
from urbankg.errors import UrbanKGError
from urbankg.jobs.records import Jobs


class Metrics(Collector):
    def __init__(self, city: City) -> None:
        self._city, self._jobs, self.registry = city, Jobs(city.workspace), CollectorRegistry()
        self._requests = Counter(
            "urbankg_requests", "HTTP requests", ["route", "status"], registry=self.registry
        )
        self._seconds = Histogram(
            "urbankg_request_seconds", "Time to answer", ["route"], registry=self.registry
        )
        ProcessCollector(registry=self.registry)
        self.registry.register(self)

    def count(self, route: str, status: int, seconds: float) -> None:
        self._requests.labels(route, status).inc()
        self._seconds.labels(route).observe(seconds)

    def collect(self) -> Iterator[GaugeMetricFamily]:
        jobs = GaugeMetricFamily("urbankg_jobs", "Unfinished jobs", labels=["state"])
        states = Tally[str](job.state for job in self._jobs.unfinished())
        for state in ("queued", "running"):
            jobs.add_metric([state], states[state])
        yield jobs
        try:
            status = self._city.status()
        except UrbanKGError:
            status = {}
        yield GaugeMetricFamily("urbankg_neo4j_up", "Whether Neo4j answers", bool(status))
        if status:
            yield GaugeMetricFamily(
                "urbankg_graph_generation", "Loads that changed the graph", status["generation"]
            )
            fresh = GaugeMetricFamily(
                "urbankg_source_fresh", "0 if stale or failed", labels=["source"]
            )
            for source in status["sources"]:
                fresh.add_metric([source["name"]], source["state"] == "fresh")
            yield fresh
