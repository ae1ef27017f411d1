"""Prometheus metrics and OpenTelemetry traces, whose libraries come with the `team` extra."""

import logging
import os
from collections.abc import Awaitable, Callable, Mapping

from starlette.responses import Response

from gateway import __version__
from gateway.server.requests import AgentRequest
from policies.base.json_values import Json
from policies.base.places import APPLICATION
from store.ledger.charges import Charge
from upstreams.managed import ManagedUpstream
from upstreams.wire import eras

logger = logging.getLogger(__name__)

INSTALL = 'Install ctx-gateway with its extra, as in: pipx install ".[team]"'
_COLLECTOR_VARIABLES = ("OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT")
_BUCKET_SECONDS = (0.005, 0.025, 0.1, 0.5, 2, 10, 60, 300)


class Metrics:
    """One replica's figures. No label names a user, or comes from a request."""

    def __init__(self, sessions: Callable[[], int], in_flight: Callable[[], int]) -> None:
        from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

        self._registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)

        def counter(name: str, description: str, *labels: str) -> Counter:
            return Counter(f"ctx_gateway_{name}", description, labels, registry=registry)

        def gauge(name: str, description: str, *labels: str) -> Gauge:
            return Gauge(f"ctx_gateway_{name}", description, labels, registry=registry)

        self._calls = counter("calls", "Tool calls.", "upstream", "status")
        self._bytes = counter("bytes", "Bytes of results and replies.", "upstream", "kind")
        self.refused_requests = counter("refused_requests", "HTTP requests refused.", "status")
        self._up = gauge("upstream_up", "Whether a shared upstream is up.", "upstream")
        gauge("sessions", "Connected clients.").set_function(sessions)
        gauge("in_flight", "Unanswered requests.").set_function(in_flight)
        self._seconds = Histogram(
            "ctx_gateway_call_seconds",
            "Duration of tool calls.",
            ["upstream"],
            buckets=_BUCKET_SECONDS,
            registry=registry,
        )

    def observe(self, charge: Charge) -> None:
        upstream = charge.upstream or ""
        self._calls.labels(upstream, charge.failure or "ok").inc()
        self._seconds.labels(upstream).observe(charge.seconds)
        self._bytes.labels(upstream, "raw").inc(charge.raw_bytes)
        self._bytes.labels(upstream, "reply").inc(charge.delivered_bytes + charge.retrieved_bytes)

    def response(self, accepted: str, shared: Mapping[str, ManagedUpstream]) -> Response:
        """The reply to a scrape whose `Accept` header is `accepted`."""
        from prometheus_client.exposition import choose_encoder

        self._up.clear()
        for name, managed in shared.items():
            self._up.labels(name).set(0 if managed.problem else 1)
        encode, kind = choose_encoder(accepted)
        return Response(encode(self._registry), headers={"Content-Type": kind})


class Tracing:
    """Sends a span for each request, with names and outcomes but no argument or result."""

    def __init__(self) -> None:
        from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
        from opentelemetry.sdk.resources import OTELResourceDetector, Resource
        from opentelemetry.sdk.trace import TracerProvider
        from opentelemetry.sdk.trace.export import BatchSpanProcessor
        from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

        ours = Resource({"service.name": APPLICATION, "service.version": __version__})
        # Not the global provider, under which the SDK would record the texts of errors.
        provider = TracerProvider(resource=ours.merge(OTELResourceDetector().detect()))
        provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
        self._tracer, self.close = provider.get_tracer(APPLICATION), provider.shutdown
        self._propagator = TraceContextTextMapPropagator()

    async def traced(self, request: AgentRequest, answer: Callable[[], Awaitable[Json]]) -> Json:
        """Run `answer` in a span under the caller's, and pass the span on to the upstream."""
        from opentelemetry.trace import SpanKind, StatusCode

        meta = eras.part(request.params, "_meta")
        given = meta if "traceparent" in meta else request.headers or {}
        carrier = {key: str(given[key]) for key in self._propagator.fields if key in given}
        attributes = {"mcp.method.name": request.method[:100]}
        if request.method == "tools/call":
            attributes["gen_ai.tool.name"] = str(request.params.get("name"))[:100]
        with self._tracer.start_as_current_span(
            " ".join(attributes.values()),
            self._propagator.extract(carrier),
            SpanKind.SERVER,
            attributes,
            record_exception=False,
            set_status_on_exception=False,
        ) as span:
            self._propagator.inject(onward := dict[str, str]())
            request.params = eras.with_meta(request.params, onward)
            result: Json = {"isError": True}
            try:
                result = await answer()
            finally:
                span.set_status(StatusCode.ERROR if result.get("isError") else StatusCode.UNSET)
            return result


def metrics(sessions: Callable[[], int], in_flight: Callable[[], int]) -> Metrics | None:
    """None unless the extra is installed."""
    try:
        return Metrics(sessions, in_flight)
    except ImportError:
        return None


def tracing() -> Tracing | None:
    """None unless a collector is configured and the extra is installed."""
    if not any(map(os.environ.get, _COLLECTOR_VARIABLES)):
        return None
    try:
        return Tracing()
    except ImportError as error:
        # The variable may be meant for other programs, so the gateway serves all the same.
        logger.warning("No traces are sent (%s). %s", error, INSTALL)
        return None
