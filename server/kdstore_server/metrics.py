"""Prometheus metrics. Each worker counts its own; the supervisor gathers them when it is scraped."""

from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Histogram,
    Metric,
    ProcessCollector,
    disable_created_metrics,
    start_http_server,
)
from prometheus_client.core import GaugeMetricFamily

from kdstore.v1.protocol import join_address

_BUCKETS = (0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60)


class Metrics:
    """One worker's counts. Labels come from the schema and the settings, never from a request."""

    def __init__(self) -> None:
        disable_created_metrics()
        self._registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)

        def labelled(kind: Any, name: str, text: str, *labels: str, **options: Any) -> Any:
            return cache(kind(f"kdstore_{name}", text, labels, registry=registry, **options).labels)

        self._calls = labelled(Counter, "calls", "Requests, each message of a stream counted", "method")
        self._errors = labelled(Counter, "errors", "Requests that failed", "method", "code")
        self._latency = labelled(Histogram, "latency_seconds", "Time to answer a request", "method", buckets=_BUCKETS)
        self._queries = labelled(Counter, "queries", "Query points answered", "index")

    def answered(self, method: str, seconds: float, index: str = "", queries: int = 0) -> None:
        self._calls(method).inc()
        self._latency(method).observe(seconds)
        if queries:
            self._queries(index).inc(queries)

    def failed(self, method: str, code: str) -> None:
        self._calls(method).inc()
        self._errors(method, code).inc()

    def collect(self, versions: Iterable[tuple[str, str]], streams: int) -> list[Metric]:
        info = GaugeMetricFamily("kdstore_index_info", "The version being served", labels=["index", "version"])
        for labels in versions:
            info.add_metric(labels, 1)
        return [*self._registry.collect(), info, GaugeMetricFamily("kdstore_open_streams", "Open streams", streams)]


class _Gatherer:
    def __init__(self, workers: Sequence[Any]) -> None:
        self._workers = workers

    def collect(self) -> Iterable[Metric]:
        families: dict[str, Metric] = {}
        for slot, worker in enumerate(self._workers):
            for own in worker.metrics():
                family = families.setdefault(own.name, Metric(own.name, own.documentation, own.type))
                for sample in own.samples:
                    family.add_sample(sample.name, sample.labels | {"worker": str(slot)}, sample.value)
        return families.values()


def publish(host: str, port: int, workers: Sequence[Any]) -> str:
    """Serve the metrics of whichever workers the list holds at each scrape. Returns the URL."""
    registry = CollectorRegistry()
    registry.register(_Gatherer(workers))
    server, _ = start_http_server(port, host, registry)
    scrape: Any = server.get_app()

    def app(environ: dict[str, Any], start_response: Any) -> Any:
        if environ["PATH_INFO"] == "/metrics":
            return scrape(environ, start_response)
        start_response("404 Not Found", [("content-type", "text/plain")])  # else a probe here would always pass
        return [b"This port has only /metrics. For probes, use /healthz on the --http port, or gRPC's health check.\n"]

    server.set_app(app)
    return f"http://{join_address(host, server.server_port)}/metrics"
