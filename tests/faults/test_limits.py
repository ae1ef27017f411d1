"""Each limit from both sides, in one gateway whose memory is capped: a refusal costs one call."""

import gzip
import json
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.faults.harness import run_under, serve_under
from tests.support.scratch import SCRIPTED_UPSTREAM, upstream
from tests.support.wire import handle_of, text_of

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="prlimit caps the memory")

MB = 1_000_000
CAPPED = ("prlimit", f"--data={2000 * MB}")
COUNT = "WITH RECURSIVE c(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c {}) SELECT max(n) FROM c"
FILLERS = {
    "log": "2026-01-01 10:00:00 INFO request {:07} was served\n",
    "json lines": '{{"id": {:7}, "user": {{"name": "a"}}, "ok": true}}\n',
    "csv": "{:07},alpha,2026-01-01,12.50,open\n",
    "one line": "{:07}-abcdefghijklmnopqrstuvwxyz0123456789",
}


@pytest.fixture(scope="module")
def gateway(module_scratch):
    with serve_under(CAPPED, module_scratch, upstream()) as wire:
        yield wire


@pytest.fixture
def wire(gateway):
    yield gateway
    assert gateway.text("up__echo", text="still here") == "still here"
    assert "Traceback" not in gateway.stderr()


def refusal(result):
    assert result.get("isError"), text_of(result)[:300]
    return text_of(result)


def filled(pattern, size):
    return "".join(map(pattern.format, range(size // len(pattern.format(0)) + 1)))[:size]


@pytest.mark.stress
@pytest.mark.parametrize("kind", FILLERS)
def test_a_result_of_100_mb_is_stored(wire, tmp_path, kind):
    text = filled(FILLERS[kind], 100 * MB)
    (path := tmp_path / "result").write_text(text, encoding="utf-8")
    result = wire.call("up__read", path=str(path))
    assert "100,000,000 B" in text_of(result)
    assert wire.text("ctx_read", source=handle_of(result), offset=100 * MB - 99) == text[-99:]
    path.unlink()


@pytest.mark.stress
@pytest.mark.parametrize("excess", [1, MB])
def test_a_larger_result_is_refused(wire, tmp_path, excess):
    (path := tmp_path / "result").write_bytes(b"x" * (100 * MB + excess))
    assert "100 MB" in refusal(wire.call("up__read", path=str(path)))
    path.unlink()


@pytest.mark.parametrize(("depth", "is_json"), [(500, True), (501, False), (10_000, False)])
def test_json_deeper_than_500_is_kept_as_text(wire, depth, is_json):
    text = '{"a long enough key to be stored":' * depth + '"needle"' + "}" * depth
    result = wire.call("up__echo", text=text)
    source = handle_of(result)
    assert ("B of JSON" in text_of(result)) == is_json
    assert wire.text("ctx_read", source=source, offset=len(text) - 600) == text[-600:]
    assert "needle" in wire.text("ctx_search", source=source, query="needle")
    sql = "SELECT length(text) AS n FROM lines"
    assert wire.text("ctx_query", source=source, sql=sql) == f"n\n{len(text)}"
    if is_json:
        assert wire.text("ctx_query", source=source, jq="[..] | last") == '"needle"'


@pytest.mark.stress
@pytest.mark.parametrize("count", [5_000, 5_001])
def test_5000_tools(scratch, count):
    tools = [{"name": f"tool_{n}", "inputSchema": {"type": "object"}} for n in range(count)]
    (listing := scratch.root / "tools.json").write_text(json.dumps(tools), encoding="utf-8")
    policy = upstream("many", (sys.executable, SCRIPTED_UPSTREAM, listing))
    with serve_under(CAPPED, scratch, policy) as wire:
        assert "ctx_call" in wire.tools()
        result = wire.call("ctx_call", name="many__tool_4999", arguments={})
    if count == 5_000:
        assert json.loads(text_of(result))["name"] == "tool_4999"
    else:
        assert "5,000" in refusal(result)
        assert "5,000" in wire.stderr()


@pytest.mark.parametrize("size", [MB, MB + 1])
def test_a_policy_of_1_mb(scratch, size):
    rules = "".join(f'[tools."up__{n:0900}"]\ndeny = true\n' for n in range(1_000))
    scratch.policy.write_bytes(rules.ljust(size, "#").encode())
    done = run_under(CAPPED, scratch, "tools", "--policy", str(scratch.policy))
    assert (done.returncode != 0, "1 MB" in done.stderr) == (size > MB, size > MB)


class Pages(BaseHTTPRequestHandler):
    """/SIZE/HOW sends that many bytes: with their length, without it, or compressed."""

    def do_GET(self):
        _, size, how = self.path.split("/")
        body = filled(FILLERS["log"], int(size)).encode()
        self.send_response(200)
        self.send_header("Content-Type", "text/plain")
        if how == "gzip":
            body = gzip.compress(body, 1)
            self.send_header("Content-Encoding", "gzip")
        if how != "streamed":
            self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


@pytest.mark.stress
@pytest.mark.parametrize("how", ["declared", "streamed", "gzip"])
def test_a_page_of_50_mb(wire, how):
    with ThreadingHTTPServer(("127.0.0.1", 0), Pages) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        under, over = (
            wire.call("ctx_fetch_and_index", url=f"http://127.0.0.1:{server.server_port}/{n}/{how}")
            for n in (50 * MB, 50 * MB + 1)
        )
        server.shutdown()
    assert "50,000,000 B" in text_of(under)
    assert "50 MB" in refusal(over)


@pytest.mark.stress
@pytest.mark.parametrize(
    ("language", "under", "answer", "over", "limit"),
    [
        ("sql", COUNT.format("LIMIT 1000000"), "1000000", COUNT.format(""), "10 s"),
        ("jq", "now as $t | until(now > $t + 9; .) | 7", "7", "until(false; .)", "10 s"),
        ("sql", "SELECT length(randomblob(8e8))", "800000000", "SELECT randomblob(1e9)", "2 GB"),
        ("jq", '"x" * 1e9 | length', "1000000000", '"x" * 2e9 | length', "2 GB"),
    ],
    ids=["sql time", "jq time", "sql memory", "jq memory"],
)
def test_a_query_of_10_s_and_2_gb(wire, language, under, answer, over, limit):
    source = handle_of(wire.call("ctx_index", content="[1, 2]"))
    assert limit in refusal(wire.call("ctx_query", source=source, **{language: over}))
    assert wire.text("ctx_query", source=source, **{language: under}).split("\n")[-1] == answer
