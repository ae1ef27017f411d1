"""What an operator relies on: a proxy, probes, metrics and traces; and a laptop in front."""

import json
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import httpx
import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from prometheus_client.parser import text_string_to_metric_families

from gateway.catalog.catalog import INSTRUCTIONS
from tests.support.cluster import NGINX, Cluster
from tests.support.scratch import Scratch, upstream
from tests.support.team import Visitor, add_user, team_gateway
from tests.support.wire import handle_of

LOG = "".join(f"line {n} of the log\n" for n in range(1500))
TEAM = f"{upstream()}shared = true\n[roles.dev]\ndeny = ['up__crash']\n[http]\nusers = true\n"
TRACE, PARENT = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
needs_nginx = pytest.mark.skipif(not NGINX, reason="nginx is not installed")


@needs_nginx
def test_behind_nginx_a_killed_replica_loses_nothing(scratch, postgres):
    url = postgres.new_url()
    with Cluster(scratch, f'store.url = "{url}"\n{TEAM}') as cluster:
        token = add_user(scratch, "ada", "dev", url=url)
        users = [Visitor(cluster.origin, token, stateless).greet() for stateless in (False, True)]
        handles = [handle_of(user.call("up__echo", text=LOG)) for user in users for _ in range(2)]
        cluster.kill(0)
        assert {u.text("ctx_read", source=h, limit=40_000) for u in users for h in handles} == {LOG}
        assert httpx.get(f"{cluster.origin}/metrics").status_code == 404

        postgres.stop()
        try:
            probes = [httpx.get(f"{cluster.origin}/{path}") for path in ("health", "ready")]
        finally:
            postgres.start()
        assert [probe.status_code for probe in probes] == [200, 503]


@needs_nginx
def test_the_demo(postgres):
    command = [sys.executable, "-m", "examples.team.demo"]
    shown = subprocess.check_output(command, cwd=Path(__file__).parents[3], input="", text=True)
    assert shown.count("kind\tcount") == 2
    assert "is unknown" in shown
    assert '"python__definitions"' in shown


def test_metrics_need_the_operators_token_and_name_no_user(scratch):
    with team_gateway(scratch, f'{TEAM}token = "operator"') as (_, origin):
        user = Visitor(origin, add_user(scratch, "ada", "dev")).greet()
        user.call("up__echo", text="hi")
        user.call("up__crash")
        assert httpx.get(f"{origin}/metrics", headers=user.headers).status_code == 401
        text = httpx.get(f"{origin}/metrics", headers={"Authorization": "Bearer operator"}).text
    families = text_string_to_metric_families(text)
    found = {(s.name, *sorted(s.labels.values())): s.value for f in families for s in f.samples}
    assert found["ctx_gateway_calls_total", "ok", "up"] == 1
    assert found["ctx_gateway_calls_total", "refused", "up"] == 1
    assert found["ctx_gateway_refused_requests_total", "401"] == 1
    assert (found["ctx_gateway_sessions",], found["ctx_gateway_upstream_up", "up"]) == (1, 1)
    assert "ada" not in text


def test_a_span_joins_the_callers_trace_and_leads_the_upstreams(scratch):
    received = []

    class Collector(BaseHTTPRequestHandler):
        def do_POST(self):
            received.append(self.rfile.read(int(self.headers["Content-Length"])))
            self.send_response_only(200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Collector) as collector:
        threading.Thread(target=collector.serve_forever, daemon=True).start()
        scratch.env["OTEL_EXPORTER_OTLP_ENDPOINT"] = f"http://127.0.0.1:{collector.server_port}"
        with team_gateway(scratch, TEAM) as (_, origin):
            user = Visitor(origin, add_user(scratch, "ada", "dev")).greet()
            user.headers["traceparent"] = f"00-{TRACE}-{PARENT}-01"
            onward = json.loads(user.text("up__environment", meta="hunter2"))["traceparent"]
        collector.shutdown()
    batches = ExportTraceServiceRequest.FromString(b"".join(received)).resource_spans
    spans = [span for batch in batches for scope in batch.scope_spans for span in scope.spans]
    (span,) = (span for span in spans if span.name == "tools/call up__environment")
    assert (span.trace_id.hex(), span.parent_span_id.hex()) == (TRACE, PARENT)
    assert onward.startswith(f"00-{TRACE}-{span.span_id.hex()}")
    assert b"hunter2" not in b"".join(received)


def test_a_laptops_gateway_digests_once_and_lists_its_own_tools_once(scratch, tmp_path):
    with team_gateway(scratch, f'catalog.mode = "deferred"\n{TEAM}') as (_, origin):
        token = add_user(scratch, "ada", "dev")
        laptop = f'[upstreams.team]\nurl = "{origin}/mcp"\nbearer_token = "{token}"\nprefix = ""\n'
        with Scratch(tmp_path).start(laptop) as wire:
            hello = {"protocolVersion": "2025-11-25", "capabilities": {}}
            said = wire.request("initialize", hello | {"clientInfo": {"name": "t", "version": "1"}})
            assert said["instructions"].count(INSTRUCTIONS) == 1
            names = [*wire.tools()]
            assert [name for name in names if name.endswith("ctx_read")] == ["ctx_read"]
            assert ("up__echo" in names, "up__crash" in names) == (True, False)
            handle = handle_of(wire.call("up__echo", text=LOG))
            assert wire.read_whole(handle) == LOG
    assert scratch.sql("SELECT count(*) FROM sources") == [(0,)]
    assert scratch.sql("SELECT owner FROM calls WHERE tool = 'up__echo'") == [("ada",)]
