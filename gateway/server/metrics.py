"""One replica's figures for Prometheus. No label names a user, or comes from a request."""

from collections.abc import Callable, Mapping

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from prometheus_client.exposition import choose_encoder
from starlette.responses import Response

from store.ledger.charges import Charge
from upstreams.managed import ManagedUpstream

_SECONDS = (0.005, 0.025, 0.1, 0.5, 2, 10, 60, 300)


class Metrics:
    def __init__(self, sessions: Callable[[], int], in_flight: Callable[[], int]) -> None:
        self._registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self._calls = Counter(
            "ctx_gateway_calls", "Tool calls.", ["upstream", "status"], registry=registry
        )
        self._seconds = Histogram(
            "ctx_gateway_call_seconds",
            "Their time.",
            ["upstream"],
            buckets=_SECONDS,
            registry=registry,
        )
        self._bytes = Counter(
            "ctx_gateway_bytes", "Of results and replies.", ["upstream", "kind"], registry=registry
        )
        self._up = Gauge(
            "ctx_gateway_upstream_up", "Of shared upstreams.", ["upstream"], registry=registry
        )
        self.turned_away = Counter(
            "ctx_gateway_refused_requests", "Before any tool.", ["status"], registry=registry
        )
        Gauge("ctx_gateway_sessions", "Connected clients.", registry=registry).set_function(
            sessions
        )
        Gauge("ctx_gateway_in_flight", "Unanswered requests.", registry=registry).set_function(
            in_flight
        )

    def observe(self, charge: Charge) -> None:
        upstream = charge.upstream or ""
        self._calls.labels(upstream, charge.failure or "ok").inc()
        self._seconds.labels(upstream).observe(charge.seconds)
        self._bytes.labels(upstream, "raw").inc(charge.raw_bytes)
        self._bytes.labels(upstream, "reply").inc(charge.delivered_bytes + charge.retrieved_bytes)

    def response(self, accepted: str, shared: Mapping[str, ManagedUpstream]) -> Response:
        self._up.clear()
        for name, link in shared.items():
            self._up.labels(name).set(not link.problem)
        encode, kind = choose_encoder(accepted)
        return Response(encode(self._registry), headers={"Content-Type": kind})
