"""`ctx_read` and `ctx_search` as an agent uses them, and the same from a shell."""

import json
import subprocess

import pytest

from gateway.tools.search import Throttle
from policies.base.utf8 import utf8_length
from tests.support.scratch import PROGRAM, upstream
from tests.support.wire import handle_of, text_of

LOG = "\ufeff" + "".join(
    f"2026-01-01 10:00:00 \x1b[32mINFO\x1b[0m étape {n}\r\n" for n in range(1, 901)
)


@pytest.fixture(scope="module")
def log(wire):
    return handle_of(wire.call("up__echo", text=LOG))


def test_pages_hold_exact_text_alone_and_are_never_stored_again(wire, log):
    page = wire.call("ctx_read", source=log)
    text, notice = (block["text"] for block in page["content"])
    assert LOG.startswith(text)
    assert page["_meta"] == {"ctx-gateway/next": utf8_length(text)}
    assert f"offset={utf8_length(text)}" in notice
    assert utf8_length(text + notice) <= 10_000
    assert wire.read_whole(log) == LOG


def test_lines_and_records_keep_what_parsing_ignores(wire, log):
    lines = LOG.splitlines(keepends=True)
    assert wire.read_whole(log, lines="40-800") == "".join(lines[39:800])
    assert wire.read_whole(log, records="7").rstrip() == lines[6].rstrip()


def test_a_hit_leads_to_its_record(wire, tickets):
    handle = handle_of(wire.call("up__echo", text=tickets))
    assert "[record 12] 12 Ticket" in wire.text("ctx_search", source=handle, queries=["item12"])
    record = wire.call("ctx_read", source=handle, records=12)["content"][0]
    assert json.loads(record["text"])["number"] == 12


@pytest.mark.parametrize(
    ("tool", "arguments", "fact"),
    [
        ("ctx_read", {"source": "r_aaaaaaaaaa"}, "r_aaaaaaaaaa"),
        ("ctx_read", {"lines": "9-3"}, "9-3"),
        ("ctx_read", {"lines": "901"}, "900"),
        ("ctx_read", {"records": "901"}, "900"),
        ("ctx_read", {"offset": 10**9}, "1000000000"),
        ("ctx_read", {"offset": -1}, "offset"),
        ("ctx_read", {"line": "1"}, '"lines"'),
        ("ctx_search", {"queries": [" "]}, "20"),
    ],
)
def test_a_bad_request_says_what_to_do(wire, log, tool, arguments, fact):
    result = wire.call(tool, **{"source": log, **arguments})
    assert result["isError"]
    assert fact in text_of(result)


@pytest.mark.parametrize(
    "arguments", [{"queries": "417"}, {"queries": '["417"]', "limit": "2"}, {"query": 417}]
)
def test_arguments_are_taken_as_models_send_them(wire, log, arguments):
    assert "étape 417" in wire.text("ctx_search", source=log, wait_for_previous=True, **arguments)


def test_searching_one_source_again_and_again_is_throttled(serve, tickets):
    wire = serve(upstream())
    one, other = (handle_of(wire.call("up__echo", text=text)) for text in (tickets, LOG))
    assert all(
        "last minute" not in wire.text("ctx_search", source=one, queries=["zzz"]) for _ in range(12)
    )
    replies = [wire.text("ctx_search", source=one, queries=["ticket"], limit=40) for _ in range(9)]
    assert replies[0].count("[record") > 3
    assert replies[-1].count("[record") == 1
    assert "300 of 300" in replies[-1]
    queries = [str(number) for number in range(200, 220)]
    assert wire.text("ctx_search", source=one, queries=queries).count("[record") == len(queries)
    assert wire.text("ctx_search", source=other, queries=["etape"]).count("[record") == 3


def test_the_throttle_forgets_after_a_minute():
    throttle = Throttle()
    for now in (0, 30):
        throttle.charge("a", Throttle.ALLOWANCE // 2, now)
    assert [throttle.is_spent("a", now) for now in (59, 61)] == [True, False]


def test_a_shell_sees_what_an_agent_would_after_the_gateway_has_gone(scratch):
    (scratch.project / "app.log").write_bytes(LOG.encode())
    called = scratch.run(
        "call", "--json", "--policy", _policy(scratch), "up__read", '{"path": "app.log"}'
    )
    handle = handle_of(json.loads(called.stdout))
    shown = subprocess.run(
        [PROGRAM, "show", handle], env=scratch.env, capture_output=True, check=True
    )
    assert shown.stdout == LOG.encode()
    assert f"{handle} up__read app.log record 417]" in scratch.run("search", "etape", "417").stdout
    assert scratch.run("search", "zebra").returncode == 1


def test_an_upstreams_text_cannot_drive_the_terminal(scratch):
    called = scratch.run(
        "call", "--policy", _policy(scratch), "up__echo", '{"text": "\\u001b]0;x\\u0007"}'
    )
    assert called.stdout == "\\x1b]0;x\\x07\n"


def _policy(scratch):
    scratch.policy.write_text(upstream(), encoding="utf-8")
    return scratch.policy
